"""Intervals for the difference between two runs whose errors come from the same units."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import special

from toolbench.core.stats.distances import mean_distance, total_ceiling, total_distance
from toolbench.core.stats.estimates import TAIL, Estimate, Floats, freedom_of, unseen_share, widening
from toolbench.core.stats.inversion import greatest, greatest_centre, least, least_centre
from toolbench.core.stats.levels import USUAL, Level
from toolbench.core.stats.noise import Folded, NoisyGaps, WeightedShares, weighted
from toolbench.core.stats.shares import Groups, Shares, reach

_NEAR = 0.6  # standard errors; a narrower discount is tighter on average, but noisier


class _Side:
    """The gaps of one run, with draws of how far each one's error takes it from zero."""

    def __init__(self, parts: Sequence[WeightedShares]) -> None:
        splits = [shares for group in parts for _, shares in group]
        self.gaps = NoisyGaps.of(parts)
        self.errors = np.hstack([shares.draws() for shares in splits]) * self.gaps.signs
        self.redrawn = np.abs(self.gaps.sizes + self.errors)

        widenings = [np.full(len(shares.values), widening(shares.units - 1)) for shares in splits]
        self._generous_spreads = self.gaps.spreads * np.concatenate(widenings)

    @cached_property
    def spread(self) -> float:
        return float((self.redrawn @ self.gaps.weights).std())

    @cached_property
    def steady_errors(self) -> Floats:
        """Draws of that part of the distance's error which is in line with the errors of its gaps."""
        slopes = Folded.at(self.gaps.sizes / self.gaps.spreads).slope
        return self.errors @ (self.gaps.weights * slopes)

    def discounted(self, sizes: Floats) -> Floats:
        """The distance, less a bump near zero. Its mean is what noise adds to a zero gap, and more than to others."""
        height = math.sqrt(2 / math.pi * (1 + _NEAR**2)) / _NEAR
        widths = _NEAR * self._generous_spreads
        bumps = self._generous_spreads * height * np.exp(-((sizes / widths) ** 2) / 2)
        return np.asarray((sizes - bumps) @ self.gaps.weights)


def mean_shift(pairs: Sequence[tuple[Shares, Shares]], level: Level = USUAL) -> Estimate:
    """The mean total variation distance between the splits of each pair."""
    return mean_distance([[_change(before, after)] for before, after in pairs], level)


def distance_change(before: Groups, after: Groups, level: Level = USUAL) -> Estimate:
    """The mean distance from even of `after`, less that of `before`. Their groups match."""
    old = weighted(before)
    new = weighted(after)
    value = total_distance(new) - total_distance(old)

    both = [[*first, *second] for first, second in zip(before, after, strict=True)]
    units = [min(shares.units for shares in group) for group in both]
    if min(units) < 2:
        return Estimate(value, -mean_distance(before, level).high, mean_distance(after, level).high)

    earlier = _Side(old)
    later = _Side(new)
    low = _least_lead(later, earlier, level)
    high = -_least_lead(earlier, later, level)

    unseen = unseen_share(freedom_of(units) + len(units), level.tail) * total_ceiling(new)
    low = max(min(low, value - unseen), -total_ceiling(old))
    high = min(max(high, value + unseen), total_ceiling(new))
    return Estimate(value, low, high)


def mean_share_change(moves: Sequence[tuple[Shares, Shares, int]], unseen_tail: float = TAIL) -> Estimate:
    """The mean change in one share of each of several independent splits: before, after, and that share's index.

    The interval allows for a kind of unit that is missed altogether with the chance `unseen_tail`.
    """
    changes = [after.values[index] - before.values[index] for before, after, index in moves]
    value = float(np.mean(changes))
    units = [min(before.units, after.units) for before, after, _ in moves]
    if min(units) < 2:
        return Estimate(value, -1, 1)

    errors = [_change(before, after).draws()[:, index] for before, after, index in moves]
    freedom = freedom_of(units)
    measured = float(reach(np.mean(errors, axis=0), freedom))
    widest = max(measured, unseen_share(freedom + len(units), unseen_tail))
    return Estimate(value, max(value - widest, -1), min(value + widest, 1))


def _change(before: Shares, after: Shares) -> Shares:
    even = 1 / len(before.values)
    return Shares(
        values=after.values - before.values + even,
        errors=after.errors - before.errors,
        units=min(before.units, after.units),
        is_change=True,
        seed=before.seed,
    )


def _least_lead(leader: _Side, other: _Side, level: Level) -> float:
    """How far one true distance lies above another at least.

    The first bound is the tighter near an even split, and the second far from one. Where one is tight the other seldom
    misses, and where all gaps are plain they are the same bound.
    """
    return max(_lead_from_ends(leader, other, level), _lead_after_discount(leader, other, level))


def _lead_from_ends(leader: _Side, other: _Side, level: Level) -> float:
    """From one end of each side's own interval (after Zou and Donner)."""
    leader_centre = least_centre(leader.gaps)
    other_centre = greatest_centre(other.gaps)
    down = leader_centre - least(leader.gaps, level)
    up = greatest(other.gaps, level) - other_centre

    variance = down**2 + up**2 - 2 * _correlation(leader, other) * down * up
    return leader_centre - other_centre - math.sqrt(max(variance, 0))


def _lead_after_discount(leader: _Side, other: _Side, level: Level) -> float:
    """From a distance that on average is never too high, and one that is never too low."""
    freedom = min(leader.gaps.freedom, other.gaps.freedom)
    redrawn = leader.discounted(leader.redrawn)
    overshoot = redrawn - redrawn.mean() - other.errors @ other.gaps.weights

    to_level = float(special.stdtrit(freedom, level.tail) / special.stdtrit(freedom, TAIL))
    lead = float(leader.discounted(leader.gaps.sizes)) - other.gaps.measured
    return lead - float(reach(overshoot, freedom)) * to_level


def _correlation(one: _Side, other: _Side) -> float:
    """Of the two measured distances. Only gaps that are clear of zero count as moving together."""
    scale = one.spread * other.spread
    covariance = float(np.mean(one.steady_errors * other.steady_errors))
    return min(max(covariance / scale, -1), 1) if scale else 0.0
