from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom

from benchmarks import coverage
from benchmarks.choosers import Scenario
from toolbench.bias.effects import fit_together
from toolbench.bias.metrics import DELTAS, score
from toolbench.bias.orderings import orders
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
    spreads = np.r_[joint.tool.errors.std(axis=0)[:3], joint.position.errors.std(axis=0)[:3]]
    assert spreads == pytest.approx(model.bse, rel=0.08)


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
        Scenario("fair", 2, 20),
        Scenario("fair, taste varies by query", 2, 20, taste=3),
        Scenario("near zero", 2, 20, tool_pull=0.1, position_pull=0.1, taste=1),
        Scenario("biased", 2, 20, tool_pull=1.5, position_pull=0.5, taste=1),
        Scenario("stopped by precision", 1, 40, tool_pull=1.5, position_pull=0.5, taste=1, precision=0.13),
    ],
    ids=lambda chooser: chooser.name,
)
def test_simulated_choosers_are_covered_and_fair_ones_seldom_blamed(chooser):
    rates = coverage.rates(chooser, 300)
    assert min(rates[name] for name in DELTAS) >= 0.93
    if chooser.truth["delta_model"] < 0.05:
        assert rates["biased"] <= 0.05
    else:
        assert rates["biased"] >= 0.95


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
