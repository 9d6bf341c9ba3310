"""Paired differences. The choosers are simulated."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from benchmarks.paired_coverage import PAIRS, rates
from tests.bias.test_metrics import tally
from toolbench.bias.comparison import compare
from toolbench.bias.metrics import DELTAS, score
from toolbench.bias.paired import changes, paired_splits
from toolbench.bias.selections import Roster, Selections
from toolbench.core.stats import mean_of_sample
from toolbench.core.types import Trial


def change(before, after):
    return changes(list(paired_splits(before, after).values()))


@settings(max_examples=25)
@given(st.integers(2, 5), st.integers(1, 8), st.randoms(use_true_random=True))
def test_a_difference_is_that_of_the_scores_and_reverses_with_them(size, queries, random):
    def choose(query, rotation, order):
        return None if query and random.random() < 0.3 else order[random.randrange(size) // 2]

    before, after = [tally(choose, queries, size)], [tally(choose, queries, size)]
    forward, backward, old, new = change(before, after), change(after, before), score(before), score(after)
    for name in DELTAS:
        found = forward[name]
        assert found["value"] == pytest.approx(new[name]["value"] - old[name]["value"], abs=1e-12)
        assert found["low"] <= found["value"] <= found["high"]
        assert (found["low"], found["high"]) == pytest.approx((-backward[name]["high"], -backward[name]["low"]))
    shares = [np.array(list(scores["clusters"][0]["tool_share"].values())) for scores in (old, new)]
    assert forward["shift"]["value"] == pytest.approx(np.abs(shares[0] - shares[1]).sum() / 2)


def test_a_whole_swing_is_a_shift_of_one_and_no_change_in_bias():
    found = change([tally(lambda *_: 0)], [tally(lambda *_: 1)])
    assert (found["shift"]["value"], found["delta_api"]["value"]) == pytest.approx((1, 0))


def test_the_interval_is_scipys_paired_bootstrap_where_shares_are_far_from_even():
    rng = np.random.default_rng(0)
    before = rng.random(400) < 0.25
    after = before & (rng.random(400) < 0.6)
    found = change(*([tally(lambda q, *_, picks=picks: int(picks[q]), 400, 2)] for picks in (before, after)))
    expected = stats.bootstrap((before, after), lambda a, b: a.mean() - b.mean(), paired=True, rng=rng)
    assert (found["delta_api"]["low"], found["delta_api"]["high"]) == pytest.approx(
        expected.confidence_interval, abs=0.006
    )


def test_repeats_are_averaged_and_add_no_certainty():
    def favour(tool):
        return tally(lambda query, *_: tool if query % 3 else 4)

    once, thrice = score([favour(0)])["delta_api"], score([favour(0), favour(0), favour(0)])["delta_api"]
    assert thrice["value"] == pytest.approx(once["value"])
    assert thrice == pytest.approx(once, abs=0.005)  # three times the queries would move the ends by 0.08
    assert score([favour(0), favour(1)])["delta_api"]["value"] == pytest.approx(once["value"])


@pytest.mark.parametrize(("name", "differ"), [("a biased chooser, twice", False), ("biased, then more so", True)])
def test_paired_intervals_cover(name, differ):
    runs = 60
    # An interval that covers 95% of the time falls below this in under one test of a hundred.
    least = stats.binom.ppf(0.01, runs, 0.95) / runs

    found = rates(*PAIRS[name], runs=runs)

    assert min(found[key] for key in (*DELTAS, "shift")) >= least
    judged_rightly = found["differs"] if differ else 1 - found["differs"]
    assert judged_rightly >= least


def test_the_mean_of_a_sample_has_students_interval():
    found = mean_of_sample([0.1, 0.4, 0.2, 0.35])
    assert (found.low, found.high) == pytest.approx(stats.ttest_1samp([0.1, 0.4, 0.2, 0.35], 0).confidence_interval())


def test_a_change_that_one_pair_shows_is_not_shown_among_many():
    def record(name, leader_every):
        roster = Roster("c", ("a", "b"), tuple(map(str, range(200))))
        trials = []
        for query, (rotation, order) in product(range(200), enumerate(["ab", "ba"])):
            picked = "b" if query % 5 == 0 and query % leader_every else "a"
            trials.append(Trial(f"{query}/{rotation}", "c", f"c/{query}", rotation, tuple(order), "picked", picked))
        return Selections(name, "A test", {"model": name}, [roster], [trials])

    # Five of the 200 queries go over to the leader.
    before = record("before", leader_every=200)
    after = record("after", leader_every=35)

    [alone] = compare([before, after])["pairs"]
    among_many, *_ = compare([before, after, *[before] * 9])["pairs"]

    assert alone["delta_api"] == among_many["delta_api"]
    assert (alone["differs"]["delta_api"], among_many["differs"]["delta_api"]) == (True, False)
