"""What a report says, apart from how it is shown. Every benchmark fills in one of these."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from toolbench.core.stats import Estimate
from toolbench.report.plots import Plot

# From Okabe and Ito's palette, which holds up under every kind of colour blindness. One for each chart in a panel.
COLOURS = ("#0072b2", "#e69f00")


@dataclass(frozen=True)
class Finding:
    """A verdict at the top of a report."""

    label: str  # what was judged
    verdict: str  # one word, which is also its class in page.css
    headline: str
    detail: str


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    prose: bool = False  # cells are text that may wrap, not figures
    places: Sequence[Sequence[int | None]] = ()  # each cell's place in its column's order, if the page can sort


class Cell(NamedTuple):
    text: str
    sort_key: float | str | None  # None keeps the cell at the end, whichever way its column is sorted


def sortable(columns: Sequence[str], rows: Sequence[Sequence[Cell]]) -> Table:
    """A table that the page can sort by any column."""
    orders = [_places_of_keys(column) for column in zip(*rows, strict=True)]
    texts = []
    places = []
    for row in rows:
        texts.append([cell.text for cell in row])
        places.append([order.get(cell.sort_key) for order, cell in zip(orders, row, strict=True)])
    return Table(columns, texts, places=places)


def _places_of_keys(column: Sequence[Cell]) -> dict[object, int]:
    keys = {cell.sort_key for cell in column if cell.sort_key is not None}
    return {key: place for place, key in enumerate(sorted(keys))}


@dataclass(frozen=True)
class Chart:
    """Horizontal bars on a scale from 0 to 1."""

    title: str
    labels: Sequence[str]
    bars: Sequence[Estimate]
    reference: float  # where a dashed line stands


@dataclass(frozen=True)
class Panel:
    """Charts side by side."""

    title: str
    caption: str
    charts: Sequence[Chart]


@dataclass(frozen=True)
class Branch:
    """A line of a tree that is drawn by indenting."""

    level: int
    text: str
    tone: str = ""  # gain, loss or quiet
    starts: bool = False  # the first line of a branch


@dataclass(frozen=True)
class Fold:
    """Detail that the page shows on a click."""

    title: str
    lines: Sequence[Branch]
    inner: Sequence["Fold"] = ()


@dataclass(frozen=True)
class Section:
    title: str
    paragraphs: Sequence[str] = ()
    tables: Sequence[Table] = ()
    panels: Sequence[Panel] = ()
    plots: Sequence[Plot] = ()
    figure: str = ""  # the stem of the files that the panels are saved as
    in_terminal: bool = False  # its paragraphs and tables are printed too
    folds: Sequence[Fold] = ()


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    findings: Sequence[Finding]
    warnings: Sequence[str]
    notes: Sequence[str]
    sections: Sequence[Section]
    commands: Sequence[tuple[str, str]] = ()  # what to do next: a sentence, and a line to copy
