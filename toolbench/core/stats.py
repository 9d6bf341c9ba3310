"""Intervals for shares and for their distance from an even split. docs/method.md gives the reasoning."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import harmonic_mean

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

Floats = NDArray[np.float64]

RESAMPLES = 1000
_TAIL = 0.025
_NEAR = 0.6  # standard errors; narrower is tighter on average, but noisier
_BLOCK = 100


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Shares:
    """Shares that sum to one, with draws of their sampling error, from `units` independent units."""

    values: Floats
    errors: Floats  # draws × shares
    units: int


_Weighted = Sequence[tuple[float, Shares]]


def resample(influence: Floats, rng: np.random.Generator) -> Floats:
    """Draws of an estimate's error, given each unit's influence on it (units × estimates).

    Units are drawn with replacement. Each draw is also mirrored, because a small sample's skew points the wrong way.
    """
    units = len(influence)
    if units < 2:
        return np.zeros((2 * RESAMPLES, influence.shape[1]))
    even = np.full(units, 1 / units)
    draws = np.concatenate(
        [(rng.multinomial(units, even, size=_BLOCK) - 1) @ influence for _ in range(RESAMPLES // _BLOCK)]
    )
    return np.asarray(np.concatenate([draws, -draws]) * np.sqrt(units / (units - 1)))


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


def mean_distance(groups: Sequence[Sequence[Shares]]) -> Estimate:
    """The mean distance from even over independent groups, each holding splits measured on the same units.

    Noise only ever adds distance to a share that is really even, so a plain bootstrap interval never reaches zero.
    The lower end is therefore built on a discounted distance, which on average is never too high.
    """
    weighted = [(1 / len(groups) / len(group), shares) for group in groups for shares in group]
    measured = [(weight, shares) for weight, shares in weighted if shares.units > 1]
    # One unit shows nothing of the spread, so there the truth could be anywhere.
    blind = [(weight, shares) for weight, shares in weighted if shares.units < 2]
    known = (
        _measured_distance(measured, [g[0].units for g in groups if g[0].units > 1]) if measured else Estimate(0, 0, 0)
    )
    return Estimate(known.value + _total(blind), known.low, known.high + _ceiling(blind))


def _measured_distance(weighted: _Weighted, units: Sequence[int]) -> Estimate:
    discount = noise = 0.0
    overshoot, undershoot = np.zeros(2 * RESAMPLES), np.zeros(2 * RESAMPLES)
    for weight, shares in weighted:
        gaps, spreads = shares.values - 1 / len(shares.values), shares.errors.std(axis=0)
        generous = spreads * _widening(shares.units - 1)
        redrawn = _discounted(gaps + shares.errors, generous)
        overshoot += weight * (redrawn - redrawn.mean())
        undershoot -= weight * shares.errors @ np.where(gaps < 0, -1.0, 1.0) / 2
        discount += weight * (distance(shares.values) - float(_discounted(gaps, generous)))
        noise += weight * spreads.sum() / 2
    value, freedom = _total(weighted), len(units) * harmonic_mean([number - 1 for number in units])
    below = discount + float(_reach(overshoot, freedom))
    above = max(_without_noise(value + float(_reach(undershoot, freedom)), noise) - value, 0)
    return _interval(value, below, above, _ceiling(weighted), freedom + len(units))


def _total(weighted: _Weighted) -> float:
    return sum(weight * min(distance(shares.values), 1 - 1 / len(shares.values)) for weight, shares in weighted)


def _ceiling(weighted: _Weighted) -> float:
    return sum(weight * (1 - 1 / len(shares.values)) for weight, shares in weighted)


def _reach(errors: Floats, freedom: float) -> Floats:
    return np.asarray(np.quantile(errors, 1 - _TAIL, axis=0) * _widening(freedom))


def _widening(freedom: float) -> float:
    """From normal to Student's t, for a spread that is itself an estimate."""
    return float(special.stdtrit(freedom, _TAIL) / special.ndtri(_TAIL))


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


def _interval(value: float, below: float, above: float, ceiling: float, units: float) -> Estimate:
    # Units that all agree give no spread, yet a kind of unit this rare could have been missed altogether.
    # A distance falls as fast as the leading share does, and that share is the distance plus an even one.
    unseen = 1 - _TAIL ** (1 / units)
    low = value - max(below, unseen * (value + 1 - ceiling))
    high = value + max(above, unseen * (ceiling - value))
    return Estimate(value, max(float(low), 0.0), max(min(float(high), ceiling), value))
