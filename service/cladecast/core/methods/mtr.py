"""MTR (Gori, Folino, Jetten and Marchiori 2011): a greedy set cover of a sample's reads at each major rank."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cladecast.core.base.arrays import NO_NODE, Flags, Ints, Ints32, Nodes, Out, offsets_of
from cladecast.core.base.jit import kernel, step
from cladecast.core.base.tally import Tally, distinct_rows
from cladecast.core.calls import Calls
from cladecast.core.hitsets import HitSets
from cladecast.core.methods.columns import Columns
from cladecast.core.methods.lca import lca_calls
from cladecast.core.taxa.index import Index
from cladecast.core.taxa.taxonomy import MAJOR_RANKS
from cladecast.core.taxa.tree import ROOT, Tree

_NO_CLUSTER = -1


class _Rank(NamedTuple):
    """The clusters of one rank, numbered in the order of their taxids."""

    clusters: Ints32
    """By column: the cluster that the taxon lies under."""
    nodes: Nodes
    sizes: Ints
    """0 for a cluster that the cover did not choose."""


class _Reads(NamedTuple):
    """Hit sets on their way down the ranks."""

    offsets: Ints
    columns: Ints32
    nodes: Nodes
    active: Flags

    @classmethod
    def at_root(cls, offsets: Ints, columns: Ints32) -> "_Reads":
        active = offsets[1:] > offsets[:-1]
        return cls(offsets, columns, np.where(active, np.int32(ROOT), np.int32(NO_NODE)), active)


@dataclass(frozen=True)
class MtrModel:
    tree: Tree
    columns: Columns
    ranks: tuple[_Rank, ...]

    def calls(self, sets: HitSets) -> Calls:
        reads = _Reads.at_root(sets.offsets, self.columns.find(sets.nodes))
        for rank in self.ranks:
            _descend(rank, self.columns.nodes, self.tree.ends, reads)
        return replace(lca_calls(sets, self.tree), nodes=reads.nodes)


def fit_mtr(index: Index, batches: Callable[[], Iterable[HitSets]]) -> MtrModel:
    offsets, nodes, weights = distinct_rows((sets.offsets, sets.nodes) for sets in batches())
    columns = Columns.of(nodes, index.tree.size)
    reads = _Reads.at_root(offsets, columns.find(nodes))
    del nodes
    ranks = []
    for name in MAJOR_RANKS:
        rank = _clusters_of(name, index, columns)
        members = Tally(np.zeros_like(offsets), np.empty_like(reads.columns), weights)
        _enrol(rank, columns.nodes, index.tree.ends, reads, members)
        rank.sizes[:] = greedy_cover(members, len(rank.nodes))
        _descend(rank, columns.nodes, index.tree.ends, reads)
        ranks.append(rank)
    return MtrModel(index.tree, columns, tuple(ranks))


def greedy_cover(members: Tally, clusters: int) -> Ints:
    """Each chosen cluster's full size, and 0 for the others. A row lists one read's clusters; ties go to the first."""
    sizes, counts = np.zeros((2, clusters), np.int64)
    _measure(members, sizes, counts)
    starts = offsets_of(counts)
    rows = np.empty(starts[-1], np.int32)
    _invert(members, starts[:-1].copy(), rows)
    uncovered, weights, chosen = sizes.copy(), members.weights.copy(), np.zeros(clusters, np.bool_)
    while most := int(uncovered.max(initial=0)):
        contenders = np.flatnonzero(uncovered > most // 2)
        _choose(Tally(members.offsets, members.values, weights), starts, rows, contenders, most, uncovered, chosen)
    return sizes * chosen


def _clusters_of(rank: str, index: Index, columns: Columns) -> _Rank:
    ancestors = index.taxonomy.ancestors_at(rank, columns.nodes)
    ranked = np.flatnonzero(ancestors != NO_NODE)
    _, firsts, numbers = np.unique(index.taxonomy.taxids[ancestors[ranked]], return_index=True, return_inverse=True)
    clusters = np.full(len(ancestors) + 1, _NO_CLUSTER, np.int32)
    clusters[ranked] = numbers
    return _Rank(clusters, ancestors[ranked[firsts]], np.zeros(len(firsts), np.int64))


@step
def _takes_part(rank: _Rank, taxa: Nodes, ends: Nodes, reads: _Reads, read: int) -> bool:
    """Whether the read is active, and a hit under its current taxon has this rank."""
    if reads.active[read]:
        node = reads.nodes[read]
        for hit in range(reads.offsets[read], reads.offsets[read + 1]):
            column = reads.columns[hit]
            if rank.clusters[column] != _NO_CLUSTER and node <= taxa[column] < ends[node]:
                return True
    return False


@kernel
def _enrol(rank: _Rank, taxa: Nodes, ends: Nodes, reads: _Reads, members: Out[Tally]) -> None:
    """List each read's clusters. Hits are in preorder, so those of one cluster are neighbours."""
    filled = 0
    for read in range(len(reads.nodes)):
        if _takes_part(rank, taxa, ends, reads, read):
            previous = _NO_CLUSTER
            for hit in range(reads.offsets[read], reads.offsets[read + 1]):
                cluster = members.values[filled] = rank.clusters[reads.columns[hit]]
                filled += (cluster != previous) & (cluster != _NO_CLUSTER)
                previous = cluster
        members.offsets[read + 1] = filled


