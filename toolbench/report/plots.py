"""Plots as data. A page embeds them, a report folder saves them, and a notebook shows them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from toolbench.core.stats import Estimate, EstimateJson


@dataclass(frozen=True)
class Facet:
    """One of a plot's small charts. Each series has an estimate, or none, for each of `places`."""

    title: str
    places: Sequence[str] | Sequence[float]
    series: Mapping[str, Sequence[Estimate | None]]
    reference: float | None = None


def estimate(record: EstimateJson | None, unit: float = 1) -> Estimate | None:
    if not record:
        return None
    return Estimate(record["value"] / unit, record["low"] / unit, record["high"] / unit)


def exactly(values: Iterable[float | None]) -> list[Estimate | None]:
    """Values that are drawn without whiskers."""
    return [None if value is None else Estimate(value, value, value) for value in values]


@dataclass(frozen=True, repr=False)
class Plot:
    name: str  # the stem of its files: lower-case letters, - and _
    title: str

    def image(self, suffix: str) -> bytes:
        from toolbench.report.drawing import render  # matplotlib is slow to import

        return render(self, suffix)

    @cached_property
    def png(self) -> bytes:
        return self.image("png")

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return self.png, {"width": 900}

    def __repr__(self) -> str:
        return self.title


@dataclass(frozen=True, repr=False)
class Bars(Plot):
    facets: Sequence[Facet]
    axis: str


@dataclass(frozen=True, repr=False)
class Lines(Plot):
    """Places that are numbers are joined by a line."""

    facets: Sequence[Facet]
    axis: str
    logarithmic: bool = False
    value_axis: str = ""


@dataclass(frozen=True, repr=False)
class Points(Plot):
    """Scatter plots, in which the places are the x values."""

    facets: Sequence[Facet]
    axis: str
    value_axis: str
    diagonal: bool = False


@dataclass(frozen=True, repr=False)
class TradeOff(Plot):
    """Each entrant's cost and its quality from 0 to 1. The frontier joins those that nothing cheaper matches."""

    points: Mapping[str, tuple[Estimate, Estimate]]
    axis: str
    value_axis: str
    logarithmic: bool = False

    def frontier(self) -> list[str]:
        return frontier({name: (cost.value, quality.value) for name, (cost, quality) in self.points.items()})


def frontier(points: Mapping[str, tuple[float, float]]) -> list[str]:
    """Going up in cost, each entrant whose quality beats the best so far."""
    kept: list[str] = []
    for name in sorted(points, key=lambda name: (points[name][0], -points[name][1])):
        if not kept or points[name][1] > points[kept[-1]][1]:
            kept.append(name)
    return kept


@dataclass(frozen=True, repr=False)
class Grid(Plot):
    """A table of values from −1 or 0 to 1. Its columns have the rows' labels, unless they have their own."""

    labels: Sequence[str]
    values: Sequence[Sequence[float | None]]
    columns: Sequence[str] = ()
    signed: bool = True
    texts: Sequence[Sequence[str]] = ()  # written in the cells in place of the values
