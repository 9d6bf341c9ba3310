"""Intervals for shares, for their distance from even, and for changes in both. docs/method.md gives the reasoning."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special
from typing_extensions import TypedDict

from toolbench.core.seeds import stream

Floats = NDArray[np.float64]

RESAMPLES = 1000
TAIL = 0.025
_NEAR = 0.6  # standard errors; narrower is tighter on average, but noisier
_BLOCK = 100  # draws made at a time, which bounds memory
_KEPT_UNITS = 200  # draws for up to this many units are kept for the next call


class EstimateJson(TypedDict):
    """A figure with its 95% interval, as a result holds it."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float

    def to_json(self) -> EstimateJson:
        return {"value": self.value, "low": self.low, "high": self.high}


@dataclass(frozen=True)
class _Noise:
    """What sampling error does to a distance from even."""

    size: float
    discount: float  # taken off, it leaves a distance that on average is never too high
    overshoot: Floats  # draws of how far that discounted distance lies above its mean
    undershoot: Floats  # draws of how far the plain distance lies below its mean


@dataclass(frozen=True)
class Shares:
    """Shares that sum to one, with draws of their sampling error, from `units` independent units."""

    values: Floats
    errors: Floats  # draws × shares
    units: int
    is_change: bool = False  # an even split plus the difference of two splits

    @property
    def ceiling(self) -> float:
        """The greatest distance from even that they could have."""
        return 1.0 if self.is_change else 1 - 1 / len(self.values)

    @cached_property
    def noise(self) -> _Noise:
        gaps = self.values - 1 / len(self.values)
        spreads = self.errors.std(axis=0)
        generous = spreads * _widening(self.units - 1)

        discounted = float(_discounted(gaps, generous))
        redrawn = _discounted(gaps + self.errors, generous)
        directions = np.where(gaps < 0, -1.0, 1.0)
        return _Noise(
            size=spreads.sum() / 2,
            discount=distance(self.values) - discounted,
            overshoot=redrawn - redrawn.mean(),
            undershoot=-self.errors @ directions / 2,
        )


Groups = Sequence[Sequence[Shares]]  # independent groups, each holding splits whose errors come from the same draws
_Weighted = Sequence[tuple[float, Shares]]


def resample(influence: Floats, seed: str) -> Floats:
    """Draws of an estimate's error, given each unit's influence on it (units × estimates).

    Units are drawn with replacement, alike for one seed. Each draw is also mirrored, because a small sample's skew
    points the wrong way.
    """
    units, estimates = influence.shape
    if units < 2:
        return np.zeros((2 * RESAMPLES, estimates))

    blocks = _kept_surpluses(seed, units) if units <= _KEPT_UNITS else _surpluses(seed, units)
    draws = np.concatenate([block @ influence for block in blocks])
    mirrored = np.concatenate([draws, -draws])
    return np.asarray(mirrored * np.sqrt(units / (units - 1)))


