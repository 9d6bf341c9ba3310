"""Intervals for rates, means, ratios and paired differences, over items that come in groups.

Items of one group (tasks on the same tools, rows from one template, steps of a scenario) tend to pass or fail
together, so the groups are the independent units. docs/method.md gives the reasoning.
"""

import math
from collections.abc import Callable, Hashable, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from toolbench.core.seeds import stream
from toolbench.core.stats import RESAMPLES, TAIL, Estimate, Floats

Labels = Sequence[Hashable]


def rate(values: ArrayLike, groups: Labels) -> Estimate:
    """The mean of values from 0 to 1: Wilson's interval, at the number of independent items that they are worth."""
    sums, sizes = _totals(values, groups), _totals(np.ones(len(groups)), groups)
    share, units = float(sums.sum() / sizes.sum()), len(sizes)
    if units < 2:
        return Estimate(share, 0.0, 1.0)
    variance, z = _variance(sums, sizes), float(special.ndtri(1 - TAIL))
    # Where all items agree, nothing shows how alike those of a group are, so each group counts as one.
    spread = share * (1 - share)
    worth = spread / max(variance, 1e-15) * (z / _student(units)) ** 2 if spread > 1e-15 else units
    worth = min(max(worth, 1), sizes.sum())
    middle = (share + z**2 / (2 * worth)) / (1 + z**2 / worth)
    reach = z * math.sqrt(max(spread, 0) / worth + z**2 / (4 * worth**2)) / (1 + z**2 / worth)
    return Estimate(share, min(max(middle - reach, 0.0), share), max(min(middle + reach, 1.0), share))


def mean(values: ArrayLike, groups: Labels, low: float, high: float) -> Estimate:
    """The mean of values that lie between `low` and `high`, with Student's interval."""
    sums, sizes = _totals(values, groups), _totals(np.ones(len(groups)), groups)
    value = float(sums.sum() / sizes.sum())
    reach = _student(len(sizes)) * math.sqrt(_variance(sums, sizes)) if len(sizes) > 1 else math.inf
    return Estimate(value, min(max(value - reach, low), value), max(min(value + reach, high), value))


def rate_difference(before: ArrayLike, after: ArrayLike, groups: Labels, tail: float = TAIL) -> Estimate:
    """`after` less `before` on the same items, each from 0 to 1.

    One made-up item for each side (Bonett and Price) keeps a few that all point one way from looking certain.
    """
    changes = np.asarray(after, dtype=float) - np.asarray(before, dtype=float)
    sums, sizes = _totals(changes, groups), _totals(np.ones(len(groups)), groups)
    value, units, items = float(changes.mean()), len(sizes), sizes.sum()
    if units < 2:
        return Estimate(value, -1.0, 1.0)
    middle = value * items / (items + 2)
    variance = _variance(sums, sizes) * (items / (items + 2)) ** 2 + 2 / (items + 2) ** 2
    reach = _student(units, tail) * math.sqrt(variance)
    return Estimate(value, min(max(middle - reach, -1.0), value), max(min(middle + reach, 1.0), value))


def bootstrapped(
    statistic: Callable[[Floats], float], values: ArrayLike, groups: Labels, tail: float = TAIL
) -> Estimate:
    """A statistic of the column totals of `values` (items × columns), with the spread of resampled groups."""
    totals = np.array([_totals(column, groups) for column in np.asarray(values, dtype=float).T]).T
    value, units = statistic(totals.sum(axis=0)), len(totals)
    if units < 2:
        return Estimate(value, -math.inf, math.inf)
    uses = stream("groups").multinomial(units, np.full(units, 1 / units), size=RESAMPLES)
    reach = _student(units, tail) * float(np.std([statistic(draw) for draw in uses @ totals]))
    return Estimate(value, value - reach, value + reach)


def _totals(values: ArrayLike, groups: Labels) -> Floats:
    numbers = {label: number for number, label in enumerate(dict.fromkeys(groups))}
    return np.asarray(np.bincount([numbers[label] for label in groups], np.asarray(values, dtype=float)), dtype=float)


def _variance(sums: Floats, sizes: Floats) -> float:
    """Of the ratio of the two totals, when whole groups are drawn."""
    residuals = sums - sums.sum() / sizes.sum() * sizes
    return float((residuals**2).sum() / sizes.sum() ** 2 * len(sizes) / (len(sizes) - 1))


def _student(units: int, tail: float = TAIL) -> float:
    return float(special.stdtrit(units - 1, 1 - tail))
