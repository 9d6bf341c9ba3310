"""The least and the greatest true distance that could have given the measured one.

Noise adds most to a gap that is truly zero. So a true distance measures highest when it lies in few gaps, and lowest
when it is spread over them all. Each end supposes the shape that is hardest to rule out.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy import optimize, special

from toolbench.core.stats.estimates import Floats
from toolbench.core.stats.levels import Level
from toolbench.core.stats.noise import Moments, NoisyGaps, student_factor

_PLAIN = 2.0  # standard errors; a true gap is taken to be no further than this below the measured one
_LUCKY = float(special.ndtri(0.25))  # the normal score of the luckiest measurement that is taken at its word
_TOLERANCE = 1e-8


def least(gaps: NoisyGaps, level: Level) -> float:
    # Near an even split the measured distance is quadratic in the errors, so it forgets its past twice as fast.
    score = level.score(age=(level.growth or 1) ** 2)

    def highest_measured(true: Floats) -> float:
        spreads = gaps.spreads_at(true)
        if_no_sign_turned = score * student_factor(score, gaps.freedom) * gaps.signed_spread(spreads)
        folded = gaps.moments(true, spreads).quantile(score, gaps.freedom)
        return max(folded, float(gaps.weights @ true) + if_no_sign_turned)

    return _concentrated(gaps, highest_measured)


def least_centre(gaps: NoisyGaps) -> float:
    """The measured distance, less the most that noise adds to it on average."""
    return _concentrated(gaps, lambda true: gaps.moments(true, gaps.spreads_at(true)).mean)


def greatest(gaps: NoisyGaps, level: Level, alone: bool = False) -> float:
    """`alone` says that the other end of the interval is `least`, whose unused chance to miss this end may take."""
    even = if_even(gaps)

    def lowest_measured(true: Floats) -> float:
        moments = gaps.moments(true, gaps.spreads)
        if level.growth:
            score = _watched_score(level, moments, even)
        elif alone:
            score = _score_with_unused_tail(level, moments, float(gaps.weights @ true))
        else:
            score = level.score()
        return moments.quantile(-score, gaps.freedom)

    # Else a lucky run, or one whose noise is overrated, would rule out distances that it is too small to see.
    measured = max(gaps.measured, even.mean + _LUCKY * even.spread)
    return _spread_out(gaps, lowest_measured, measured)


def greatest_centre(gaps: NoisyGaps) -> float:
    """The measured distance, less the least that noise adds to it on average."""
    return _spread_out(gaps, lambda true: gaps.moments(true, gaps.spreads).mean, gaps.measured)


def likely_scale(gaps: NoisyGaps) -> float:
    """The factor by which the measured gaps must shrink, for noise to bring their distance back on average."""
    return _root(lambda scale: gaps.moments(scale * gaps.sizes, gaps.spreads).mean - gaps.measured, 1.0)


def if_even(gaps: NoisyGaps) -> Moments:
    return gaps.moments(np.zeros_like(gaps.sizes), gaps.spreads)


def _score_with_unused_tail(level: Level, moments: Moments, true: float) -> float:
    """Where the gaps are spread out and small, the lower end takes off about half as much again as noise adds."""
    slack = (moments.mean - true) / 2 / moments.spread
    used_below = special.ndtr(-level.score() - slack)
    return -float(special.ndtri(2 * level.tail - used_below))


def _watched_score(level: Level, moments: Moments, even: Moments) -> float:
    """A distance cannot be ruled out until it stands clear of an even split, so its age is counted from there."""
    clearance = (moments.mean - even.mean) / moments.spread
    least_clearance = level.score() + _LUCKY
    return level.score(age=(clearance / least_clearance) ** 2)


def _concentrated(gaps: NoisyGaps, measure: Callable[[Floats], float]) -> float:
    """The true distance at which `measure` gives the measured one, if it fills the plainest gaps first."""
    order = np.argsort(-gaps.sizes / gaps.spreads, kind="stable")
    parts = (gaps.weights * gaps.sizes)[order]
    starts = np.empty_like(parts)
    starts[order] = np.cumsum(parts) - parts
    measured = gaps.measured

    @cache
    def excess(total: float) -> float:
        true = np.clip((total - starts) / gaps.weights, 0, gaps.sizes)
        return measure(true) - measured

    return _root(excess, measured)


def _spread_out(gaps: NoisyGaps, measure: Callable[[Floats], float], measured: float) -> float:
    """The true distance at which `measure` gives `measured`, if it is spread over the gaps as their noise is."""
    floors = gaps.sizes - _PLAIN * gaps.spreads

    def true_at(ratio: float) -> Floats:
        return np.maximum(ratio * gaps.evenest, floors)

    @cache
    def excess(ratio: float) -> float:
        return measure(true_at(ratio)) - measured

    enough = 2.0
    while excess(enough) < 0:
        enough *= 4
    return float(gaps.weights @ true_at(_root(excess, enough)))


def _root(excess: Callable[[float], float], most: float) -> float:
    """Where a rising function passes zero, from 0 to `most`."""
    if excess(0) >= 0:
        return 0.0
    if excess(most) <= 0:
        return most
    return float(optimize.brentq(excess, 0, most, xtol=_TOLERANCE))