def _surpluses(seed: str, units: int) -> Iterator[Floats]:
    """Blocks of draws × units: how many times more than once each unit was drawn."""
    generator = stream("resample", seed)
    even = np.full(units, 1 / units)
    for _ in range(RESAMPLES // _BLOCK):
        uses = generator.multinomial(units, even, size=_BLOCK)
        yield uses.astype(float) - 1


@lru_cache(maxsize=16)
def _kept_surpluses(seed: str, units: int) -> list[Floats]:
    return list(_surpluses(seed, units))


def share_estimates(shares: Shares) -> list[Estimate]:
    values = shares.values.tolist()
    if shares.units < 2:
        return [Estimate(value, 0, 1) for value in values]

    reaches = _reach(shares.errors, shares.units - 1).tolist()
    return [_interval(value, reach, reach, 1.0, shares.units) for value, reach in zip(values, reaches, strict=True)]


def distance(shares: Floats) -> float:
    """Total variation distance from an even split."""
    gaps = shares - 1 / len(shares)
    return float(np.abs(gaps).sum() / 2)


def mean_shares(repeats: Sequence[Shares]) -> Shares:
    values = np.mean([shares.values for shares in repeats], axis=0)
    errors = np.mean([shares.errors for shares in repeats], axis=0)
    units = max(shares.units for shares in repeats)
    return Shares(values, errors, units)


def mean_distance(groups: Groups) -> Estimate:
    """The mean distance from even.

    Noise only ever adds distance to a share that is really even, so a plain bootstrap interval never reaches zero.
    The lower end is therefore built on a discounted distance, which on average is never too high.
    """
    weighted = _weighted(groups)
    measured = [(weight, shares) for weight, shares in weighted if shares.units > 1]
    # One unit shows nothing of the spread, so there the truth could be anywhere.
    blind = [(weight, shares) for weight, shares in weighted if shares.units < 2]

    known = Estimate(0, 0, 0)
    if measured:
        units = [max(shares.units for shares in group) for group in groups]
        known = _measured_distance(measured, [number for number in units if number > 1])
    return Estimate(known.value + _total(blind), known.low, known.high + _ceiling(blind))


def mean_shift(pairs: Sequence[tuple[Shares, Shares]]) -> Estimate:
    """The mean total variation distance between the splits of each pair, whose errors come from the same draws."""
    return mean_distance([[_change(before, after)] for before, after in pairs])


def _change(before: Shares, after: Shares) -> Shares:
    even = 1 / len(before.values)
    return Shares(
        values=after.values - before.values + even,
        errors=after.errors - before.errors,
        units=min(before.units, after.units),
        is_change=True,
    )


def distance_change(before: Groups, after: Groups) -> Estimate:
    """The mean distance from even of `after`, less that of `before`. Their groups match, and so do their draws.

    Each end discounts the distance whose noise would push it the wrong way.
    """
    old = _weighted(before)
    new = _weighted(after)
    value = _total(new) - _total(old)

    both = [[*first, *second] for first, second in zip(before, after, strict=True)]
    units = [min(shares.units for shares in group) for group in both]
    if min(units) < 2:
        return Estimate(value, -mean_distance(before).high, mean_distance(after).high)

    old_noise = _noise(old)
    new_noise = _noise(new)
    freedom = _freedom(units)
    below = new_noise.discount + float(_reach(new_noise.overshoot + old_noise.undershoot, freedom))
    above = old_noise.discount + float(_reach(old_noise.overshoot + new_noise.undershoot, freedom))

    unseen = _unseen(freedom + len(units)) * _ceiling(new)
    low = max(value - max(below, unseen), -_ceiling(old))
    high = min(value + max(above, unseen), _ceiling(new))
    return Estimate(value, float(low), float(high))


def mean_share_change(moves: Sequence[tuple[Shares, Shares, int]]) -> Estimate:
    """The mean change in one share of each of several independent splits: before, after, and that share's index."""
    changes = [after.values[index] - before.values[index] for before, after, index in moves]
    value = float(np.mean(changes))
    units = [min(before.units, after.units) for before, after, _ in moves]
    if min(units) < 2:
        return Estimate(value, -1, 1)

    errors = [after.errors[:, index] - before.errors[:, index] for before, after, index in moves]
    freedom = _freedom(units)
    measured = float(_reach(np.mean(errors, axis=0), freedom))
    reach = max(measured, _unseen(freedom + len(units)))
    return Estimate(value, max(value - reach, -1), min(value + reach, 1))


def mean_of_sample(values: Sequence[float]) -> Estimate:
    """The mean of two values or more, with Student's interval."""
    mean = float(np.mean(values))
    error = float(np.std(values, ddof=1) / np.sqrt(len(values)))
    reach = -float(special.stdtrit(len(values) - 1, TAIL)) * error
    return Estimate(mean, mean - reach, mean + reach)


def _weighted(groups: Groups) -> _Weighted:
    """Groups weigh alike, and so do the splits of one group."""
    weighted = []
    for group in groups:
        weighted += [(1 / len(groups) / len(group), shares) for shares in group]
    return weighted


def _measured_distance(weighted: _Weighted, units: Sequence[int]) -> Estimate:
    value = _total(weighted)
    noise = _noise(weighted)
    freedom = _freedom(units)

    below = noise.discount + float(_reach(noise.overshoot, freedom))
    highest_measured = value + float(_reach(noise.undershoot, freedom))
    above = max(_without_noise(highest_measured, noise.size) - value, 0)
    return _interval(value, below, above, _ceiling(weighted), freedom + len(units))


def _noise(weighted: _Weighted) -> _Noise:
    weights = np.array([weight for weight, _ in weighted])
    parts = [shares.noise for _, shares in weighted]
    return _Noise(
        size=weights @ np.array([part.size for part in parts]),
        discount=weights @ np.array([part.discount for part in parts]),
        overshoot=weights @ np.array([part.overshoot for part in parts]),
        undershoot=weights @ np.array([part.undershoot for part in parts]),
    )


def _freedom(units: Sequence[int]) -> float:
    """Degrees of freedom of a mean over groups of these sizes: their number times their harmonic mean."""
    return len(units) ** 2 / sum(1 / (number - 1) for number in units)


def _total(weighted: _Weighted) -> float:
    return sum(weight * min(distance(shares.values), shares.ceiling) for weight, shares in weighted)


def _ceiling(weighted: _Weighted) -> float:
    return sum(weight * shares.ceiling for weight, shares in weighted)


def _reach(errors: Floats, freedom: float) -> Floats:
    return np.asarray(np.quantile(errors, 1 - TAIL, axis=0) * _widening(freedom))


def _widening(freedom: float) -> float:
    """From normal to Student's t, for a spread that is itself an estimate."""
    return float(special.stdtrit(freedom, TAIL) / special.ndtri(TAIL))


def chance_distance(draws: int, options: int) -> float:
    """The expected distance from even of `draws` independent fair picks (de Moivre's mean deviation)."""
    chance = 1 / options
    pivot = draws // options + 1
    rest = draws - pivot + 1

    log_ways = special.gammaln(draws + 1) - special.gammaln(pivot + 1) - special.gammaln(rest)
    deviation = 2 * pivot * np.exp(log_ways + pivot * np.log(chance) + rest * np.log1p(-chance))
    return float(options * deviation / draws / 2)


def _discounted(gaps: Floats, spreads: Floats) -> Floats:
    """The distance, less a bump near zero. Its mean is what noise adds to a zero gap, and more than to any other."""
    height = np.sqrt(2 / np.pi * (1 + _NEAR**2)) / _NEAR
    widths = _NEAR * np.maximum(spreads, 1e-12)
    bump = spreads * height * np.exp(-((gaps / widths) ** 2) / 2)
    return np.asarray((np.abs(gaps) - bump).sum(axis=-1) / 2)


def _without_noise(expected: float, noise: float) -> float:
    """The largest true distance that, with this much noise in the shares, would measure `expected` on average."""

    def excess(true: float) -> float:
        # The mean of a folded normal is, by convexity, the least that could be measured.
        ratio = true / noise
        from_truth = true * special.erf(ratio / np.sqrt(2))
        from_noise = noise * np.sqrt(2 / np.pi) * np.exp(-(ratio**2) / 2)
        return float(from_truth + from_noise) - expected

    if noise < 1e-9 or excess(expected) <= 0:
        return expected
    if excess(0) >= 0:
        return 0.0
    return float(optimize.brentq(excess, 0, expected))


def _unseen(units: float) -> float:
    """Units that all agree give no spread, yet a kind of unit this rare could have been missed altogether."""
    return float(1 - TAIL ** (1 / units))


def _interval(value: float, below: float, above: float, ceiling: float, units: float) -> Estimate:
    # A distance falls as fast as the leading share does, and that share is the distance plus an even one.
    unseen = _unseen(units)
    low = value - max(below, unseen * (value + 1 - ceiling))
    high = value + max(above, unseen * (ceiling - value))
    return Estimate(value, max(float(low), 0.0), max(min(float(high), ceiling), value))
