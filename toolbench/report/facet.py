"""The part that bar, line and scatter plots are made of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from toolbench.core.stats import Estimate


@dataclass(frozen=True)
class Facet:
    """One of a plot's small charts. Each series has an estimate, or none, for each of `places`."""

    title: str
    places: Sequence[str] | Sequence[float]
    series: Mapping[str, Sequence[Estimate | None]]
    reference: float | None = None
