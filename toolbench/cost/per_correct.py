"""Cost per correct, and the ratio of two. Scenarios are resampled whole, with all their steps and repeats."""

import math
from collections.abc import Sequence

import numpy as np

from toolbench.core.means import Labels, bootstrapped, rate, rate_difference
from toolbench.core.stats import TAIL, Estimate, Floats
from toolbench.core.types import Json

_TINY = 1e-300


def cost_per_correct(costs: Sequence[float], right: Sequence[float], scenarios: Labels) -> Estimate | None:
    """None if nothing is correct. The upper end is infinite for a single scenario."""
    if not sum(right):
        return None
    value, accuracy = sum(costs) / sum(right), rate(right, scenarios)
    if not value:
        return Estimate(0, 0, 0)
    logs = bootstrapped(_log_ratio, np.column_stack([costs, right]), scenarios)
    spread = math.exp(logs.high - logs.value)
    # Where nearly all tasks pass, resampling shows too little: the accuracy's own interval is the least that holds.
    low, high = value * accuracy.value / accuracy.high, value * accuracy.value / max(accuracy.low, _TINY)
    return Estimate(value, min(value / spread, low), max(value * spread, high))


def cost_ratio(before: Floats, after: Floats, scenarios: Labels, tail: float = TAIL) -> Estimate | None:
    """`after`'s cost per correct over `before`'s. Each has a row for each task: its mean cost and its mean score."""
    if not (before.sum(axis=0).all() and after.sum(axis=0).all()):
        return None
    both = np.hstack([before, after])
    logs = bootstrapped(lambda totals: _log_ratio(totals[2:]) - _log_ratio(totals[:2]), both, scenarios, tail)
    # Two that agree on every task so far may still differ, by as much as their accuracies may.
    change = rate_difference(before[:, 1], after[:, 1], scenarios, tail)
    least = math.log1p((change.high - change.low) / 2 / max(before[:, 1].mean(), after[:, 1].mean()))
    value, reach = (
        float(np.divide(*after.sum(axis=0)) / np.divide(*before.sum(axis=0))),
        max(logs.high - logs.value, least),
    )
    return Estimate(value, value * math.exp(-reach), value * math.exp(reach))


def _log_ratio(totals: Floats) -> float:
    """A draw in which nothing is correct counts as if half a task were."""
    return math.log(max(totals[0], _TINY) / (totals[1] or 0.5))


def finite(estimate: Estimate) -> Json:
    """For JSON, in which an end that is unbounded is null."""
    return {key: value if value < 1e100 else None for key, value in vars(estimate).items()}
