"""The likelihoods of `posterior`, and the two things done with them: sharing reads out, and placing them."""

import math
from typing import NamedTuple

import numpy as np

from cladecast.core.base.arrays import Flags, Floats, Ints, Nodes, Out
from cladecast.core.base.jit import kernel, step
from cladecast.core.methods.posterior.evidence import MAX_DEFICIT, Evidence
from cladecast.core.taxa.tree import ROOT, Tree

CONFIDENCE = 0.9
UNIT = 2.0**32
"""One read, in the integer sums."""
LIFTS = ("genus", "family", "order")
_FAMILY_DISTANCE, _ORDER_DISTANCE = 0.05, 0.13

# By deficit. A species' own reads seldom match another better; a relative's often do.
_AS_ITSELF = np.exp(-0.5 * np.arange(MAX_DEFICIT + 1))
_AS_RELATIVE = np.exp(-0.12 * np.arange(MAX_DEFICIT + 1))
_GOOD_MATCH_ODDS, _LONE_MATCH_ODDS = 0.33, 0.017
_STRAIN_DISTANCE, _STRAIN_SPREAD, _OUTLIER = 0.005, 0.002, 3.0
_RELATIVE_VOTE, _PLAIN_ODDS = 0.5, 30.0


class Mixture(NamedTuple):
    weights: Floats
    """Two for each species: as itself, and as a relative."""
    error: float
    variance: float


class Places(NamedTuple):
    """By species."""

    nodes: Nodes
    lifts: Nodes
    """One for each of LIFTS."""
    presence: Floats


class Answers(NamedTuple):
    nodes: Nodes
    confidences: Floats
    novel: Flags


@step
def _distance(evidence: Evidence, mixture: Mixture, read: int) -> float:
    """The best hit's divergence beyond the error level; 0 if it is not known."""
    distance: float = evidence.divergences[read] - mixture.error
    return 0.0 if math.isnan(distance) else distance


@step
def _relative_odds(evidence: Evidence, mixture: Mixture, read: int) -> float:
    """How much likelier a relative is than a known species to give a read that matches this well.

    A good match tells less against a relative where other species match too, since the region is then conserved.
    """
    surprise = (_distance(evidence, mixture, read) - _STRAIN_DISTANCE) / math.sqrt(mixture.variance + _STRAIN_SPREAD**2)
    odds: float = _LONE_MATCH_ODDS + _GOOD_MATCH_ODDS * evidence.crowding[read]
    return odds + math.exp(min(2 * (surprise - _OUTLIER), 12))


@step
def _masses(evidence: Evidence, mixture: Mixture, hit: int) -> tuple[float, float]:
    at, deficit = np.uint64(2 * evidence.species[np.uint64(hit)]), evidence.deficits[np.uint64(hit)]
    return mixture.weights[at] * _AS_ITSELF[deficit], mixture.weights[at + np.uint64(1)] * _AS_RELATIVE[deficit]


@step
def _total(evidence: Evidence, mixture: Mixture, read: int, odds: float) -> float:
    total = 0.0
    for hit in range(evidence.offsets[read], evidence.offsets[read + 1]):
        itself, relative = _masses(evidence, mixture, hit)
        total += itself + relative * odds
    return total


@step
def _lift(evidence: Evidence, mixture: Mixture, read: int) -> int:
    """Which of LIFTS a relative that gave this read would lie at."""
    distance = _distance(evidence, mixture, read)
    return (distance > _FAMILY_DISTANCE) + (distance > _ORDER_DISTANCE)


@step
def _held(evidence: Evidence, mixture: Mixture, places: Places, tree: Tree, read: int, odds: float, node: int) -> float:
    """The read's mass at or under the node. A relative's lies above its species."""
    held, end, lift = 0.0, tree.ends[node], _lift(evidence, mixture, read)
    for hit in range(evidence.offsets[read], evidence.offsets[read + 1]):
        species = evidence.species[hit]
        itself, relative = _masses(evidence, mixture, hit)
        inside = node <= places.lifts[len(LIFTS) * species + lift]
        mass = itself + relative * odds if inside else itself * places.presence[species]
        held += mass * (node <= places.nodes[species] < end)
    return held


@kernel
def weigh_nodes(
    evidence: Evidence, mixture: Mixture, places: Places, tree: Tree, nodes: Nodes, shares: Out[Floats]
) -> None:
    """The share of the first read's mass that each node holds."""
    read = 0
    odds = _relative_odds(evidence, mixture, read)
    for i in range(len(nodes)):
        shares[i] = _held(evidence, mixture, places, tree, read, odds, nodes[i]) / _total(evidence, mixture, read, odds)


@kernel
def add_reads(evidence: Evidence, mixture: Mixture, votes: Out[Ints], moments: Out[Ints]) -> None:
    """`votes` runs beside the weights. `moments`, unless empty, gets the four sums behind each species' `Matches`."""
    for read in range(len(evidence.votes)):
        odds = _relative_odds(evidence, mixture, read)
        scale = UNIT * evidence.votes[read] / _total(evidence, mixture, read, odds)
        for hit in range(evidence.offsets[read], evidence.offsets[read + 1]):
            itself, relative = _masses(evidence, mixture, hit)
            itself, relative = itself * scale, relative * scale * odds
            at = np.uint64(2 * evidence.species[np.uint64(hit)])
            votes[at] += np.int64(itself)
            votes[at + np.uint64(1)] += np.int64(relative)
            if len(moments):
                # A species must not look clean by shedding its worse reads, unless they are plainly another's.
                share = itself + relative * _RELATIVE_VOTE / (1 + odds / _PLAIN_ODDS)
                divergence = mixture.error + _distance(evidence, mixture, read)
                divergence = min(divergence + evidence.deficits[hit] * evidence.slopes[read], 1)
                row = 4 * evidence.species[hit]
                moments[row] += np.int64(share)
                moments[row + 1] += np.int64(share * divergence)
                moments[row + 2] += np.int64(share * divergence**2)
                moments[row + 3] += np.int64(share * evidence.crowding[read])


@kernel
def place_reads(evidence: Evidence, mixture: Mixture, places: Places, tree: Tree, answers: Out[Answers]) -> None:
    """Find the lowest node that holds CONFIDENCE of each read's mass."""
    for read in range(len(evidence.votes)):
        first, stop = evidence.offsets[read], evidence.offsets[read + 1]
        if first == stop:
            continue
        odds = _relative_odds(evidence, mixture, read)
        total = _total(evidence, mixture, read, odds)
        # Hits are in preorder, so a node with most of the mass lies above the one at which half of it is reached.
        node, passed, novel, lead = ROOT, 0.0, 0.0, 0.0
        for hit in range(first, stop):
            itself, relative = _masses(evidence, mixture, hit)
            if passed <= total / 2:
                node, lead = places.nodes[evidence.species[hit]], itself + relative * odds
            passed += itself + relative * odds
            novel += itself * (1 - places.presence[evidence.species[hit]]) + relative * odds
        start = node
        while True:
            held = _held(evidence, mixture, places, tree, read, odds, node)
            if held >= CONFIDENCE * total or node == ROOT:
                break
            node = tree.parents[node]
        answers.nodes[read], answers.confidences[read] = node, min(held / total, 1)
        answers.novel[read] = node != start and (novel > total / 2 or lead >= CONFIDENCE * total)