@kernel
def _descend(rank: _Rank, taxa: Nodes, ends: Nodes, reads: Out[_Reads]) -> None:
    for read in range(len(reads.nodes)):
        if _takes_part(rank, taxa, ends, reads, read):
            node, best, largest = reads.nodes[read], _NO_CLUSTER, 0
            for hit in range(reads.offsets[read], reads.offsets[read + 1]):
                cluster = rank.clusters[reads.columns[hit]]
                if cluster != best and cluster != _NO_CLUSTER and node <= rank.nodes[cluster] < ends[node]:
                    size = rank.sizes[cluster]
                    if size > largest or (size == largest and cluster < best):
                        best, largest = cluster, size
            if largest:
                reads.nodes[read] = rank.nodes[best]
            else:
                reads.active[read] = False


@kernel
def _measure(members: Tally, sizes: Out[Ints], counts: Out[Ints]) -> None:
    for row in range(len(members.weights)):
        for entry in range(members.offsets[row], members.offsets[row + 1]):
            sizes[members.values[entry]] += members.weights[row]
            counts[members.values[entry]] += 1


@kernel
def _invert(members: Tally, cursors: Out[Ints], rows: Out[Ints32]) -> None:
    for row in range(len(members.weights)):
        for entry in range(members.offsets[row], members.offsets[row + 1]):
            rows[cursors[members.values[entry]]] = row
            cursors[members.values[entry]] += 1


@kernel
def _choose(
    members: Out[Tally],
    starts: Ints,
    rows: Ints32,
    contenders: Ints,
    most: int,
    uncovered: Out[Ints],
    chosen: Out[Flags],
) -> None:
    """Take clusters until none has more than most / 2 uncovered reads. A covered row's weight becomes 0.

    Counts only fall, so one sweep in order takes all the clusters that tie at a level. A contender is swept fewer times
    than it has reads to cover, which keeps the work linear with no priority queue.
    """
    level = most
    while level > most // 2:
        below = 0
        for cluster in contenders:
            if uncovered[cluster] == level:
                chosen[cluster] = True
                for row in rows[starts[cluster] : starts[cluster + 1]]:
                    if members.weights[row]:
                        for entry in range(members.offsets[row], members.offsets[row + 1]):
                            uncovered[members.values[entry]] -= members.weights[row]
                        members.weights[row] = 0
            below = max(below, uncovered[cluster])
        level = below
