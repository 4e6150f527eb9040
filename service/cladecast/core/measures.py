"""How good calls are, by the measures of the TANGO and MTR papers. A share of nothing is NaN."""

import math
from dataclasses import dataclass

import numpy as np

from cladecast.core.base.arrays import NO_NODE, Flags, Floats, Ints, Nodes, offsets_of, owners_of
from cladecast.core.hitsets import HitSets
from cladecast.core.taxa.index import Index


@dataclass(frozen=True)
class RankMeasures:
    """A read counts at a rank if its call is at or under a taxon of that rank."""

    rank: str
    reads: int
    accuracy: float
    """The share of those reads that are right: the precision at this rank."""
    recall: float
    """Right reads, over the reads whose true taxon at this rank has a reference."""
    f1: float
    taxa: int
    false_taxa: int
    taxon_accuracy: float
    taxon_sensitivity: float
    l_divergence: float


@dataclass(frozen=True)
class LeafMeasures:
    recall: float
    """The share of reads whose source is at or under their call."""
    precision: float
    """The mean of 1 / leaves for those reads, and 0 for the others."""
    goodness: float
    """G_q, as a mean over the ambiguous reads: those whose LCA has more than one leaf."""


def rank_measures(rank: str, calls: Nodes, sources: Nodes, index: Index) -> RankMeasures:
    called, true = index.taxonomy.ancestors_at(rank, calls), index.taxonomy.ancestors_at(rank, sources)
    right = called[(called == true) & (called != NO_NODE)]
    called, true = called[called != NO_NODE], true[true != NO_NODE]
    taxa, positions = np.unique(np.concatenate([called, true]), return_inverse=True)
    reported, present = (np.bincount(part, minlength=len(taxa)) for part in np.split(positions, [len(called)]))
    found = int(np.count_nonzero((reported > 0) & (present > 0)))
    detected = int(np.count_nonzero(reported))
    accuracy = _share(len(right), len(called))
    recall = _share(np.count_nonzero(index.leaf_counts(right)), np.count_nonzero(index.leaf_counts(true)))
    return RankMeasures(
        rank,
        len(called),
        accuracy,
        recall,
        _share(2 * accuracy * recall, accuracy + recall) if recall else 0.0,
        detected,
        detected - found,
        _share(found, detected),
        _share(found, np.count_nonzero(present)),
        l_divergence(reported, present),
    )


def l_divergence(left: Ints, right: Ints) -> float:
    """Lin's, of two tables of counts: from 0 for the same shares to 2 for no taxon in common."""
    if not (left.any() and right.any()):
        return math.nan
    shares = np.array([left / left.sum(), right / right.sum()])
    middle = np.broadcast_to(shares.mean(axis=0), shares.shape)
    return float(np.sum(shares[shares > 0] * np.log2(shares[shares > 0] / middle[shares > 0])))


def leaf_measures(calls: Nodes, lcas: Nodes, sources: Nodes, index: Index) -> LeafMeasures:
    holds = index.tree.holds(calls, sources)
    precision = _share(np.sum(1 / _leaves(calls[holds], index)), len(calls))
    return LeafMeasures(_share(np.count_nonzero(holds), len(calls)), precision, _distance(holds, calls, lcas, index))


def expected_distance(calls: Nodes, sets: HitSets, index: Index) -> float:
    """The goodness to expect if each of a read's hits is as likely to be its source. It needs no truth."""
    under = np.diff(offsets_of(index.tree.holds(calls[owners_of(sets.offsets)], sets.nodes))[sets.offsets])
    chances = under / np.maximum(np.diff(sets.offsets), 1)
    return _distance(chances, calls, index.tree.lca_of_groups(sets.nodes, sets.offsets), index)


def _distance(holds: Flags | Floats, calls: Nodes, lcas: Nodes, index: Index) -> float:
    """The mean signed distance from the diagonal of ROC space. `holds` is whether, or how likely, a call is right."""
    ambiguous = (calls != NO_NODE) & (lcas != NO_NODE) & (_leaves(lcas, index) > 1)
    holds, leaves = holds[ambiguous].astype(np.float64), _leaves(lcas[ambiguous], index)
    excluded = np.maximum(leaves - _leaves(calls[ambiguous], index), 0)
    distances = (holds * excluded - (1 - holds) * np.maximum(excluded - 1, 0)) / (leaves - 1)
    return _share(distances.sum() / math.sqrt(2), len(distances))


def _leaves(nodes: Nodes, index: Index) -> Ints:
    return np.maximum(index.leaf_counts(nodes), 1, dtype=np.int64)


def _share(part: float | np.integer, whole: float | np.integer) -> float:
    return float(part / whole) if whole else math.nan
