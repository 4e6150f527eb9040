"""TANGO (Clemente, Jansson and Valiente 2011): the node that best trades missed hits against leaves not hit."""

from dataclasses import replace
from decimal import Decimal
from typing import Literal, NamedTuple

import numpy as np

from cladecast.core.base.arrays import NO_NODE, Bytes, Flags, Floats, Hashes, Ints, Ints32, Nodes, Out
from cladecast.core.base.jit import kernel, step
from cladecast.core.calls import Calls, Reason
from cladecast.core.hitsets import HitSets
from cladecast.core.methods.lca import lca_calls
from cladecast.core.taxa.index import Index

AUTO_STEPS = 10
"""`auto` tries q = 0, 1/10 ... 1."""


class _Evidence(NamedTuple):
    offsets: Ints
    nodes: Nodes
    joins: Nodes
    """The LCA of each hit and the next."""
    scores: Floats
    ends: Nodes
    leaves_before: Ints32


class _Candidates(NamedTuple):
    """Room for one read's relevant nodes. Each figure covers the node's subtree."""

    nodes: Ints
    hits: Ints
    leaves: Ints
    scores: Floats
    optimal_from: Ints
    """The numerator of the lowest q at which the node is optimal, or -1."""
    stack: Ints


class _Answers(NamedTuple):
    nodes: Nodes
    penalties: Floats
    by_chance: Flags
    optima_offsets: Ints
    optima: Nodes


def tango_calls(
    sets: HitSets, name_hashes: Hashes, index: Index, q: Decimal | Literal["auto"], ties: Literal["best", "lca"]
) -> Calls:
    calls, tree, reads = lca_calls(sets, index.tree), index.tree, len(sets)
    scores = np.zeros(len(sets.nodes)) if sets.scores is None else sets.scores
    joins = tree.lca(sets.nodes[:-1], sets.nodes[1:])
    evidence = _Evidence(sets.offsets, sets.nodes, joins, scores, tree.ends, index.leaves_before)
    room = 2 * int(calls.hit_counts.max(initial=0))
    nodes, hits, leaves, optimal_from, stack = np.empty((5, room), np.int64)
    answers = _Answers(
        np.full(reads, NO_NODE, np.int32),
        np.zeros(reads),
        np.zeros(reads, np.bool_),
        np.zeros(reads + 1, np.int64),
        np.empty(2 * len(sets.nodes), np.int32),
    )
    numerator, denominator = (0, AUTO_STEPS) if q == "auto" else q.as_integer_ratio()
    candidates = _Candidates(nodes, hits, leaves, np.empty(room), optimal_from, stack)
    _assign(evidence, name_hashes, numerator, denominator, q == "auto", candidates, answers)
    optima = answers.optima[: answers.optima_offsets[-1]]
    calls = replace(calls, penalties=answers.penalties, optima=optima, optima_offsets=answers.optima_offsets)
    if ties == "lca":
        return replace(calls, nodes=tree.lca_of_groups(optima, answers.optima_offsets))
    reasons: Bytes = np.where(answers.by_chance, np.uint8(Reason.TIE), calls.reasons)
    return replace(calls, nodes=answers.nodes, reasons=reasons)


@step
def _list_candidates(evidence: _Evidence, first: int, stop: int, found: _Candidates) -> int:
    """List the hits and their LCAs, in descending node order, in time linear in the hits. The last is the LCA.

    The hits are walked from last to first. The stack holds the open ancestors of the hit in hand; they are kept in the
    far end of `found` until they close.
    """
    top = room = len(found.nodes)
    count = 0
    for hit in range(stop - 1, first - 1, -1):
        node = evidence.nodes[hit]
        hits, score = 1, evidence.scores[hit]
        # A hit on a taxon without a reference is one more leaf, for this read.
        extra = np.int64(evidence.leaves_before[node + 1] == evidence.leaves_before[node])
        join = evidence.joins[hit - 1] if hit > first else NO_NODE
        while True:
            if top < room and found.nodes[top] == node:
                hits, extra, score = hits + found.hits[top], extra + found.leaves[top], max(score, found.scores[top])
                top += 1
            if node == join:
                break
            found.nodes[count], found.hits[count], found.scores[count] = node, hits, score
            found.leaves[count] = extra + evidence.leaves_before[evidence.ends[node]] - evidence.leaves_before[node]
            count += 1
            node = max(join, found.nodes[top] if top < room else NO_NODE)
            if node == NO_NODE:
                return count
        top -= 1
        found.nodes[top], found.hits[top], found.leaves[top], found.scores[top] = node, hits, extra, score
    return count


