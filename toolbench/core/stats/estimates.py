"""A figure with its interval, and what every such interval allows for when its units are few."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special
from typing_extensions import TypedDict

Floats = NDArray[np.float64]

TAIL = 0.025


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


def mean_of_sample(values: Sequence[float]) -> Estimate:
    """The mean of two values or more, with Student's interval."""
    mean = float(np.mean(values))
    error = float(np.std(values, ddof=1) / np.sqrt(len(values)))
    reach = -float(special.stdtrit(len(values) - 1, TAIL)) * error
    return Estimate(mean, mean - reach, mean + reach)


def freedom_of(units: Sequence[int]) -> float:
    """Degrees of freedom of a mean over groups of these sizes: their number times their harmonic mean."""
    return len(units) ** 2 / sum(1 / (number - 1) for number in units)


def widening(freedom: float, tail: float = TAIL) -> float:
    """From normal to Student's t, for a spread that is itself an estimate."""
    return float(special.stdtrit(freedom, tail) / special.ndtri(tail))


def unseen_share(units: float, tail: float = TAIL) -> float:
    """Units that all agree give no spread, yet a kind of unit this rare could have been missed altogether."""
    return float(1 - tail ** (1 / units))
