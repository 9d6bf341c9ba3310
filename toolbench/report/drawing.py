"""Drawing plots with matplotlib."""

from collections.abc import Iterator, Sequence
from math import ceil

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator

from toolbench.core.stats import Estimate, Floats
from toolbench.core.types import Json
from toolbench.report.plots import Bars, Facet, Grid, Lines, Plot, Points, TradeOff
from toolbench.report.style import drawable, encode, styled

# Okabe and Ito's palette, then four of Paul Tol's.
_COLOURS = "0072b2 e69f00 009e73 d55e00 56b4e9 cc79a7 444444 d6c700 882255 999933 332288 aaaaaa"
_DASHED: Json = {"color": "0.3", "linestyle": "--", "linewidth": 0.8}
_WIDTH = 10  # inches


def render(plot: Plot, suffix: str) -> bytes:
    with styled():
        figure = Figure(layout="constrained")
        figure.suptitle(drawable(plot.title, 140), weight="bold", size=9)
        match plot:
            case Bars():
                _bars(figure, plot)
            case Lines():
                _lines(figure, plot)
            case Points():
                _points(figure, plot)
            case TradeOff():
                _trade_off(figure, plot)
            case Grid():
                _grid(figure, plot)
        return encode(figure, suffix)


def _bars(figure: Figure, plot: Bars) -> None:
    colours = _colours(plot.facets)
    longest = max(len(str(place)) for facet in plot.facets for place in facet.places)
    columns = min(len(plot.facets), 2 if longest > 24 or len(plot.facets) == 4 else 3)
    height = max(len(facet.places) for facet in plot.facets) * max(0.2, 0.06 * len(colours) + 0.07) + 0.6
    for axes, facet in _facets(figure, plot.facets, columns, height):
        for label, offset, estimates in _series(facet, colours):
            values, whiskers = _arrays(estimates)
            places, thickness = np.arange(len(values)) + 0.8 * offset, 0.8 / len(colours)
            axes.barh(places, values, thickness, xerr=whiskers, color=colours[label], error_kw={"lw": 0.6})
        if facet.reference is not None:
            axes.axvline(facet.reference, **_DASHED)
        axes.set_yticks(range(len(facet.places)), [drawable(str(place), 40) for place in facet.places])
        axes.set(xlim=_limits(plot.facets), ylim=(len(facet.places) - 0.5, -0.5), xlabel=plot.axis)


def _lines(figure: Figure, plot: Lines) -> None:
    colours = _colours(plot.facets)
    for axes, facet in _facets(figure, plot.facets, min(len(plot.facets), 3), 2.6):
        named = isinstance(facet.places[0], str)
        places = np.arange(len(facet.places)) if named else np.array(facet.places)
        for label, offset, estimates in _series(facet, colours):
            values, whiskers = _arrays(estimates)
            known, shifted = np.isfinite(values), places + 0.4 * offset * named
            style = "o" if named else "o-"
            axes.errorbar(
                shifted[known], values[known], whiskers[:, known], fmt=style, color=colours[label], ms=4, lw=1
            )
        axes.set(xscale="log" if plot.logarithmic else "linear", ylim=_limits(plot.facets), xlabel=plot.axis)
        axes.set_ylabel(plot.value_axis)
        if facet.reference is not None:
            axes.axhline(facet.reference, **_DASHED)
        axes.set_xticks(places, [drawable(p, 16) if isinstance(p, str) else f"{p:g}" for p in facet.places])
        axes.minorticks_off()
        axes.margins(x=0.25 if named else 0.06)


def _points(figure: Figure, plot: Points) -> None:
    colours = _colours(plot.facets)
    for axes, facet in _facets(figure, plot.facets, min(len(plot.facets), 3), 2.4):
        for label, _, estimates in _series(facet, colours):
            axes.scatter(facet.places, _arrays(estimates)[0], s=9, color=colours[label], alpha=0.7, linewidths=0)
        if plot.diagonal:
            axes.axline((0, 0), slope=1, **_DASHED)
        axes.set(xlabel=plot.axis, ylabel=plot.value_axis)


