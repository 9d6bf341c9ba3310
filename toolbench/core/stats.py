"""Intervals for shares and for their distance from an even split. docs/method.md gives the reasoning."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

Floats = NDArray[np.float64]

RESAMPLES = 1000
_TAIL = 0.025
_TIE = 2.5  # standard errors within which a share may really be even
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


def resample(influence: Floats, rng: np.random.Generator) -> Floats:
    """Draws of an estimate's error, given each unit's influence on it (units × estimates).

    Units are drawn with replacement. Each draw is also mirrored, because a small sample's skew points the wrong way,
    and widened to Student's t, because its spread is itself uncertain.
    """
    units = len(influence)
    if units < 2:
        return np.zeros((2 * RESAMPLES, influence.shape[1]))
    even = np.full(units, 1 / units)
    draws = np.concatenate(
        [(rng.multinomial(units, even, size=_BLOCK) - 1) @ influence for _ in range(RESAMPLES // _BLOCK)]
    )
    widening = np.sqrt(units / (units - 1)) * float(special.stdtrit(units - 1, _TAIL) / special.ndtri(_TAIL))
    return np.asarray(np.concatenate([draws, -draws]) * widening)


def share_estimates(shares: Shares) -> list[Estimate]:
    reach = np.quantile(shares.errors, 1 - _TAIL, axis=0)
    return [
        _interval(float(value), spread, spread, 1.0, shares.units) if shares.units > 1 else Estimate(float(value), 0, 1)
        for value, spread in zip(shares.values, reach, strict=True)
    ]


def distance(shares: Floats) -> float:
    """Total variation distance from an even split."""
    return float(np.abs(shares - 1 / len(shares)).sum() / 2)


def mean_distance(groups: Sequence[Sequence[Shares]]) -> Estimate:
    """The mean distance from even over independent groups, each holding splits measured on the same units.

    Noise only ever adds distance to a share that is really even, so a plain bootstrap interval never reaches zero.
    The lower end therefore assumes that every share is as close to even as the data allow.
    """
    value = ceiling = blind_value = blind_ceiling = inverse_units = noise = 0.0
    overshoot, undershoot = np.zeros(2 * RESAMPLES), np.zeros(2 * RESAMPLES)
    for group in groups:
        for shares in group:
            weight, largest = 1 / len(groups) / len(group), 1 - 1 / len(shares.values)
            observed = min(distance(shares.values), largest)
            if shares.units < 2:  # one unit shows nothing of the spread, so the truth could be anywhere
                blind_value += weight * observed
                blind_ceiling += weight * largest
                continue
            gaps = shares.values - 1 / len(shares.values)
            least = np.sign(gaps) * np.maximum(np.abs(gaps) - _TIE * shares.errors.std(axis=0), 0)
            overshoot += weight * (np.abs(least + shares.errors) - np.abs(least)).sum(axis=1) / 2
            undershoot -= weight * shares.errors @ np.where(gaps < 0, -1.0, 1.0) / 2
            noise += weight * shares.errors.std(axis=0).sum() / 2
            value += weight * observed
            ceiling += weight * largest
        inverse_units += 1 / group[0].units if group[0].units > 1 else 0
    measured = sum(group[0].units > 1 for group in groups)
    below, above = (float(np.quantile(draws, 1 - _TAIL)) for draws in (overshoot, undershoot))
    above = max(_without_noise(value + above, noise) - value, 0)
    known = _interval(value, below, above, ceiling, measured**2 / inverse_units if measured else 1)
    return Estimate(known.value + blind_value, known.low, known.high + blind_ceiling)


def chance_distance(draws: int, options: int) -> float:
    """The expected distance from even of `draws` independent fair picks (de Moivre's mean deviation)."""
    p, pivot = 1 / options, draws // options + 1
    log_ways = special.gammaln(draws + 1) - special.gammaln(pivot + 1) - special.gammaln(draws - pivot + 1)
    deviation = 2 * pivot * np.exp(log_ways + pivot * np.log(p) + (draws - pivot + 1) * np.log1p(-p))
    return float(options * deviation / draws / 2)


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
    unseen = 1 - _TAIL ** (1 / units)
    low = value - np.hypot(below, unseen * value)
    high = value + np.hypot(above, unseen * (ceiling - value))
    return Estimate(value, max(float(low), 0.0), max(min(float(high), ceiling), value))
