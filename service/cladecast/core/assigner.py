"""An index and settings, joined: the one way from a batch of hits to calls."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cladecast.core.base.arrays import NO_NODE, Nodes
from cladecast.core.calls import Calls
from cladecast.core.hits import HitBatch
from cladecast.core.hitsets import HitSets, hit_sets
from cladecast.core.methods.lca import lca_calls
from cladecast.core.methods.tango import tango_calls
from cladecast.core.taxa.index import Index
from cladecast.core.taxa.taxonomy import Taxonomy
from cladecast.errors import InputError
from cladecast.settings import MethodSettings

_IGNORED_BY_DEFAULT = {12908: "unclassified sequences", 28384: "other sequences"}
_EXAMPLES = 3
_ENOUGH_HITS_TO_JUDGE = 100


@dataclass(frozen=True)
class Resolution:
    """How many hits the index knew. These add up over batches."""

    hits: int = 0
    unknown: int = 0
    examples: tuple[str, ...] = ()

    @classmethod
    def of(cls, batch: HitBatch, nodes: Nodes) -> "Resolution":
        unknown = np.flatnonzero(nodes == NO_NODE)
        examples = dict.fromkeys(
            f"taxid {batch.taxids[hit]}" if batch.taxids is not None and batch.taxids[hit] else batch.refs.text(hit)
            for hit in unknown[: 10 * _EXAMPLES]
        )
        return cls(len(nodes), len(unknown), tuple(examples)[:_EXAMPLES])

    def __add__(self, other: "Resolution") -> "Resolution":
        examples = tuple(dict.fromkeys(self.examples + other.examples))[:_EXAMPLES]
        return Resolution(self.hits + other.hits, self.unknown + other.unknown, examples)

    @property
    def mostly_unknown(self) -> bool:
        return 2 * self.unknown > self.hits

    def require_known(self, where: str = "", *, more_to_come: bool = False) -> None:
        if self.mostly_unknown and not (more_to_come and self.hits < _ENOUGH_HITS_TO_JUDGE):
            raise InputError(
                f"{where}{self}. Build the index with the map of the references that you aligned to "
                "(`cladecast index --map`), name a column of taxids with --columns, or go on with --allow-unknown"
            )

    def __str__(self) -> str:
        return (
            f"{self.unknown:,} of {self.hits:,} hits name references that the index does not know, "
            f"such as {', '.join(map(repr, self.examples))}"
        )


class Assigner:
    """Holds no state, so threads may share one."""

    def __init__(self, index: Index, settings: MethodSettings) -> None:
        self.index = index
        self.settings = settings
        self.ignored = _ignored_nodes(index.taxonomy, settings.ignore)

    def hit_sets(self, batch: HitBatch) -> tuple[HitSets, Resolution]:
        nodes = self.index.resolve(batch)
        return hit_sets(batch, nodes, self.index.tree, self.settings, self.ignored), Resolution.of(batch, nodes)

    def assign(self, batch: HitBatch) -> tuple[Calls, Resolution]:
        """By a method that sees each read alone: `lca` or `tango`."""
        sets, resolution = self.hit_sets(batch)
        match self.settings.method:
            case "lca":
                return lca_calls(sets, self.index.tree), resolution
            case "tango":
                hashes = batch.reads.hashes()
                return tango_calls(sets, hashes, self.index, self.settings.q, self.settings.ties), resolution
        raise ValueError(f"{self.settings.method} needs a whole sample, not one batch")


def _ignored_nodes(taxonomy: Taxonomy, taxa: Sequence[str] | None) -> list[int]:
    if taxa is not None:
        return [taxonomy.find(taxon) for taxon in taxa if taxon.lower() != "none"]
    nodes = taxonomy.nodes_of(np.array(list(_IGNORED_BY_DEFAULT))).tolist()
    return [node for node, name in zip(nodes, _IGNORED_BY_DEFAULT.values(), strict=True) if taxonomy.name(node) == name]
