"""What a mean distance from even would measure, if the true gaps had given sizes and normal errors were added."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from toolbench.core.stats.estimates import Floats, freedom_of, widening
from toolbench.core.stats.shares import Groups, Shares

_NO_SPREAD = 1e-12  # stands for none, so that it can divide
_FAR = 10.0  # standard errors; noise never turns the sign of so large a gap

WeightedShares = Sequence[tuple[float, Shares]]


class Moments(NamedTuple):
    mean: float
    spread: float
    skew: float

    def quantile(self, score: float, freedom: float) -> float:
        """At this normal score (Cornish and Fisher), widened because the spread is itself an estimate."""
        skewed = score + self.skew * (score**2 - 1) / 6
        return self.mean + skewed * student_factor(score, freedom) * self.spread


def student_factor(score: float, freedom: float) -> float:
    return widening(freedom, float(special.ndtr(-abs(score))))


class _Links(NamedTuple):
    """The correlation of every two gaps of one group. Those of different groups have none."""

    first: NDArray[np.integer]
    second: NDArray[np.integer]
    correlation: Floats

    def variance(self, spreads: Floats, power: int = 1) -> float:
        """Of a sum whose terms have these spreads, and the correlations raised to `power`."""
        return max(float(self.correlation**power @ (spreads[self.first] * spreads[self.second])), 0.0)


@dataclass(frozen=True)
class NoisyGaps:
    """Every share of every split, in one row. The mean distance is `weights @ sizes`."""

    sizes: Floats  # of the measured gaps from even
    signs: Floats
    weights: Floats
    spreads: Floats  # standard errors
    evens: Floats  # 1/K
    dispersions: Floats  # in each one's split, the variance of a share p over p(1 − p)
    evenest: Floats  # the sizes that true gaps have when they are spread out, in proportion
    links: _Links
    freedom: float

    @classmethod
    def of(cls, groups: Sequence[WeightedShares]) -> Self:
        """Every split has two units or more."""
        splits = [shares for group in groups for _, shares in group]
        counts = [len(shares.values) for shares in splits]
        gaps = np.concatenate([shares.gaps for shares in splits])
        spreads, links = _spreads_and_links(groups)

        by_split = np.split(spreads, np.cumsum(counts)[:-1])
        dispersions = [_dispersion(shares, own) for shares, own in zip(splits, by_split, strict=True)]
        return cls(
            sizes=np.abs(gaps),
            signs=np.concatenate([shares.signs for shares in splits]),
            weights=np.repeat([weight / 2 for group in groups for weight, _ in group], counts),
            spreads=spreads,
            evens=np.repeat(1 / np.array(counts), counts),
            dispersions=np.repeat(dispersions, counts),
            evenest=np.concatenate([_evenest(own) for own in by_split]),
            links=links,
            freedom=freedom_of([max(shares.units for _, shares in group) for group in groups]),
        )

    @property
    def measured(self) -> float:
        return float(self.weights @ self.sizes)

    def spreads_at(self, true: Floats) -> Floats:
        """As in Wilson's interval, a share varies more if it truly lies nearer a half than it was measured."""
        measured = np.clip(self.evens + self.signs * self.sizes, 0, 1)
        supposed = self.evens + self.signs * true
        growth = np.maximum(supposed * (1 - supposed) - measured * (1 - measured), 0)
        return np.sqrt(self.spreads**2 + self.dispersions * growth)

    def signed_spread(self, spreads: Floats) -> float:
        """That of the measured distance, if no gap could change its sign."""
        return math.sqrt(self.links.variance(self.weights * spreads * self.signs))

    def moments(self, true: Floats, spreads: Floats) -> Moments:
        """Of the measured distance. Each |gap| is a folded normal: a part in line with its error, and a bent rest."""
        folded = Folded.at(true / spreads)
        scales = self.weights * spreads
        bends = np.sqrt(np.maximum(folded.variance - folded.slope**2, 0))
        variance = self.links.variance(scales * self.signs * folded.slope) + self.links.variance(scales * bends, 2)

        # Gaps that move together count as fewer, and so their sum is more skewed.
        if_independent = float(scales**2 @ folded.variance)
        skew = float(scales**3 @ folded.third) * math.sqrt(variance) / if_independent**2
        mean = float(self.weights @ true + scales @ folded.lift)
        return Moments(mean, max(math.sqrt(variance), _NO_SPREAD), min(skew, 1.0))


class Folded(NamedTuple):
    """|r + Z|, for a standard normal Z and r ≥ 0."""

    lift: Floats  # how far its mean lies above r
    slope: Floats  # of that mean in r
    variance: Floats
    third: Floats  # central moment

    @classmethod
    def at(cls, ratios: Floats) -> Self:
        ratios = np.minimum(ratios, _FAR)
        squares = ratios**2
        slope = special.erf(ratios / math.sqrt(2))
        peak = math.sqrt(2 / math.pi) * np.exp(-squares / 2)

        mean = ratios * slope + peak
        cubed = (squares + 3) * ratios * slope + (squares + 2) * peak
        third = cubed - 3 * mean * (squares + 1) + 2 * mean**3
        return cls(mean - ratios, slope, squares + 1 - mean**2, third)


def weighted(groups: Groups) -> list[WeightedShares]:
    """Groups weigh alike, and so do the splits of one group."""
    return [[(1 / len(groups) / len(group), shares) for shares in group] for group in groups]


def _spreads_and_links(groups: Sequence[WeightedShares]) -> tuple[Floats, _Links]:
    spreads = []
    links = []
    start = 0
    for group in groups:
        errors = np.hstack([shares.errors for _, shares in group])
        covariance = errors.T @ errors
        own = np.maximum(np.sqrt(covariance.diagonal()), _NO_SPREAD)
        first, second = np.indices(covariance.shape).reshape(2, -1) + start

        spreads.append(own)
        links.append((first, second, (covariance / np.outer(own, own)).ravel()))
        start += len(own)
    return np.concatenate(spreads), _Links(*map(np.concatenate, zip(*links, strict=True)))


def _dispersion(shares: Shares, spreads: Floats) -> float:
    if shares.is_change:
        return 0.0
    values = np.clip(shares.values, 0, 1)
    dispersion = float(spreads @ spreads) / max(float(values @ (1 - values)), _NO_SPREAD)
    return min(dispersion, 1 / (shares.units - 1))  # that of units which each give all to one share


def _evenest(spreads: Floats) -> Floats:
    """In proportion to their spreads, as nearly as gaps can be that add up to zero. Five cannot all be of one size."""
    signs = np.empty(len(spreads))
    imbalance = 0.0
    for index in np.argsort(-spreads, kind="stable"):
        signs[index] = -1 if imbalance > 0 else 1
        imbalance += signs[index] * spreads[index]
    return np.asarray(spreads * (1 - signs * imbalance / spreads.sum()))
