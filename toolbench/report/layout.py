"""Laying facets out on a matplotlib figure: their axes, their shared colours and their shared scale."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, cycle
from math import ceil
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from toolbench.core.stats import Estimate, Floats
from toolbench.report.facet import Facet
from toolbench.report.style import drawable

WIDTH = 10  # inches
LABEL_CHARACTERS = 40

_OKABE_AND_ITO = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#56b4e9", "#cc79a7", "#444444", "#d6c700")
_PAUL_TOL = ("#882255", "#999933", "#332288", "#aaaaaa")
_LEGEND_COLUMNS = 4


class DrawnSeries(NamedTuple):
    values: Floats  # NaN where there is no estimate
    whiskers: Floats  # two rows: the reach below each value, and the reach above
    colour: str
    offset: float  # from −0.5 to 0.5, and the same in every facet


def colours_of(facets: Sequence[Facet]) -> dict[str, str]:
    """By the label of the series."""
    labels = dict.fromkeys(label for facet in facets for label in facet.series)
    return dict(zip(labels, cycle(_OKABE_AND_ITO + _PAUL_TOL)))


def lay_out(figure: Figure, facets: Sequence[Facet], columns: int, height: float) -> Iterator[tuple[Axes, Facet]]:
    """Size the figure, add its legend, and give each facet its axes. `height` is that of one row, in inches."""
    colours = colours_of(facets)
    rows = ceil(len(facets) / columns)
    legend_rows = ceil(len(colours) / _LEGEND_COLUMNS)
    figure.set_size_inches(WIDTH, rows * height + 0.4 + 0.2 * legend_rows)

    has_named_series = any(label for label in colours)
    if has_named_series:
        _add_legend(figure, colours)

    for number, facet in enumerate(facets, 1):
        title_lines = [drawable(line, LABEL_CHARACTERS) for line in facet.title.split("\n", 1)]
        axes = figure.add_subplot(rows, columns, number, title="\n".join(title_lines))
        axes.spines[["top", "right"]].set_visible(False)
        yield axes, facet


def series_of(facet: Facet, colours: Mapping[str, str]) -> Iterator[DrawnSeries]:
    for number, (label, colour) in enumerate(colours.items()):
        if label in facet.series:
            values, whiskers = values_and_whiskers(facet.series[label])
            offset = (number + 0.5) / len(colours) - 0.5
            yield DrawnSeries(values, whiskers, colour, offset)


def values_and_whiskers(estimates: Sequence[Estimate | None]) -> tuple[Floats, Floats]:
    unknown = (np.nan, np.nan, np.nan)
    rows = [(each.value, each.low, each.high) if each else unknown for each in estimates]
    values, low, high = np.array(rows).T
    whiskers = np.maximum([values - low, high - values], 0)
    return values, whiskers


def shared_limits(facets: Sequence[Facet]) -> tuple[float, float]:
    """Room for every whisker, and never without zero."""
    lowest = 0.0
    highest = 0.1
    for facet in facets:
        for estimate in chain(*facet.series.values()):
            if estimate:
                lowest = min(lowest, estimate.low)
                highest = max(highest, estimate.high)
    return 1.06 * lowest, 1.06 * highest


def _add_legend(figure: Figure, colours: Mapping[str, str]) -> None:
    patches = [Patch(color=colour) for colour in colours.values()]
    labels = [drawable(label, LABEL_CHARACTERS) for label in colours]
    columns = min(len(colours), _LEGEND_COLUMNS)
    figure.legend(patches, labels, loc="outside lower center", ncols=columns, frameon=False)
