"""Whether a sample has enough reads, and how diverse it is.

`counts` holds the reads of each distinct taxon. `reads` may be more than their sum: a read that stops at an ancestor
of those taxa was sequenced too, but shows nothing new.
"""

import math
from typing import NamedTuple

import numpy as np

from cladecast.core.base.arrays import Floats, Ints


class Diversity(NamedTuple):
    richness: int
    chao1: float
    shannon: float
    """By the natural logarithm."""
    simpson: float
    """The chance that two reads, drawn with replacement, are of different taxa."""
    evenness: float | None
    """Pielou's; None for a single taxon."""


def diversity(counts: Ints) -> Diversity | None:
    if len(counts) == 0:
        return None
    shares = counts / counts.sum()
    shannon = float(shares @ np.log(1 / shares))
    singles, doubles = _rarest(counts)
    chao1 = len(counts) + singles * (singles - 1) / (2 * (doubles + 1))
    evenness = shannon / math.log(len(counts)) if len(counts) > 1 else None
    return Diversity(len(counts), chao1, shannon, float(1 - shares @ shares), evenness)


def unseen_share(counts: Ints, reads: int) -> float:
    """Good and Turing's estimate of the chance that the next read is of a new taxon."""
    return _rarest(counts)[0] / reads if reads else 1.0


def accumulation(counts: Ints, reads: int, depths: Ints) -> Floats:
    """The expected number of taxa among the first `depths` reads, over every order of the reads."""
    sizes, taxa = np.unique(counts, return_counts=True)
    # All k reads of a taxon lie beyond the first m in C(n - k, m) of the C(n, m) ways to choose those m.
    spare = reads - sizes - depths[:, np.newaxis]
    ways = _log_factorial(reads - sizes) - _log_factorial(np.maximum(spare, 0))
    all_ways = math.lgamma(reads + 1) - _log_factorial(reads - depths)
    missed = np.exp(np.where(spare < 0, -np.inf, ways - all_ways[:, np.newaxis]))
    expected: Floats = (1 - missed) @ taxa
    return expected


def movement(before: Ints, after: Ints) -> float:
    """The Bray-Curtis distance between two profiles' shares: how much of one must move to give the other."""
    return float(np.abs(before / before.sum() - after / after.sum()).sum() / 2)


def detection_limit(reads: int) -> float:
    """The least share at which a taxon has a 95% chance of at least one read."""
    return float(1 - 0.05 ** (1 / reads)) if reads else 1.0


def _rarest(counts: Ints) -> tuple[int, int]:
    return int((counts == 1).sum()), int((counts == 2).sum())


def _log_factorial(numbers: Ints) -> Floats:
    logs: Floats = np.vectorize(math.lgamma, otypes=[np.float64])(numbers + 1)
    return logs
