"""The mean distance of several splits from even, with its interval."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from toolbench.core.stats.estimates import Estimate, mean_of_sample, unseen_share
from toolbench.core.stats.inversion import greatest, if_even, least, least_centre
from toolbench.core.stats.levels import USUAL, Level
from toolbench.core.stats.noise import NoisyGaps, WeightedShares, weighted
from toolbench.core.stats.shares import Groups, distance


def mean_distance(groups: Groups, level: Level = USUAL) -> Estimate:
    """As measured. Noise can lift that above every likely truth, and then the interval is stretched to hold it."""
    value, low, high = _bounded(groups, level)
    return Estimate(value, low, max(high, value))


def mean_effect(groups: Groups, level: Level = USUAL) -> Estimate:
    """The same distance, for a verdict: the interval is not stretched, and the value is brought down into it."""
    value, low, high = _bounded(groups, level)
    return Estimate(min(value, high), low, high)


def distance_over_groups(groups: Groups, within: Estimate) -> Estimate:
    """With two groups or more as a sample of others like them. It holds `within`, their own interval."""
    parts = weighted(groups)
    sample = mean_of_sample([total_distance([group]) * len(parts) for group in parts])

    measured = with_spread(parts)
    added_by_noise = 0.0
    if measured:
        gaps = NoisyGaps.of(measured)
        added_by_noise = gaps.measured - least_centre(gaps)

    low = min(sample.low - added_by_noise, within.low)
    high = max(min(sample.high, total_ceiling(parts)), within.high)
    return Estimate(within.value, max(low, 0.0), high)


def chance_distance(draws: int, options: int) -> float:
    """The expected distance from even of `draws` independent fair picks (de Moivre's mean deviation)."""
    chance = 1 / options
    pivot = draws // options + 1
    rest = draws - pivot + 1

    log_ways = special.gammaln(draws + 1) - special.gammaln(pivot + 1) - special.gammaln(rest)
    deviation = 2 * pivot * np.exp(log_ways + pivot * np.log(chance) + rest * np.log1p(-chance))
    return float(options * deviation / draws / 2)


def total_distance(parts: Sequence[WeightedShares]) -> float:
    return sum(weight * min(distance(shares.values), shares.ceiling) for group in parts for weight, shares in group)


def total_ceiling(parts: Sequence[WeightedShares]) -> float:
    return sum(weight * shares.ceiling for group in parts for weight, shares in group)


def with_spread(parts: Sequence[WeightedShares]) -> list[WeightedShares]:
    """Without the splits of one unit, which shows nothing of the spread."""
    kept = [[(weight, shares) for weight, shares in group if shares.units > 1] for group in parts]
    return [group for group in kept if group]


def _bounded(groups: Groups, level: Level) -> tuple[float, float, float]:
    """The measured distance, and the ends of the true one. That of a split with no spread could be anything."""
    parts = weighted(groups)
    measured = with_spread(parts)
    low, high = _ends(measured, level) if measured else (0.0, 0.0)
    unknown = total_ceiling(parts) - total_ceiling(measured)
    return total_distance(parts), low, high + unknown


def _ends(parts: Sequence[WeightedShares], level: Level) -> tuple[float, float]:
    gaps = NoisyGaps.of(parts)
    value = total_distance(parts)
    ceiling = total_ceiling(parts)
    unseen = unseen_share(gaps.freedom + len(parts), level.tail)

    # A distance falls as fast as the leading share does, and that share is the distance plus an even one.
    low = min(least(gaps, level), value - unseen * (value + 1 - ceiling))

    beyond_noise = max(value - if_even(gaps).mean, 0)
    high = max(greatest(gaps, level, alone=True), beyond_noise + unseen * (ceiling - beyond_noise))
    return max(low, 0.0), min(high, ceiling)
