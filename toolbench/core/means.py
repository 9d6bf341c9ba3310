"""Intervals for rates, means, ratios and paired differences, over items that come in groups.

Items of one group (tasks on the same tools, rows from one template, steps of a scenario) tend to pass or fail
together, so the groups are the independent units. docs/method.md gives the reasoning.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from toolbench.core.seeds import stream
from toolbench.core.stats import RESAMPLES, TAIL, Estimate, Floats

Labels = Sequence[Hashable]
_TINY = 1e-15


@dataclass(frozen=True)
class _Grouped:
    """The total and the size of each group."""

    sums: Floats
    sizes: Floats

    @classmethod
    def of(cls, values: ArrayLike, groups: Labels) -> Self:
        ones = np.ones(len(groups))
        return cls(_totals(values, groups), _totals(ones, groups))

    @property
    def units(self) -> int:
        return len(self.sizes)

    @property
    def items(self) -> float:
        return float(self.sizes.sum())

    @property
    def mean(self) -> float:
        return float(self.sums.sum() / self.items)

    @property
    def variance(self) -> float:
        """Of the mean, when whole groups are drawn."""
        residuals = self.sums - self.mean * self.sizes
        squares = (residuals**2).sum()
        return float(squares / self.items**2 * self.units / (self.units - 1))


def rate(values: ArrayLike, groups: Labels) -> Estimate:
    """The mean of values from 0 to 1: Wilson's interval, at the number of independent items that they are worth."""
    grouped = _Grouped.of(values, groups)
    share = grouped.mean
    if grouped.units < 2:
        return Estimate(share, 0.0, 1.0)

    z = float(special.ndtri(1 - TAIL))
    spread = max(share * (1 - share), 0)
    if spread > _TINY:
        worth = spread / max(grouped.variance, _TINY) * (z / _student(grouped.units)) ** 2
    else:  # all items agree, so nothing shows how alike those of a group are
        worth = grouped.units
    worth = min(max(worth, 1), grouped.items)

    shrinkage = 1 + z**2 / worth
    middle = (share + z**2 / (2 * worth)) / shrinkage
    reach = z * math.sqrt(spread / worth + z**2 / (4 * worth**2)) / shrinkage
    return _within(share, middle, reach, 0.0, 1.0)


def mean(values: ArrayLike, groups: Labels, low: float, high: float) -> Estimate:
    """The mean of values that lie between `low` and `high`, with Student's interval."""
    grouped = _Grouped.of(values, groups)
    reach = math.inf
    if grouped.units > 1:
        reach = _student(grouped.units) * math.sqrt(grouped.variance)
    return _within(grouped.mean, grouped.mean, reach, low, high)


def rate_difference(before: ArrayLike, after: ArrayLike, groups: Labels, tail: float = TAIL) -> Estimate:
    """`after` less `before` on the same items, each from 0 to 1.

    One made-up item for each side (Bonett and Price) keeps a few that all point one way from looking certain.
    """
    changes = np.asarray(after, dtype=float) - np.asarray(before, dtype=float)
    grouped = _Grouped.of(changes, groups)
    value = float(changes.mean())
    if grouped.units < 2:
        return Estimate(value, -1.0, 1.0)

    padded = grouped.items + 2
    middle = value * grouped.items / padded
    variance = grouped.variance * (grouped.items / padded) ** 2 + 2 / padded**2
    reach = _student(grouped.units, tail) * math.sqrt(variance)
    return _within(value, middle, reach, -1.0, 1.0)


def bootstrapped(
    statistic: Callable[[Floats], float], values: ArrayLike, groups: Labels, tail: float = TAIL
) -> Estimate:
    """A statistic of the column totals of `values` (items × columns), with the spread of resampled groups."""
    columns = np.asarray(values, dtype=float).T
    totals = np.array([_totals(column, groups) for column in columns]).T
    value = statistic(totals.sum(axis=0))
    units = len(totals)
    if units < 2:
        return Estimate(value, -math.inf, math.inf)

    even = np.full(units, 1 / units)
    uses = stream("groups").multinomial(units, even, size=RESAMPLES)
    redrawn = [statistic(draw) for draw in uses @ totals]
    reach = _student(units, tail) * float(np.std(redrawn))
    return Estimate(value, value - reach, value + reach)


def _within(value: float, middle: float, reach: float, least: float, most: float) -> Estimate:
    """An interval about `middle`, cut to what is possible and stretched to hold the value."""
    low = max(middle - reach, least)
    high = min(middle + reach, most)
    return Estimate(value, min(low, value), max(high, value))


def _totals(values: ArrayLike, groups: Labels) -> Floats:
    numbers = {label: number for number, label in enumerate(dict.fromkeys(groups))}
    group_numbers = [numbers[label] for label in groups]
    totals = np.bincount(group_numbers, np.asarray(values, dtype=float))
    return np.asarray(totals, dtype=float)


def _student(units: int, tail: float = TAIL) -> float:
    return float(special.stdtrit(units - 1, 1 - tail))
