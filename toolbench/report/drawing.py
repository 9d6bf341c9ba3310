"""Drawing each kind of plot on a matplotlib figure. The classes in `plots` say what the arguments mean."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from toolbench.core.stats import Estimate
from toolbench.core.types import Json
from toolbench.report.facet import Facet
from toolbench.report.layout import (
    LABEL_CHARACTERS,
    WIDTH,
    colours_of,
    lay_out,
    series_of,
    shared_limits,
    values_and_whiskers,
)
from toolbench.report.style import DASHED, drawable

_MOST_COLUMNS = 3
_BAR_ROOM = 0.8  # the share of a place that its bars fill
_SIGNED_SCALE: Json = {"cmap": "RdBu", "vmin": -1, "vmax": 1}
_UNSIGNED_SCALE: Json = {"cmap": "Blues", "vmin": 0, "vmax": 1, "aspect": "auto"}


def draw_bars(figure: Figure, facets: Sequence[Facet], axis: str) -> None:
    colours = colours_of(facets)
    inches_a_place = max(0.2, 0.06 * len(colours) + 0.07)
    most_places = max(len(facet.places) for facet in facets)
    height = most_places * inches_a_place + 0.6

    for axes, facet in lay_out(figure, facets, _bar_columns(facets), height):
        for series in series_of(facet, colours):
            places = np.arange(len(series.values)) + _BAR_ROOM * series.offset
            thickness = _BAR_ROOM / len(colours)
            axes.barh(places, series.values, thickness, xerr=series.whiskers, color=series.colour, error_kw={"lw": 0.6})
        if facet.reference is not None:
            axes.axvline(facet.reference, **DASHED)

        labels = [drawable(str(place), LABEL_CHARACTERS) for place in facet.places]
        top_down = (len(labels) - 0.5, -0.5)
        axes.set_yticks(range(len(labels)), labels)
        axes.set(xlim=shared_limits(facets), ylim=top_down, xlabel=axis)


def _bar_columns(facets: Sequence[Facet]) -> int:
    longest_label = max(len(str(place)) for facet in facets for place in facet.places)
    if longest_label > 24 or len(facets) == 4:
        return min(len(facets), 2)
    return min(len(facets), _MOST_COLUMNS)


def draw_lines(figure: Figure, facets: Sequence[Facet], axis: str, value_axis: str, logarithmic: bool) -> None:
    colours = colours_of(facets)
    columns = min(len(facets), _MOST_COLUMNS)

    for axes, facet in lay_out(figure, facets, columns, height=2.6):
        are_names = isinstance(facet.places[0], str)
        places = np.arange(len(facet.places)) if are_names else np.array(facet.places)
        marks = "o" if are_names else "o-"
        for series in series_of(facet, colours):
            shifted = places + 0.4 * series.offset if are_names else places
            known = np.isfinite(series.values)
            whiskers = series.whiskers[:, known]
            axes.errorbar(shifted[known], series.values[known], whiskers, fmt=marks, color=series.colour, ms=4, lw=1)

        scale = "log" if logarithmic else "linear"
        axes.set(xscale=scale, ylim=shared_limits(facets), xlabel=axis, ylabel=value_axis)
        if facet.reference is not None:
            axes.axhline(facet.reference, **DASHED)

        axes.set_xticks(places, [_tick_label(place) for place in facet.places])
        axes.minorticks_off()
        axes.margins(x=0.25 if are_names else 0.06)


def _tick_label(place: str | float) -> str:
    return drawable(place, 16) if isinstance(place, str) else f"{place:g}"


def draw_points(figure: Figure, facets: Sequence[Facet], axis: str, value_axis: str, diagonal: bool) -> None:
    colours = colours_of(facets)
    columns = min(len(facets), _MOST_COLUMNS)

    for axes, facet in lay_out(figure, facets, columns, height=2.4):
        for series in series_of(facet, colours):
            axes.scatter(facet.places, series.values, s=9, color=series.colour, alpha=0.7, linewidths=0)
        if diagonal:
            axes.axline((0, 0), slope=1, **DASHED)
        axes.set(xlabel=axis, ylabel=value_axis)


def draw_trade_off(
    figure: Figure,
    points: Mapping[str, tuple[Estimate, Estimate]],
    frontier: Sequence[str],
    axis: str,
    value_axis: str,
    logarithmic: bool,
) -> None:
    facet = Facet("", [], dict.fromkeys(points, ()))  # for the colours and the legend alone
    colours = colours_of([facet])
    [(axes, _)] = lay_out(figure, [facet], columns=1, height=3.6)

    costs = {name: cost.value for name, (cost, _) in points.items()}
    qualities = {name: quality.value for name, (_, quality) in points.items()}
    frontier_costs = [costs[name] for name in frontier]
    frontier_qualities = [qualities[name] for name in frontier]
    axes.plot(frontier_costs, frontier_qualities, drawstyle="steps-post", **DASHED)

    for name, (cost, quality) in points.items():
        x, across = values_and_whiskers([cost])
        y, up = values_and_whiskers([quality])
        axes.errorbar(x, y, up, across, fmt="o", color=colours[name], ms=6, lw=0.8)
        axes.annotate(drawable(name, 30), (cost.value, quality.value), (5, 5), textcoords="offset points")

    axes.set(xlabel=axis, ylabel=value_axis, ylim=(-0.03, 1.08))
    if logarithmic:
        _set_log_scale(axes, list(costs.values()))
    else:
        axes.set_xlim(left=0)


def _set_log_scale(axes: Axes, amounts: Sequence[float]) -> None:
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}")  # its usual labels are formulas, which our style leaves unparsed
    axes.minorticks_off()
    axes.set_xlim(min(amounts) / 2, max(amounts) * 2.5)


def draw_grid(
    figure: Figure,
    rows: Sequence[str],
    columns: Sequence[str],
    values: Sequence[Sequence[float | None]],
    texts: Sequence[Sequence[str]],
    signed: bool,
) -> None:
    inches_a_row = min(0.4, 8 / len(columns))
    figure.set_size_inches(WIDTH, inches_a_row * len(rows) + 2)
    figure.set_layout_engine("compressed")
    axes = figure.subplots()

    matrix = np.array(values, dtype=float)
    scale = _SIGNED_SCALE if signed else _UNSIGNED_SCALE
    figure.colorbar(axes.imshow(matrix, **scale), shrink=0.8)

    column_labels = [drawable(label, LABEL_CHARACTERS) for label in columns]
    row_labels = [drawable(label, LABEL_CHARACTERS) for label in rows]
    angle = 30 if len(columns) < 16 else 60
    axes.set_xticks(range(len(columns)), column_labels, rotation=angle, ha="right")
    axes.set_yticks(range(len(rows)), row_labels)

    for (row, column), value in np.ndenumerate(matrix):
        text = texts[row][column] if texts else _cell_text(value)
        colour = "white" if abs(value) > 0.6 else "black"
        if text:
            axes.text(column, row, text, ha="center", va="center", color=colour)


def _cell_text(value: float) -> str:
    return "–" if np.isnan(value) else f"{value:z.2f}"
