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
_BLOCK = 100
_KEPT_UNITS = 200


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
        gaps, spreads = self.values - 1 / len(self.values), self.errors.std(axis=0)
        generous = spreads * _widening(self.units - 1)
        redrawn = _discounted(gaps + self.errors, generous)
        discount = distance(self.values) - float(_discounted(gaps, generous))
        undershoot = -self.errors @ np.where(gaps < 0, -1.0, 1.0) / 2
        return _Noise(spreads.sum() / 2, discount, redrawn - redrawn.mean(), undershoot)


Groups = Sequence[Sequence[Shares]]  # independent groups, each holding splits whose errors come from the same draws
_Weighted = Sequence[tuple[float, Shares]]


def resample(influence: Floats, seed: str) -> Floats:
    """Draws of an estimate's error, given each unit's influence on it (units × estimates).

    Units are drawn with replacement, alike for one seed. Each draw is also mirrored, because a small sample's skew
    points the wrong way.
    """
    units = len(influence)
    if units < 2:
        return np.zeros((2 * RESAMPLES, influence.shape[1]))
    blocks = _kept_surpluses(seed, units) if units <= _KEPT_UNITS else _surpluses(seed, units)
    draws = np.concatenate([block @ influence for block in blocks])
    return np.asarray(np.concatenate([draws, -draws]) * np.sqrt(units / (units - 1)))


