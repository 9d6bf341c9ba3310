"""The formulas behind the intervals of a distance, against scipy and plain simulation."""

import numpy as np
import pytest
from scipy import stats

from toolbench.core.stats import Level, mean_distance, mean_effect
from toolbench.core.stats.noise import Folded, NoisyGaps, weighted
from toolbench.core.stats.outlook import drawn_singly


@pytest.mark.parametrize("ratio", [0, 0.5, 2, 6])
def test_the_folded_normal_is_scipys(ratio):
    mean, variance, skew = stats.foldnorm(ratio).stats("mvs")
    folded = Folded.at(np.array(ratio))
    assert (folded.lift + ratio, folded.variance) == pytest.approx((mean, variance))
    assert folded.third / variance**1.5 == pytest.approx(skew, abs=1e-6)


@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.2] * 5, [0.3, 0.22, 0.2, 0.18, 0.1], [0.6, 0.3, 0.1]])
def test_the_moments_of_a_measured_distance_are_those_of_simulated_picks(shares):
    picks = 401
    drawn = np.random.default_rng(0).multinomial(picks, shares, size=40_000) / picks
    distances = np.abs(drawn - 1 / len(shares)).sum(axis=1) / 2

    gaps = NoisyGaps.of(weighted([[drawn_singly(np.array(shares), picks)]]))
    moments = gaps.moments(gaps.sizes, gaps.spreads)

    assert (moments.mean, moments.spread) == pytest.approx((distances.mean(), distances.std()), rel=0.03)
    assert moments.quantile(1.96, freedom=1e6) == pytest.approx(np.quantile(distances, 0.975), rel=0.05)


def test_two_shares_far_from_even_have_the_interval_of_one_share():
    found = mean_distance([[drawn_singly(np.array([0.7, 0.3]), 2000)]])
    wilson = stats.binomtest(1400, 2000).proportion_ci(method="wilson")
    assert (found.low + 0.5, found.high + 0.5) == pytest.approx(wilson, abs=1e-3)


def test_an_even_split_of_few_picks_does_not_prove_fairness():
    assert mean_effect([[drawn_singly(np.array([0.5, 0.5]), 100)]]).high > 0.09


def test_noise_seldom_crosses_the_watched_boundary_however_often_it_is_looked_at():
    """Brownian motion, at 400 looks over a growth of ten thousand times."""
    ages = np.geomspace(1, 10_000, 400)
    steps = np.random.default_rng(0).normal(size=(4000, len(ages))) * np.sqrt(np.diff(ages, prepend=0))
    scores = steps.cumsum(axis=1) / np.sqrt(ages)

    watched = [Level(growth=1).score(age) for age in ages]

    assert 0.025 < (scores > watched).any(axis=1).mean() < 0.05
    assert (scores > Level().score()).any(axis=1).mean() > 0.25