@step
def _cost(found: _Candidates, candidate: int, all_hits: int, numerator: int, denominator: int) -> int:
    """The penalty, times the node's hits and q's denominator."""
    hits = found.hits[candidate]
    return numerator * (all_hits - hits) + (denominator - numerator) * (found.leaves[candidate] - hits)  # type: ignore[no-any-return]


@step
def _compare(cost: int, hits: int, other_cost: int, other_hits: int) -> int:
    """The exact sign of cost / hits - other_cost / other_hits."""
    rough = float(cost) * other_hits - float(other_cost) * hits
    if abs(rough) > 2.0**60:
        return 1 if rough > 0 else -1
    # The products may wrap, but their difference is small and so comes out right.
    return np.int64(np.uint64(cost) * np.uint64(other_hits) - np.uint64(other_cost) * np.uint64(hits))  # type: ignore[return-value]


@step
def _mark_optima(found: _Candidates, count: int, all_hits: int, numerator: int, denominator: int) -> None:
    least_cost, least_hits, tied = 1, 0, 0
    for candidate in range(count):
        cost = _cost(found, candidate, all_hits, numerator, denominator)
        verdict = _compare(cost, found.hits[candidate], least_cost, least_hits)
        if verdict < 0:
            least_cost, least_hits, tied = cost, found.hits[candidate], 0
        found.stack[tied] = candidate
        tied += verdict <= 0
    for position in range(tied):
        if found.optimal_from[found.stack[position]] < 0:
            found.optimal_from[found.stack[position]] = numerator


@step
def _expected_distance(found: _Candidates, candidate: int, lca: int) -> int:
    outside, hits = found.leaves[lca] - found.leaves[candidate], found.hits[candidate]
    return hits * outside - (found.hits[lca] - hits) * (outside - 1)  # type: ignore[no-any-return]


@step
def _keep_most_distant(found: _Candidates, count: int) -> None:
    lca, greatest = count - 1, 0
    for candidate in range(count):
        if found.optimal_from[candidate] >= 0:
            greatest = max(greatest, _expected_distance(found, candidate, lca))
    for candidate in range(count):
        if not (_expected_distance(found, candidate, lca) == greatest if greatest else candidate == lca):
            found.optimal_from[candidate] = -1


@step
def _shortlist(found: _Candidates, count: int) -> int:
    """Stack the optima that hold the best score and, of those, have the fewest leaves."""
    tied, best_score, fewest = 0, -np.inf, 0
    for candidate in range(count):
        if found.optimal_from[candidate] >= 0:
            score, leaves = found.scores[candidate], found.leaves[candidate]
            if tied == 0 or score > best_score or (score == best_score and leaves < fewest):
                tied, best_score, fewest = 0, score, leaves
            if not score < best_score and leaves == fewest:
                found.stack[tied] = candidate
                tied += 1
    return tied


@kernel
def _assign(
    evidence: _Evidence,
    name_hashes: Hashes,
    numerator: int,
    denominator: int,
    auto: bool,
    found: Out[_Candidates],
    answers: Out[_Answers],
) -> None:
    listed = 0
    for read in range(len(answers.nodes)):
        first, stop = evidence.offsets[read], evidence.offsets[read + 1]
        if stop > first:
            count = _list_candidates(evidence, first, stop, found)
            for candidate in range(count):
                found.optimal_from[candidate] = -1
            for tried in range(numerator, (denominator if auto else numerator) + 1):
                _mark_optima(found, count, stop - first, tried, denominator)
                # Once the LCA is optimal, no other node is at any greater q.
                if found.optimal_from[count - 1] >= 0:
                    break
            if auto:
                _keep_most_distant(found, count)
            for candidate in range(count - 1, -1, -1):
                if found.optimal_from[candidate] >= 0:
                    answers.optima[listed] = found.nodes[candidate]
                    listed += 1
            tied = _shortlist(found, count)
            winner = found.stack[name_hashes[read] % np.uint64(tied)]
            cost = _cost(found, winner, stop - first, found.optimal_from[winner], denominator)
            answers.nodes[read], answers.by_chance[read] = found.nodes[winner], tied > 1
            answers.penalties[read] = cost / (denominator * found.hits[winner])
        answers.optima_offsets[read + 1] = listed