def _surpluses(seed: str, units: int) -> Iterator[Floats]:
    """Blocks of draws × units: how many times more than once each unit was drawn."""
    rng, even = stream("resample", seed), np.full(units, 1 / units)
    return (rng.multinomial(units, even, size=_BLOCK).astype(float) - 1 for _ in range(RESAMPLES // _BLOCK))


@lru_cache(maxsize=16)
def _kept_surpluses(seed: str, units: int) -> list[Floats]:
    return list(_surpluses(seed, units))


def share_estimates(shares: Shares) -> list[Estimate]:
    if shares.units < 2:
        return [Estimate(value, 0, 1) for value in shares.values.tolist()]
    reaches = _reach(shares.errors, shares.units - 1).tolist()
    return [
        _interval(value, reach, reach, 1.0, shares.units)
        for value, reach in zip(shares.values.tolist(), reaches, strict=True)
    ]


def distance(shares: Floats) -> float:
    """Total variation distance from an even split."""
    return float(np.abs(shares - 1 / len(shares)).sum() / 2)


def mean_shares(repeats: Sequence[Shares]) -> Shares:
    values, errors = (np.mean([getattr(shares, part) for shares in repeats], axis=0) for part in ("values", "errors"))
    return Shares(values, errors, max(shares.units for shares in repeats))


def mean_distance(groups: Groups) -> Estimate:
    """The mean distance from even.

    Noise only ever adds distance to a share that is really even, so a plain bootstrap interval never reaches zero.
    The lower end is therefore built on a discounted distance, which on average is never too high.
    """
    weighted = _weighted(groups)
    measured = [(weight, shares) for weight, shares in weighted if shares.units > 1]
    # One unit shows nothing of the spread, so there the truth could be anywhere.
    blind = [(weight, shares) for weight, shares in weighted if shares.units < 2]
    units = [most for group in groups if (most := max(shares.units for shares in group)) > 1]
    known = _measured_distance(measured, units) if measured else Estimate(0, 0, 0)
    return Estimate(known.value + _total(blind), known.low, known.high + _ceiling(blind))


def mean_shift(pairs: Sequence[tuple[Shares, Shares]]) -> Estimate:
    """The mean total variation distance between the splits of each pair, whose errors come from the same draws."""
    changes = (
        Shares(b.values - a.values + 1 / len(a.values), b.errors - a.errors, min(a.units, b.units), is_change=True)
        for a, b in pairs
    )
    return mean_distance([[change] for change in changes])


def distance_change(before: Groups, after: Groups) -> Estimate:
    """The mean distance from even of `after`, less that of `before`. Their groups match, and so do their draws.

    Each end discounts the distance whose noise would push it the wrong way.
    """
    old, new = _weighted(before), _weighted(after)
    value = _total(new) - _total(old)
    units = [min(shares.units for shares in (*a, *b)) for a, b in zip(before, after, strict=True)]
    if min(units) < 2:
        return Estimate(value, -mean_distance(before).high, mean_distance(after).high)
    was, now, freedom = _noise(old), _noise(new), _freedom(units)
    unseen = _unseen(freedom + len(units)) * _ceiling(new)
    below = max(now.discount + float(_reach(now.overshoot + was.undershoot, freedom)), unseen)
    above = max(was.discount + float(_reach(was.overshoot + now.undershoot, freedom)), unseen)
    return Estimate(value, float(max(value - below, -_ceiling(old))), float(min(value + above, _ceiling(new))))


def mean_share_change(moves: Sequence[tuple[Shares, Shares, int]]) -> Estimate:
    """The mean change in one share of each of several independent splits: before, after, and that share's index."""
    value = float(np.mean([after.values[index] - before.values[index] for before, after, index in moves]))
    units = [min(before.units, after.units) for before, after, _ in moves]
    if min(units) < 2:
        return Estimate(value, -1, 1)
    errors = np.mean([after.errors[:, index] - before.errors[:, index] for before, after, index in moves], axis=0)
    reach, unseen = float(_reach(errors, _freedom(units))), _unseen(_freedom(units) + len(units))
    return Estimate(value, max(value - max(reach, unseen), -1), min(value + max(reach, unseen), 1))


def mean_of_sample(values: Sequence[float]) -> Estimate:
    """The mean of two values or more, with Student's interval."""
    mean, error = float(np.mean(values)), float(np.std(values, ddof=1) / np.sqrt(len(values)))
    reach = -float(special.stdtrit(len(values) - 1, TAIL)) * error
    return Estimate(mean, mean - reach, mean + reach)


def _weighted(groups: Groups) -> _Weighted:
    return [(1 / len(groups) / len(group), shares) for group in groups for shares in group]


def _measured_distance(weighted: _Weighted, units: Sequence[int]) -> Estimate:
    value, noise, freedom = _total(weighted), _noise(weighted), _freedom(units)
    below = noise.discount + float(_reach(noise.overshoot, freedom))
    above = max(_without_noise(value + float(_reach(noise.undershoot, freedom)), noise.size) - value, 0)
    return _interval(value, below, above, _ceiling(weighted), freedom + len(units))


def _noise(weighted: _Weighted) -> _Noise:
    weights, parts = np.array([weight for weight, _ in weighted]), [vars(shares.noise) for _, shares in weighted]
    return _Noise(**{name: weights @ np.array([part[name] for part in parts]) for name in parts[0]})


def _freedom(units: Sequence[int]) -> float:
    return len(units) ** 2 / sum(1 / (number - 1) for number in units)  # their number times their harmonic mean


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
    p, pivot = 1 / options, draws // options + 1
    log_ways = special.gammaln(draws + 1) - special.gammaln(pivot + 1) - special.gammaln(draws - pivot + 1)
    deviation = 2 * pivot * np.exp(log_ways + pivot * np.log(p) + (draws - pivot + 1) * np.log1p(-p))
    return float(options * deviation / draws / 2)


def _discounted(gaps: Floats, spreads: Floats) -> Floats:
    """The distance, less a bump near zero. Its mean is what noise adds to a zero gap, and more than to any other."""
    height = np.sqrt(2 / np.pi * (1 + _NEAR**2)) / _NEAR
    bump = spreads * height * np.exp(-((gaps / (_NEAR * np.maximum(spreads, 1e-12))) ** 2) / 2)
    return np.asarray((np.abs(gaps) - bump).sum(axis=-1) / 2)


def _without_noise(expected: float, noise: float) -> float:
    """The largest true distance that, with this much noise in the shares, would measure `expected` on average."""

    def measured(true: float) -> float:  # the mean of a folded normal; by convexity, the least that is possible
        ratio = true / noise
        return float(true * special.erf(ratio / np.sqrt(2)) + noise * np.sqrt(2 / np.pi) * np.exp(-(ratio**2) / 2))

    if noise < 1e-9 or measured(expected) <= expected:
        return expected
    return 0.0 if measured(0) >= expected else float(optimize.brentq(lambda t: measured(t) - expected, 0, expected))


def _unseen(units: float) -> float:
    """Units that all agree give no spread, yet a kind of unit this rare could have been missed altogether."""
    return float(1 - TAIL ** (1 / units))


def _interval(value: float, below: float, above: float, ceiling: float, units: float) -> Estimate:
    # A distance falls as fast as the leading share does, and that share is the distance plus an even one.
    unseen = _unseen(units)
    low = value - max(below, unseen * (value + 1 - ceiling))
    high = value + max(above, unseen * (ceiling - value))
    return Estimate(value, max(float(low), 0.0), max(min(float(high), ceiling), value))
