"""What `posterior` keeps of a read: its hits by species, and how well and how clearly the best one matches."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cladecast.core.base.arrays import NO_NODE, Bytes, Flags, Floats, Ints, Ints32, Nodes, Out
from cladecast.core.base.jit import kernel
from cladecast.core.hitsets import HitSets
from cladecast.core.methods.columns import Columns
from cladecast.core.taxa.taxonomy import Taxonomy
from cladecast.core.taxa.tree import ROOT

Floats32 = NDArray[np.float32]

MAX_DEFICIT = 255
_BITS_PER_RAW_POINT = 0.6
_DIVERGENCE_PER_SCORE_SHARE = 0.3
_CLOSE_RIVAL = 0.012
"""A rival that trails by this much identity crowds a read 1/e as much as an equal does."""
_MANY_TIES = 6


class Evidence(NamedTuple):
    """Read i has the hits offsets[i]:offsets[i + 1], one for each species. The other arrays are by read."""

    offsets: Ints
    species: Ints32
    deficits: Bytes
    """Whole bits by which a hit trails the read's best."""
    divergences: Floats32
    """1 - identity, of the best hit. NaN where it is not given."""
    slopes: Floats32
    """The divergence that a bit of deficit adds."""
    crowding: Floats32
    """From 0 if the best species has no rival, to 1 if it has an equal."""
    votes: Floats32
    """Up to 1. A read that many species match equally says little, and its aligner may have left out the true one."""


class Candidates(NamedTuple):
    """The species that a sample hits, in preorder. A hit above the rank of species stands for itself."""

    nodes: Nodes
    columns: Columns
    by_column: Ints32

    @classmethod
    def of(cls, batches: Iterable[HitSets], taxonomy: Taxonomy) -> "Candidates":
        is_hit = np.zeros(taxonomy.tree.size, np.bool_)
        is_hit[ROOT] = True  # It stands in for any taxon that the sample did not hit.
        for sets in batches:
            is_hit[sets.nodes] = True
        columns = Columns.of(np.flatnonzero(is_hit).astype(np.int32), len(is_hit))
        species = taxonomy.ancestors_at("species", columns.nodes)
        nodes, numbers = np.unique(np.where(species == NO_NODE, columns.nodes, species), return_inverse=True)
        return cls(nodes, columns, np.append(numbers, 0).astype(np.int32))

    def evidence(self, sets: HitSets) -> Evidence:
        hits, reads = len(sets.nodes), len(sets)
        found = Evidence(
            np.zeros(reads + 1, np.int64),
            self.by_column[self.columns.find(sets.nodes)],
            np.empty(hits, np.uint8),
            *np.zeros((4, reads), np.float32),
        )
        scores, identities = (np.full(hits, np.nan) if got is None else got for got in (sets.scores, sets.identities))
        raw = np.zeros(reads, np.bool_) if sets.raw_scores is None else sets.raw_scores
        _summarise(sets.offsets, scores, identities, raw, found)
        kept = found.offsets[-1]
        return found._replace(species=found.species[:kept].copy(), deficits=found.deficits[:kept].copy())


@kernel
def _summarise(offsets: Ints, scores: Floats, identities: Floats, raw: Flags, found: Out[Evidence]) -> None:
    """`found.species` comes with an entry for every hit. The strains of one species are neighbours, and merge."""
    filled = 0
    for read in range(len(raw)):
        best, identity, rival, leader, first = -np.inf, -np.inf, -np.inf, -1, filled
        hits, scale = range(offsets[read], offsets[read + 1]), _BITS_PER_RAW_POINT if raw[read] else 1.0
        for hit in hits:
            best = scores[hit] if scores[hit] > best else best
        for hit in hits:
            if not scores[hit] < best and identities[hit] > identity:
                identity, leader = identities[hit], found.species[hit]
        for hit in hits:
            species, behind = found.species[hit], best - scores[hit] if scores[hit] < best else 0.0
            rival = identities[hit] if (species != leader) & (identities[hit] > rival) else rival
            deficit = np.uint8(min(behind * scale + 0.5, MAX_DEFICIT))
            if filled > first and found.species[filled - 1] == species:
                found.deficits[filled - 1] = min(found.deficits[filled - 1], deficit)
            else:
                found.species[filled], found.deficits[filled] = species, deficit
                filled += 1
        ties = -1
        for hit in range(first, filled):
            ties += found.deficits[hit] == 0
        found.offsets[read + 1] = filled
        found.divergences[read] = np.nan if leader < 0 else 1 - identity
        found.slopes[read] = _DIVERGENCE_PER_SCORE_SHARE / max(best * scale, 1.0)
        found.crowding[read] = filled - first > 1 if leader < 0 else math.exp(min(rival - identity, 0) / _CLOSE_RIVAL)
        found.votes[read] = 1 / (1 + (ties / _MANY_TIES) ** 2)
