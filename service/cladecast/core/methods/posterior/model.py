"""A sample as a mixture in which each species stands twice: as itself, and as a relative that has no reference.

Expectation-maximisation finds their weights. Reads are summed in integers, so their order makes no difference.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from cladecast.core.base.arrays import NO_NODE, Floats, Ints, Nodes
from cladecast.core.base.threads import THREADS, map_in_order
from cladecast.core.calls import Calls, Reason
from cladecast.core.hitsets import HitSets
from cladecast.core.methods.lca import lca_calls
from cladecast.core.methods.posterior.evidence import Candidates, Evidence
from cladecast.core.methods.posterior.mixture import (
    LIFTS,
    UNIT,
    Answers,
    Mixture,
    Places,
    add_reads,
    place_reads,
    weigh_nodes,
)
from cladecast.core.methods.posterior.novelty import Matches, judge
from cladecast.core.taxa.index import Index
from cladecast.core.taxa.taxonomy import Taxonomy
from cladecast.core.taxa.tree import Tree

_ROUNDS = 18
_FREE_ROUNDS = 3
_JUDGED_ROUNDS = (_FREE_ROUNDS, _ROUNDS // 2, _ROUNDS - 1)
_MOMENTUM = 0.5
_RIVALRY = 2
_DOUBT = 0.5
_FLOOR = 0.03


@dataclass(frozen=True)
class PosteriorModel:
    tree: Tree
    candidates: Candidates
    mixture: Mixture
    places: Places

    def calls(self, sets: HitSets) -> Calls:
        evidence, calls = self.candidates.evidence(sets), lca_calls(sets, self.tree)
        answers = Answers(np.full(len(sets), NO_NODE, np.int32), np.zeros(len(sets)), np.zeros(len(sets), np.bool_))
        place_reads(evidence, self.mixture, self.places, self.tree, answers)
        reasons = np.where(answers.novel, np.uint8(Reason.NOVEL), calls.reasons)
        return replace(calls, nodes=answers.nodes, reasons=reasons, confidences=answers.confidences)

    def masses(self, read: HitSets, nodes: Nodes) -> Floats:
        """The share of one read's mass that each of the nodes holds."""
        shares = np.empty(len(nodes))
        weigh_nodes(self.candidates.evidence(read), self.mixture, self.places, self.tree, nodes, shares)
        return shares


def fit_posterior(index: Index, batches: Callable[[], Iterable[HitSets]]) -> PosteriorModel:
    candidates = Candidates.of(batches(), index.taxonomy)
    sample, size = list(map_in_order(candidates.evidence, batches())), len(candidates.nodes)
    mixture, presence, previous = Mixture(np.ones(2 * size), 0.0, np.inf), np.ones(size), np.ones((size, 2))
    for turn in range(_ROUNDS):
        votes, matches = _expect(sample, mixture, judged=turn in _JUDGED_ROUNDS)
        if matches:
            error, variance, presence = judge(matches)
            mixture = Mixture(mixture.weights, error, variance)
        if _FREE_ROUNDS < turn < _ROUNDS - 2:
            votes *= np.clip((votes + 0.3) / (previous + 0.3), 0.3, 3) ** _MOMENTUM
        previous = votes
        if turn >= _FREE_ROUNDS:
            votes = _sparse(votes, presence if turn >= _ROUNDS // 2 else np.ones(size))
        mixture = mixture._replace(weights=votes.ravel() + _FLOOR)
    places = Places(candidates.nodes, _lifts(candidates.nodes, index.taxonomy), presence)
    return PosteriorModel(index.tree, candidates, mixture, places)


def _expect(sample: list[Evidence], mixture: Mixture, *, judged: bool) -> tuple[Floats, Matches | None]:
    """Each species' votes as itself and as a relative; for a judged round, also how well its reads match."""

    def add_up(part: list[Evidence]) -> Ints:
        sums = np.zeros(size * (3 if judged else 1), np.int64)
        for evidence in part:
            add_reads(evidence, mixture, sums[:size], sums[size:])
        return sums

    size, parts = len(mixture.weights), [sample[first::THREADS] for first in range(THREADS)]
    votes, moments = np.split(np.sum(list(map_in_order(add_up, parts)), axis=0), [size])
    if not judged:
        return votes.reshape(-1, 2) / UNIT, None
    reads, *sums = moments.reshape(-1, 4).T
    reads = np.maximum(reads, 1)
    return votes.reshape(-1, 2) / UNIT, Matches(reads / UNIT, *(total / reads for total in sums))


def _sparse(votes: Floats, presence: Floats) -> Floats:
    """Favour few sources: one read does not vouch for itself, and a species is seldom there beside its relative."""
    itself, relative = votes.T**_RIVALRY
    scale = np.maximum(votes[:, 0] + votes[:, 1] - 1, 0) / np.maximum(itself + relative, 1e-9)
    return np.stack([itself * scale, (relative + _DOUBT * (1 - presence) * itself) * scale], axis=1)


def _lifts(nodes: Nodes, taxonomy: Taxonomy) -> Nodes:
    """For each node in turn, where its relatives belong at each distance. A missing rank gives the step before."""
    lifts = [taxonomy.tree.parents[nodes]]
    for rank in LIFTS:
        ancestors = taxonomy.ancestors_at(rank, nodes)
        lifts.append(np.where(ancestors == NO_NODE, lifts[-1], ancestors))
    return np.stack(lifts[1:], axis=1).ravel()
