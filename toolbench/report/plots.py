"""Plots as data. A page embeds them, a report folder saves them, and a notebook shows them.

matplotlib is slow to import, so the modules that need it are imported only when a plot is drawn.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from toolbench.core.stats import Estimate, EstimateJson
from toolbench.report.facet import Facet as Facet

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def estimate(record: EstimateJson | None, unit: float = 1) -> Estimate | None:
    if not record:
        return None
    return Estimate(record["value"] / unit, record["low"] / unit, record["high"] / unit)


def exactly(values: Iterable[float | None]) -> list[Estimate | None]:
    """Values that are drawn without whiskers."""
    return [None if value is None else Estimate(value, value, value) for value in values]


@dataclass(frozen=True, repr=False)
class Plot(ABC):
    name: str  # the stem of its files: lower-case letters, - and _
    title: str

    @abstractmethod
    def draw(self, figure: "Figure") -> None:
        """Fill a figure that has only its title."""

    def image(self, suffix: str) -> bytes:
        from toolbench.report.style import encode, styled, titled_figure

        with styled():
            figure = titled_figure(self.title)
            self.draw(figure)
            return encode(figure, suffix)

    @cached_property
    def png(self) -> bytes:
        return self.image("png")

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return self.png, {"width": 900}

    def __repr__(self) -> str:
        return self.title


def present(*plots: Plot | None) -> list[Plot]:
    """Less those that had nothing to show."""
    return [plot for plot in plots if plot]


@dataclass(frozen=True, repr=False)
class Bars(Plot):
    facets: Sequence[Facet]
    axis: str

    def draw(self, figure: "Figure") -> None:
        from toolbench.report.drawing import draw_bars

        draw_bars(figure, self.facets, self.axis)


@dataclass(frozen=True, repr=False)
class Lines(Plot):
    """Places that are numbers are joined by a line."""

    facets: Sequence[Facet]
    axis: str
    logarithmic: bool = False
    value_axis: str = ""

    def draw(self, figure: "Figure") -> None:
        from toolbench.report.drawing import draw_lines

        draw_lines(figure, self.facets, self.axis, self.value_axis, self.logarithmic)


@dataclass(frozen=True, repr=False)
class Points(Plot):
    """Scatter plots, in which the places are the x values."""

    facets: Sequence[Facet]
    axis: str
    value_axis: str
    diagonal: bool = False

    def draw(self, figure: "Figure") -> None:
        from toolbench.report.drawing import draw_points

        draw_points(figure, self.facets, self.axis, self.value_axis, self.diagonal)


@dataclass(frozen=True, repr=False)
class TradeOff(Plot):
    """Each entrant's cost and its quality from 0 to 1. The frontier joins those that nothing cheaper matches."""

    points: Mapping[str, tuple[Estimate, Estimate]]
    axis: str
    value_axis: str
    logarithmic: bool = False

    def frontier(self) -> list[str]:
        values = {name: (cost.value, quality.value) for name, (cost, quality) in self.points.items()}
        return frontier(values)

    def draw(self, figure: "Figure") -> None:
        from toolbench.report.drawing import draw_trade_off

        draw_trade_off(figure, self.points, self.frontier(), self.axis, self.value_axis, self.logarithmic)


def frontier(points: Mapping[str, tuple[float, float]]) -> list[str]:
    """Going up in cost, each entrant whose quality beats the best so far."""
    costs = {name: cost for name, (cost, _) in points.items()}
    qualities = {name: quality for name, (_, quality) in points.items()}
    cheapest_first = sorted(points, key=lambda name: (costs[name], -qualities[name]))

    kept: list[str] = []
    for name in cheapest_first:
        if not kept or qualities[name] > qualities[kept[-1]]:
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

    def draw(self, figure: "Figure") -> None:
        from toolbench.report.drawing import draw_grid

        columns = self.columns or self.labels
        draw_grid(figure, self.labels, columns, self.values, self.texts, self.signed)
