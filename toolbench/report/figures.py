"""A report's charts as PNG and PDF files."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from toolbench.report.document import COLOURS, Chart, Document, Panel, Section
from toolbench.report.style import DASHED, drawable, encode, styled

_ROWS_A_PAGE = 75
_ROW_INCHES = 0.17
_PERCENT_TICKS = range(0, 101, 20)
_LABEL_EDGE = -0.02  # labels end just left of the bars


def save_figures(document: Document, folder: Path) -> None:
    for section in document.sections:
        for name, image in [*_plot_files(section), *_panel_files(section, document)]:
            folder.mkdir(exist_ok=True)
            (folder / name).write_bytes(image)


def _plot_files(section: Section) -> Iterator[tuple[str, bytes]]:
    for plot in section.plots:
        yield f"plot-{plot.name}.png", plot.png
        yield f"plot-{plot.name}.pdf", plot.image("pdf")


def _panel_files(section: Section, document: Document) -> Iterator[tuple[str, bytes]]:
    if not (section.figure and section.panels):
        return
    title = f"{document.title}\n{document.subtitle}"
    caption = " ".join(section.paragraphs)

    for number, panels in enumerate(_pages(section.panels), 1):
        stem = section.figure if number == 1 else f"{section.figure}-{number}"
        with styled():
            figure = _draw_page(panels, title, caption)
            images = {f"{stem}.{suffix}": encode(figure, suffix) for suffix in ("png", "pdf")}
        yield from images.items()


def _pages(panels: Sequence[Panel]) -> Iterator[list[Panel]]:
    page: list[Panel] = []
    for panel in panels:
        if page and _rows(*page, panel) > _ROWS_A_PAGE:
            yield page
            page = []
        page.append(panel)
    yield page


def _rows(*panels: Panel) -> float:
    """Each takes a row for each bar, one for its title, and half a row of space."""
    rows = 0.0
    for panel in panels:
        most_bars = max(len(chart.bars) for chart in panel.charts)
        rows += most_bars + 1.5
    return rows


def _draw_page(panels: Sequence[Panel], title: str, caption: str) -> Figure:
    height = _rows(*panels) * _ROW_INCHES + 1.3
    figure = Figure(figsize=(9, height))

    title_lines = [drawable(line, 130) for line in title.split("\n")]
    figure.text(0.5, 1 - 0.1 / height, "\n".join(title_lines), ha="center", va="top")
    figure.text(0.5, 0.1 / height, caption, ha="center", color="0.3")

    frame = {"left": 0.29, "right": 0.97, "bottom": 0.55 / height, "top": 1 - 0.75 / height, "wspace": 0.22}
    columns = len(panels[0].charts)
    [row_of_axes] = figure.subplots(1, columns, squeeze=False, gridspec_kw=frame)
    for column, axes in enumerate(row_of_axes):
        _draw_column(axes, panels, column)
    return figure


def _draw_column(axes: Axes, panels: Sequence[Panel], column: int) -> None:
    """One chart of each panel, from the top down."""
    top = 0.0
    for panel in panels:
        if column == 0:
            axes.text(_LABEL_EDGE, top, drawable(panel.title, 34), ha="right", va="center", weight="bold")
        _draw_chart(axes, panel.charts[column], top, COLOURS[column])
        top += _rows(panel)

    axes.set(xlim=(0, 1), ylim=(top - 0.5, -0.7), yticks=[], title=panels[0].charts[column].title)
    ticks = [percent / 100 for percent in _PERCENT_TICKS]
    axes.set_xticks(ticks, [f"{percent}%" for percent in _PERCENT_TICKS])
    axes.spines[["top", "right", "left"]].set_visible(False)


def _draw_chart(axes: Axes, chart: Chart, top: float, colour: str) -> None:
    places = [top + 1 + number for number in range(len(chart.bars))]
    values = [bar.value for bar in chart.bars]
    below = [bar.value - bar.low for bar in chart.bars]
    above = [bar.high - bar.value for bar in chart.bars]
    whisker_style = {"lw": 0.8, "capsize": 1.5}
    axes.barh(places, values, 0.75, xerr=[below, above], color=colour, alpha=0.7, error_kw=whisker_style)
    axes.vlines(chart.reference, places[0] - 0.5, places[-1] + 0.5, **DASHED)

    for place, label in zip(places, chart.labels, strict=True):
        axes.text(_LABEL_EDGE, place, drawable(label, 38), ha="right", va="center")