def _trade_off(figure: Figure, plot: TradeOff) -> None:
    facet = Facet("", [], dict.fromkeys(plot.points, ()))
    [(axes, _)], colours = _facets(figure, [facet], 1, 3.6), _colours([facet])
    costs, qualities = zip(*(plot.points[name] for name in plot.frontier()), strict=True)
    axes.plot(_arrays(costs)[0], _arrays(qualities)[0], drawstyle="steps-post", **_DASHED)
    for name, (cost, quality) in plot.points.items():
        (x, across), (y, up) = _arrays([cost]), _arrays([quality])
        axes.errorbar(x, y, up, across, fmt="o", color=colours[name], ms=6, lw=0.8)
        axes.annotate(drawable(name, 30), (cost.value, quality.value), (5, 5), textcoords="offset points")
    axes.set(xscale="log" if plot.logarithmic else "linear", xlabel=plot.axis, ylabel=plot.value_axis)
    axes.set_ylim(-0.03, 1.08)
    if plot.logarithmic:  # its usual labels are formulas, which our style leaves unparsed
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
        amounts = [cost.value for cost, _ in plot.points.values()]
        axes.set_xlim(min(amounts) / 2, max(amounts) * 2.5)
    else:
        axes.set_xlim(left=0)


def _grid(figure: Figure, plot: Grid) -> None:
    columns = plot.columns or plot.labels
    figure.set_size_inches(_WIDTH, min(0.4, 8 / len(columns)) * len(plot.labels) + 2)
    figure.set_layout_engine("compressed")
    axes, values = figure.subplots(), np.array(plot.values, dtype=float)
    scale: Json = {"cmap": "RdBu", "vmin": -1} if plot.signed else {"cmap": "Blues", "vmin": 0, "aspect": "auto"}
    figure.colorbar(axes.imshow(values, vmax=1, **scale), shrink=0.8)
    angle = 30 if len(columns) < 16 else 60
    axes.set_xticks(range(len(columns)), [drawable(label, 40) for label in columns], rotation=angle, ha="right")
    axes.set_yticks(range(len(plot.labels)), [drawable(label, 40) for label in plot.labels])
    for (row, column), value in np.ndenumerate(values):
        if text := plot.texts[row][column] if plot.texts else "–" if np.isnan(value) else f"{value:z.2f}":
            axes.text(column, row, text, ha="center", va="center", color="white" if abs(value) > 0.6 else "black")


def _facets(figure: Figure, facets: Sequence[Facet], columns: int, height: float) -> Iterator[tuple[Axes, Facet]]:
    rows, colours = ceil(len(facets) / columns), _colours(facets)
    figure.set_size_inches(_WIDTH, rows * height + 0.4 + 0.2 * ceil(len(colours) / 4))
    if any(colours):
        patches = [Patch(color=colour) for colour in colours.values()]
        labels = [drawable(label, 40) for label in colours]
        figure.legend(patches, labels, loc="outside lower center", ncols=min(len(colours), 4), frameon=False)
    for number, facet in enumerate(facets, 1):
        axes = figure.add_subplot(
            rows, columns, number, title="\n".join(drawable(line, 40) for line in facet.title.split("\n", 1))
        )
        axes.spines[["top", "right"]].set_visible(False)
        yield axes, facet


def _colours(facets: Sequence[Facet]) -> dict[str, str]:
    labels, palette = dict.fromkeys(label for facet in facets for label in facet.series), _COLOURS.split()
    return {label: f"#{palette[number % len(palette)]}" for number, label in enumerate(labels)}


def _series(facet: Facet, colours: dict[str, str]) -> Iterator[tuple[str, float, Sequence[Estimate | None]]]:
    """Each with its offset from −0.5 to 0.5, which is the same in every facet."""
    for number, label in enumerate(colours):
        if label in facet.series:
            yield label, (number + 0.5) / len(colours) - 0.5, facet.series[label]


def _arrays(estimates: Sequence[Estimate | None]) -> tuple[Floats, Floats]:
    values, low, high = np.array([(e.value, e.low, e.high) if e else (np.nan,) * 3 for e in estimates]).T
    return values, np.maximum([values - low, high - values], 0)


def _limits(facets: Sequence[Facet]) -> tuple[float, float]:
    """The same for every facet, and never without zero."""
    shown = [estimate for facet in facets for series in facet.series.values() for estimate in series if estimate]
    return 1.06 * min([0, *(e.low for e in shown)]), 1.06 * max([0.1, *(e.high for e in shown)])
