"""How much of a sample each taxon has."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cladecast.core.base.arrays import Ints, Nodes


@dataclass(frozen=True)
class Profile:
    """Direct counts, not summed up the tree. Nodes are sorted, so the unassigned (NO_NODE) come first."""

    nodes: Nodes
    reads: Ints
    bases: Ints

    @classmethod
    def of(cls, nodes: Nodes, lengths: Ints | None = None) -> "Profile":
        """From each read's node and length."""
        return cls._summed(nodes, np.ones(len(nodes), np.int64), np.zeros_like(nodes) if lengths is None else lengths)

    @classmethod
    def total(cls, parts: Sequence["Profile"]) -> "Profile":
        parts = parts or [cls.of(np.empty(0, np.int32))]
        return cls._summed(*(np.concatenate([getattr(p, name) for p in parts]) for name in ("nodes", "reads", "bases")))

    @classmethod
    def _summed(cls, nodes: Nodes, *weights: Ints | Nodes) -> "Profile":
        distinct, positions = np.unique(nodes, return_inverse=True)
        return cls(distinct, *(np.bincount(positions, weight).astype(np.int64) for weight in weights))
