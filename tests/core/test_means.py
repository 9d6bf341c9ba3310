"""Intervals over groups of items, against statsmodels and by simulation."""

import numpy as np
import pytest
import statsmodels.api as sm
from statsmodels.stats.proportion import proportion_confint

from toolbench.core.means import mean, rate, rate_difference


@pytest.mark.parametrize("passes", [0, 45, 77, 100])
def test_independent_items_get_about_wilsons_interval(passes):
    found = rate(np.arange(100) < passes, range(100))
    assert (found.low, found.high) == pytest.approx(proportion_confint(passes, 100, method="wilson"), abs=0.002)


def test_repeating_every_item_adds_no_certainty():
    once = np.arange(25) < 19
    one, four = rate(once, range(25)), rate(np.repeat(once, 4), np.repeat(range(25), 4).tolist())
    assert vars(four) == pytest.approx(vars(one))


def test_a_mean_has_the_cluster_robust_interval():
    rng = np.random.default_rng(0)
    groups = rng.integers(12, size=90)
    values = rng.normal(size=12)[groups] + rng.normal(size=90)
    fit = sm.OLS(values, np.ones(90)).fit(cov_type="cluster", cov_kwds={"groups": groups}, use_t=True)
    found = mean(values, groups.tolist(), -np.inf, np.inf)
    assert [found.low, found.high] == pytest.approx(fit.conf_int()[0])


@pytest.mark.parametrize(("units", "size", "truth"), [(6, 6, 0.5), (6, 6, 0.9), (30, 4, 0.8), (25, 1, 0.1)])
def test_rates_and_their_differences_are_covered(units, size, truth):
    rng, groups, hits = np.random.default_rng(1), np.repeat(range(units), size).tolist(), []
    for _ in range(400):
        ease = rng.beta(4 * truth, 4 * (1 - truth), units)[groups]
        before, after = rng.random(len(groups)) < 0.8 * ease, rng.random(len(groups)) < ease
        found, change = rate(after, groups), rate_difference(before, after, groups)
        hits.append([found.low <= truth <= found.high, change.low <= 0.2 * truth <= change.high])
    assert np.mean(hits, axis=0).min() >= 0.93


def test_three_wins_in_a_row_prove_nothing():
    assert rate_difference([0, 0, 0], [1, 1, 1], range(3)).low < 0
