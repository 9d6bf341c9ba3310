"""What a report says, apart from how it is shown. Every benchmark fills in one of these."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from toolbench.core.stats import Estimate
from toolbench.report.plots import Plot

# From Okabe and Ito's palette, which holds up under every kind of colour blindness. One for each chart in a panel.
COLOURS = ("#0072b2", "#e69f00")


@dataclass(frozen=True)
class Finding:
    label: str
    verdict: str
    headline: str
    detail: str


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    prose: bool = False  # cells are text that may wrap, not figures
    places: Sequence[Sequence[int | None]] = ()  # each cell's place in its column's order, if the page can sort


Cell = tuple[str, Any]  # its text, and the number or text to sort it by, or None


def sortable(columns: Sequence[str], rows: Sequence[Sequence[Cell]]) -> Table:
    keys = ({key for _, key in column if key is not None} for column in zip(*rows, strict=True))
    orders = [{key: place for place, key in enumerate(sorted(each))} for each in keys]
    places = [[order.get(key) for order, (_, key) in zip(orders, row, strict=True)] for row in rows]
    return Table(columns, [[text for text, _ in row] for row in rows], places=places)


@dataclass(frozen=True)
class Chart:
    """Horizontal bars on a scale from 0 to 1."""

    title: str
    labels: Sequence[str]
    bars: Sequence[Estimate]
    reference: float


@dataclass(frozen=True)
class Panel:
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
    in_terminal: bool = False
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
