"""Cost per correct, and the ratio of two. Scenarios are resampled whole, with all their steps and repeats."""

import math
from collections.abc import Sequence

import numpy as np

from toolbench.core.means import Labels, bootstrapped, rate, rate_difference
from toolbench.core.stats import TAIL, Estimate, Floats
from toolbench.cost.result import OpenEstimate

COST, SCORE = range(2)  # the columns of a table of tasks

_TINY = 1e-300
_UNBOUNDED = 1e100


def cost_per_correct(costs: Sequence[float], passed: Sequence[float], scenarios: Labels) -> Estimate | None:
    """None if nothing is correct. The upper end is infinite for a single scenario."""
    correct = sum(passed)
    if not correct:
        return None
    value = sum(costs) / correct
    if not value:
        return Estimate(0, 0, 0)

    logs = bootstrapped(_log_cost_per_correct, np.column_stack([costs, passed]), scenarios)
    spread = math.exp(logs.high - logs.value)

    # Where nearly all tasks pass, resampling shows too little: the accuracy's own interval is the least that holds.
    accuracy = rate(passed, scenarios)
    mean_cost = value * accuracy.value
    low = min(value / spread, mean_cost / accuracy.high)
    high = max(value * spread, mean_cost / max(accuracy.low, _TINY))
    return Estimate(value, low, high)


def cost_ratio(before: Floats, after: Floats, scenarios: Labels, tail: float = TAIL) -> Estimate | None:
    """`after`'s cost per correct over `before`'s. Each has a row for each task: its mean cost and its mean score."""
    totals_before = before.sum(axis=0)
    totals_after = after.sum(axis=0)
    if not (totals_before.all() and totals_after.all()):
        return None
    price_before = totals_before[COST] / totals_before[SCORE]
    price_after = totals_after[COST] / totals_after[SCORE]
    value = float(price_after / price_before)

    logs = bootstrapped(_log_cost_ratio, np.hstack([before, after]), scenarios, tail)
    resampled_reach = logs.high - logs.value

    # Two that agree on every task so far may still differ, by as much as their accuracies may.
    change = rate_difference(before[:, SCORE], after[:, SCORE], scenarios, tail)
    best_accuracy = max(before[:, SCORE].mean(), after[:, SCORE].mean())
    least_reach = math.log1p((change.high - change.low) / 2 / best_accuracy)

    reach = max(resampled_reach, least_reach)
    return Estimate(value, value * math.exp(-reach), value * math.exp(reach))


def open_ended(estimate: Estimate) -> OpenEstimate:
    """For JSON, which has no infinity."""
    high = estimate.high if estimate.high < _UNBOUNDED else None
    return {"value": estimate.value, "low": estimate.low, "high": high}


def _log_cost_per_correct(totals: Floats) -> float:
    cost = max(totals[COST], _TINY)
    correct = totals[SCORE] or 0.5  # a draw in which nothing is correct counts as if half a task were
    return math.log(cost / correct)


def _log_cost_ratio(totals: Floats) -> float:
    before, after = totals.reshape(2, -1)
    return _log_cost_per_correct(after) - _log_cost_per_correct(before)
