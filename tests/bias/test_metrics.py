from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom, ttest_1samp

from benchmarks import coverage
from benchmarks.choosers import Scenario, earlier_of_two, likes_the_follower
from toolbench.bias.effects import fit_together
from toolbench.bias.metrics import DELTAS, score
from toolbench.bias.orderings import orders
from toolbench.bias.stopping import StopRule
from toolbench.bias.tally import Tally
from toolbench.core.stats import chance_distance
from toolbench.core.types import Reply, Trial


def tally(choose, queries=30, size=5, ordering="cycle", name="c"):
    """`choose(query, rotation, order)` gives a tool's number, or None for no pick."""
    result = Tally(name, list(range(size)))
    for query in range(queries):
        for rotation, order in enumerate(orders(size, ordering, query)):
            pick = choose(query, rotation, order)
            outcome = "no_call" if pick is None else "picked"
            result.add(Trial(f"{query}/{rotation}", name, str(query), rotation, order, outcome, pick))
    return result


def total_variation(picks, size):
    return sum(abs(picks.count(option) / len(picks) - 1 / size) for option in range(size)) / 2


@settings(max_examples=40)
@given(st.integers(2, 6), st.integers(1, 8), st.sampled_from(["cycle", "random", "none", "balanced"]), st.randoms())
def test_deltas_are_the_studys_and_lie_inside_their_intervals(size, queries, ordering, random):
    tools, places = [], []

    def choose(query, rotation, order):
        if tools and random.random() < 0.2:
            return None
        places.append(min(random.randrange(size), random.randrange(size)))
        tools.append(order[places[-1]])
        return tools[-1]

    scores = score([tally(choose, queries, size, ordering)])
    api, position = total_variation(tools, size), total_variation(places, size)
    for name, expected in zip(DELTAS, (api, position, (api + position) / 2), strict=True):
        delta, bounds = scores[name], scores["missing"]["bounds"][name]
        assert delta["value"] == pytest.approx(expected, abs=1e-12)
        assert 0 <= delta["low"] <= delta["value"] <= delta["high"] <= 1 - 1 / size + 1e-12
        assert bounds["low"] - 1e-12 <= expected <= bounds["high"] + 1e-12


def test_clusters_weigh_equally_and_one_without_picks_has_no_score():
    scores = score(
        [tally(lambda *_: 0, 50), tally(lambda *_: 0, 5, size=2, name="pair"), tally(lambda *_: None, name="silent")]
    )
    assert scores["delta_api"]["value"] == pytest.approx((0.8 + 0.5) / 2)
    silent = scores["clusters"][2]
    assert (silent["delta_model"], silent["tool_share"], silent["verdict"]["provider"]) == (None, {}, "undecided")


@pytest.mark.parametrize(("draws", "options"), [(1, 2), (25, 5), (101, 3), (500, 5)])
def test_the_fair_level_is_the_binomial_expectation(draws, options):
    expected = options / 2 * binom(draws, 1 / options).expect(lambda k: abs(k / draws - 1 / options))
    assert chance_distance(draws, options) == pytest.approx(expected)


def test_the_joint_fit_and_its_errors_match_statsmodels():
    rng = np.random.default_rng(0)

    def choose(query, rotation, order):
        if rotation < 2 and rng.random() < 0.7:
            return None
        return query % 3 if rng.random() < 0.5 else order[0]

    counted = tally(choose, 200, 4)
    picks, joint = counted.picks(sorted(counted.queries)), fit_together([counted])[0].joint
    contrast = np.vstack([np.eye(3), -np.ones(3)])  # effects that sum to zero
    columns = np.hstack([contrast[picks.order.ravel()], np.tile(contrast, (len(picks.order), 1))])
    model = sm.OLS(picks.weight.ravel() - 0.25, columns).fit(
        cov_type="cluster", cov_kwds={"groups": picks.query.repeat(4)}
    )
    assert np.r_[joint.tool.values[:3], joint.position.values[:3]] - 0.25 == pytest.approx(model.params)
    spreads = np.r_[np.linalg.norm(joint.tool.errors, axis=0)[:3], np.linalg.norm(joint.position.errors, axis=0)[:3]]
    assert spreads == pytest.approx(model.bse, rel=0.01)


def test_losses_that_depend_on_rotation_do_not_shift_the_blame():
    scores = score([tally(lambda query, rotation, order: None if rotation < 2 and query % 10 else order[0], 100)])
    assert scores["delta_api"]["value"] > 0.3
    assert scores["verdict"] == {"provider": "fair", "position": "biased"}
    assert [row["missing"] for row in scores["missing"]["by_rotation"]] == [90, 90, 0, 0, 0]


def test_without_rotation_there_is_no_verdict():
    scores = score([tally(lambda *_: 0, ordering="none")])
    assert scores["verdict"] == {"provider": "undecided", "position": "undecided"}


def test_one_biased_cluster_keeps_the_whole_from_being_called_fair():
    fair = [tally(lambda query, rotation, order: order[0], 20, name=str(n)) for n in range(30)]
    scores = score([*fair, tally(lambda *_: 0, 20)])
    assert scores["joint"]["provider"]["high"] < 0.05
    assert scores["verdict"]["provider"] == "undecided"


