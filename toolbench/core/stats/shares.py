"""Shares with their sampling error, and the interval of a single share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from toolbench.core.seeds import stream
from toolbench.core.stats.estimates import TAIL, Estimate, Floats, unseen_share, widening

RESAMPLES = 1000
_ROUNDING = 1e-12
_BLOCK = 100  # draws made at a time, which bounds memory
_KEPT_UNITS = 200  # draws for up to this many units are kept for the next call


@dataclass(frozen=True)
class Shares:
    """Shares that sum to one, with their sampling error, from `units` independent units."""

    values: Floats
    errors: Floats  # units × shares: each unit's part of the error. Their products add up to the covariance
    units: int
    is_change: bool = False  # an even split plus the difference of two splits
    seed: str = ""  # of the draws. Splits with the same units share it, and independent ones do not

    def draws(self) -> Floats:
        """Of the error: draws × shares.

        Units are drawn with replacement. Each draw is also mirrored, since a small sample's skew points the wrong way.
        """
        units = len(self.errors)
        blocks = _kept_surpluses(self.seed, units) if units <= _KEPT_UNITS else _surpluses(self.seed, units)
        draws = np.concatenate([block @ self.errors for block in blocks])
        return np.concatenate([draws, -draws])

    @property
    def gaps(self) -> Floats:
        """From an even share."""
        return self.values - 1 / len(self.values)

    @property
    def signs(self) -> Floats:
        """Of the gaps. Those of zero fall to either side in turn, since gaps that add up to zero cannot share one."""
        is_zero = np.abs(self.gaps) < _ROUNDING
        return np.where(is_zero, (-1.0) ** is_zero.cumsum(), np.sign(self.gaps))

    @property
    def ceiling(self) -> float:
        """The greatest distance from even that they could have."""
        return 1.0 if self.is_change else 1 - 1 / len(self.values)


Groups = Sequence[Sequence[Shares]]  # independent groups, each holding splits whose errors come from the same units


def unit_errors(influence: Floats) -> Floats:
    """From how far each unit moves an estimate (units × estimates), allowing for the mean that was fitted to them."""
    units = len(influence)
    return influence * np.sqrt(units / (units - 1)) if units > 1 else np.zeros_like(influence)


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

    unseen = unseen_share(shares.units)
    estimates = []
    for value, measured in zip(values, reach(shares.draws(), shares.units - 1).tolist(), strict=True):
        low = value - max(measured, unseen * value)
        high = value + max(measured, unseen * (1 - value))
        estimates.append(Estimate(value, max(low, 0.0), max(min(high, 1.0), value)))
    return estimates


def reach(errors: Floats, freedom: float) -> Floats:
    """How far a 95% interval reaches to each side, given draws of the error."""
    return np.asarray(np.quantile(errors, 1 - TAIL, axis=0) * widening(freedom))


def distance(shares: Floats) -> float:
    """Total variation distance from an even split."""
    gaps = shares - 1 / len(shares)
    return float(np.abs(gaps).sum() / 2)


def mean_shares(repeats: Sequence[Shares]) -> Shares:
    values = np.mean([shares.values for shares in repeats], axis=0)
    errors = np.mean([shares.errors for shares in repeats], axis=0)
    units = max(shares.units for shares in repeats)
    return Shares(values, errors, units, seed=repeats[0].seed)
