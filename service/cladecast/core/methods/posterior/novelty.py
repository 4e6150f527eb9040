"""Whether a species is itself in a sample, or is only the nearest reference to something else.

A species' reads diverge from its reference by the run's error level plus the organism's own distance. That distance
tells a species from its relatives, as far as the reads are many and exact enough to measure it.
"""

from typing import NamedTuple

import numpy as np

from cladecast.core.base.arrays import Floats

# An organism's distance from a reference, as the mean and the deviation of a normal distribution.
_SAME_STRAIN = (0.0, 0.0004)
_OTHER_STRAINS = ((0.0018, 0.0009), (0.004, 0.0016))
_RELATIVES = ((0.015, 0.004), (0.035, 0.011), (0.08, 0.025))
# Where known species crowd, unknown ones lie near too. These odds grow with the crowding.
_TWIN, _TWIN_ODDS = (0.0042, 0.0018), 0.35
_SIBLING, _SIBLING_ODDS = (0.009, 0.0012), 1.5
_FREAK = 0.001
"""The likelihood of a divergence that no kind explains."""

_PRIOR_SPECIES = np.array([3.0, 0.4, 1.0])
"""Imagined species of each kind (same strain, other strain, relative), which a sample's own soon outweigh."""
_ALL_NOVEL_ODDS = 0.02
_LEVELS = np.arange(0, 0.15, _SAME_STRAIN[1])
_SURVEYED = 100
_ROUNDS = 8


class Matches(NamedTuple):
    """By species: how many reads it has, and their means."""

    reads: Floats
    divergences: Floats
    squared_divergences: Floats
    crowding: Floats


class Novelty(NamedTuple):
    error: float
    """The mean divergence of reads from their own strain."""
    variance: float
    """Of that divergence, from read to read."""
    presence: Floats
    """By species: the probability that its reads come from itself."""


def judge(matches: Matches) -> Novelty:
    common = np.argsort(-matches.reads, kind="stable")[:_SURVEYED]
    common = common[matches.reads[common] >= min(1.5, matches.reads[common[0]])]
    survey = Matches(*(column[common] for column in matches))
    variance = _variance(survey)
    error, kinds, trust = _error_level(survey, variance)
    # A species is judged by the kinds of the others.
    shares = np.tile(kinds.sum(0) + _PRIOR_SPECIES, (len(matches.reads), 1))
    shares[common] -= kinds
    same, strain, relative = (_likelihoods(matches, error, variance) * shares).T / sum(shares.T)
    # Noisy reads cannot show how common siblings are, so their odds are not learnt from the sample.
    sibling = _SIBLING_ODDS * matches.crowding**2 * _density(matches, error, variance, _SIBLING)
    return Novelty(error, variance, trust * (same + strain) / (same + strain + relative + sibling))


def _variance(survey: Matches) -> float:
    """The median of the species' variances. One imagined read each keeps it above 0."""
    scatter = np.maximum(survey.squared_divergences - survey.divergences**2, 0) * survey.reads
    variances = (scatter + (0.2 * survey.divergences + 0.001) ** 2) / np.maximum(survey.reads, 1)
    return float(np.quantile(variances, 0.5, weights=np.sqrt(survey.reads), method="inverted_cdf"))


def _error_level(survey: Matches, variance: float) -> tuple[float, Floats, float]:
    """The likeliest level; each species' chance of each kind at it; and the chance that any species is known."""
    levels = _LEVELS[: np.searchsorted(_LEVELS, survey.divergences.max()) + 1]
    likelihoods = _likelihoods(survey, levels[:, None], variance)
    shares = prior = _PRIOR_SPECIES / _PRIOR_SPECIES.sum()
    for _ in range(_ROUNDS):
        joint = likelihoods * shares
        kinds = joint / joint.sum(2, keepdims=True)
        shares = (kinds.sum(1, keepdims=True) + _PRIOR_SPECIES) / (len(survey.reads) + _PRIOR_SPECIES.sum())
    fits = np.log((likelihoods * shares).sum(2)).sum(1) + (np.log(shares[:, 0] / prior) * _PRIOR_SPECIES).sum(1)
    some_known = np.logaddexp.reduce(fits)
    all_novel = np.logaddexp.reduce(np.log(likelihoods[..., 2]).sum(1)) + np.log(_ALL_NOVEL_ODDS)
    best = np.argmax(fits)
    return float(levels[best]), kinds[best], float(np.exp(some_known - np.logaddexp(some_known, all_novel)))


def _likelihoods(matches: Matches, error: float | Floats, variance: float) -> Floats:
    """Of each species' divergence, with the three kinds along the last axis."""

    def density(*distances: tuple[float, float]) -> Floats:
        mean: Floats = np.mean([_density(matches, error, variance, distance) for distance in distances], axis=0)
        return mean

    relative = _TWIN_ODDS * matches.crowding * density(_TWIN) + density(*_RELATIVES)
    same = density(_SAME_STRAIN) + _FREAK * (matches.divergences < error)
    return np.stack(
        [same, density(*_OTHER_STRAINS), relative + _FREAK * (matches.divergences >= error) + 1e-99], axis=-1
    )


def _density(matches: Matches, error: float | Floats, variance: float, distance: tuple[float, float]) -> Floats:
    """Up to a constant factor."""
    mean, deviation = distance
    spread = deviation**2 + variance / matches.reads
    densities: Floats = np.exp(-((matches.divergences - error - mean) ** 2) / spread / 2) / np.sqrt(spread)
    return densities