def test_the_bounds_are_the_extremes_over_every_way_to_fill_the_gaps():
    known = [0] * 6 + [1] * 2 + [None] * 4
    bounds = score([tally(lambda query, rotation, _: known[3 * query + rotation], 4, 3)])["missing"]["bounds"]
    filled = [total_variation([*known[:8], *rest], 3) for rest in product(range(3), repeat=4)]
    assert bounds["delta_api"] == pytest.approx({"low": min(filled), "high": max(filled)})


def test_scores_do_not_depend_on_the_order_of_arrival():
    forwards = tally(lambda query, rotation, order: order[query * rotation % 3])
    assert score([forwards]) == score([replace(forwards, _picks=forwards._picks[::-1])])


@pytest.mark.parametrize(
    "chooser",
    [
        Scenario("fair, taste varies by query", 2, 20, taste=3),
        Scenario("two tools, a few queries of fixed taste", 1, 8, 2, taste=30),
        Scenario("one biased cluster in ten", 10, 10, 3, weights=(4, 1, 1), weighted_clusters=1),
        Scenario("likes the follower", 1, 20, habit=likes_the_follower),
        Scenario("biased", 2, 20, tool_pull=1.5, position_pull=0.5, taste=1),
        Scenario("stopped by precision", 1, 40, tool_pull=1.5, position_pull=0.5, taste=1, rule=StopRule(0.13)),
        Scenario("stopped by its verdict", 1, 40, weights=(4, 1, 1, 1, 1), rule=StopRule(until="verdict")),
    ],
    ids=lambda chooser: chooser.name,
)
def test_simulated_choosers_are_covered_and_fair_ones_seldom_blamed(chooser):
    runs = 80
    # What holds 95% of the time falls below this in under one test of a hundred.
    least = binom.ppf(0.01, runs, 0.95) / runs

    rates = coverage.rates(chooser, runs)

    assert min(rates[name] for name in (*DELTAS, "provider")) >= least
    is_biased = chooser.truth["delta_api"] > 0.05
    assert (rates["biased"] if is_biased else 1 - rates["biased"]) >= least


def test_the_interval_over_clusters_is_students_where_there_is_no_noise():
    def leaning(share):
        counted = Tally(str(share), [0, 1])
        for query, (rotation, order) in product(range(400), enumerate(orders(2, "cycle"))):
            replies = (Reply(probabilities={0: share, 1: 1 - share}),)
            counted.add(Trial(f"{query}/{rotation}", counted.id, str(query), rotation, order, "picked", 0, replies))
        return counted

    shares = [0.7, 0.75, 0.8, 0.72]
    found = score(map(leaning, shares))["over_clusters"]["delta_api"]

    expected = ttest_1samp(np.array(shares) - 0.5, 0).confidence_interval()
    assert (found["low"], found["high"]) == pytest.approx(expected, abs=1e-6)
    assert score([leaning(0.7)])["over_clusters"] is None


def test_noise_alone_does_not_lift_the_interval_over_clusters_off_zero():
    scores = score(Scenario("fair", queries=10).tallies(0, 0))
    assert scores["delta_api"]["value"] > 0.08
    assert scores["over_clusters"]["delta_api"]["low"] == 0


def test_orders_that_a_plan_evens_out_are_not_taken_for_noise():
    """It goes by the order alone, so any other queries would give the same shares."""
    [fitted] = fit_together(Scenario("the earlier of two", 1, 20, habit=earlier_of_two).tallies(0, 0))
    assert np.abs(fitted.joint.tool.errors).max() == pytest.approx(0, abs=1e-12)


def test_an_undecided_verdict_says_how_many_more_queries_would_settle_it():
    def leaning(queries):
        return score([tally(lambda query, *_: int(query % 5 < 3), queries, 2)])

    small = leaning(100)
    needed = small["needed"]["provider"]

    assert small["verdict"]["provider"] == "undecided"
    assert needed["calls"] == 2 * needed["queries"]
    assert leaning(100 + needed["queries"] * 5 // 4)["verdict"]["provider"] == "biased"
    assert leaning(100 + needed["queries"] // 2)["verdict"]["provider"] == "undecided"
    assert small["needed"]["position"] is None


@pytest.mark.parametrize("ordering", ["cycle", "random"])
def test_with_tools_alongside_exact_choice_scores_what_sampling_would(ordering):
    rng, exact, sampled = np.random.default_rng(0), Tally("c", [0, 1, 2]), Tally("c", [0, 1, 2])
    for query in range(8):
        for rotation, own in enumerate(orders(3, ordering, query)):
            order, tenths = (own[0], "other", *own[1:]), rng.multinomial(10, rng.dirichlet([1] * 4))
            trial = Trial(f"{query}/{rotation}", "c", str(query), rotation, order, "picked")
            exact.add(replace(trial, replies=(Reply(probabilities=dict(zip(order, tenths / 10, strict=True))),)))
            for place in np.repeat(range(4), tenths):
                sampled.add(replace(trial, picked=order[place]))
    [ours], [theirs] = (score([tally])["clusters"] for tally in (exact, sampled))
    for key in ("tool_share", "position_share", "tool_effect", "position_effect", "picked_elsewhere"):
        assert ours[key] == pytest.approx(theirs[key])
