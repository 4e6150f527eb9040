import itertools
import math
from collections import Counter
from statistics import mean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cladecast.core import saturation

# Each read's taxon; None for a read that shows no taxon of its own.
samples = st.lists(st.sampled_from(["a", "b", "c", "d", None]), min_size=1, max_size=9)


def counts_of(reads):
    return np.array(list(Counter(filter(None, reads)).values()), np.int64)


@given(samples)
def test_the_curve_is_the_mean_over_every_subset(reads):
    depths = range(len(reads) + 1)
    naive = [mean(len(set(chosen) - {None}) for chosen in itertools.combinations(reads, depth)) for depth in depths]
    assert saturation.accumulation(counts_of(reads), len(reads), np.array(depths)) == pytest.approx(naive)


def test_the_curve_keeps_its_precision_in_a_large_sample():
    counts = np.array([10**8 - 1000] + [1] * 1000)
    curve = saturation.accumulation(counts, 10**8, np.array([0, 10**7, 10**8]))
    assert curve == pytest.approx([0, 101, 1001], abs=0.01)


@given(samples)
def test_the_unseen_share_is_how_often_a_read_is_new_to_the_others(reads):
    naive = mean(read is not None and read not in reads[:row] + reads[row + 1 :] for row, read in enumerate(reads))
    assert saturation.unseen_share(counts_of(reads), len(reads)) == pytest.approx(naive)


def test_the_unseen_share_is_near_the_truth():
    random = np.random.default_rng(1)
    shares = random.dirichlet(np.full(5000, 0.2))
    counts = random.multinomial(10_000, shares)
    assert saturation.unseen_share(counts[counts > 0], 10_000) == pytest.approx(shares[counts == 0].sum(), rel=0.15)


@given(st.lists(st.sampled_from("abcde"), min_size=1, max_size=20))
def test_diversity_by_its_definitions(reads):
    found = saturation.diversity(counts_of(reads))
    assert found.richness == len(set(reads))
    assert found.shannon == pytest.approx(mean(-math.log(reads.count(read) / len(reads)) for read in reads))
    assert found.simpson == pytest.approx(mean(one != other for one in reads for other in reads))


def test_chao1_and_evenness():
    assert saturation.diversity(np.array([1, 1, 1, 2, 9])).chao1 == 6.5
    assert saturation.diversity(np.array([7, 7, 7])).evenness == pytest.approx(1)
    assert saturation.diversity(np.array([7])).evenness is None
    assert saturation.diversity(np.array([], np.int64)) is None


@given(st.lists(st.tuples(st.integers(0, 50), st.integers(0, 50)), max_size=6))
def test_movement_is_the_share_that_two_profiles_do_not_have_in_common(pairs):
    before, after = zip((1, 1), *pairs, strict=True)
    common = sum(min(old / sum(before), new / sum(after)) for old, new in zip(before, after, strict=True))
    assert saturation.movement(np.array(before), np.array(after)) == pytest.approx(1 - common)


@given(st.integers(1, 10**6))
def test_a_taxon_at_the_detection_limit_is_missed_once_in_twenty(reads):
    assert (1 - saturation.detection_limit(reads)) ** reads == pytest.approx(0.05)
