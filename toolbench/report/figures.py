"""A report's charts as PNG and PDF files."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from toolbench.report.document import COLOURS, Document, Panel
from toolbench.report.style import drawable, encode, styled

_ROWS_A_PAGE = 75
_ROW_INCHES = 0.17


def save_figures(document: Document, folder: Path) -> None:
    for stem, images in _images(document):
        folder.mkdir(exist_ok=True)
        for suffix, image in images.items():
            (folder / f"{stem}.{suffix}").write_bytes(image)


def _images(document: Document) -> Iterator[tuple[str, dict[str, bytes]]]:
    for section in document.sections:
        yield from ((f"plot-{plot.name}", {"png": plot.png, "pdf": plot.image("pdf")}) for plot in section.plots)
        for number, panels in enumerate(_pages(section.panels) if section.figure and section.panels else (), 1):
            with styled():
                figure = _draw(panels, f"{document.title}\n{document.subtitle}", " ".join(section.paragraphs))
                images = {suffix: encode(figure, suffix) for suffix in ("png", "pdf")}
            yield section.figure if number == 1 else f"{section.figure}-{number}", images


def _pages(panels: Sequence[Panel]) -> Iterator[list[Panel]]:
    page: list[Panel] = []
    for panel in panels:
        if page and sum(map(_rows, [*page, panel])) > _ROWS_A_PAGE:
            yield page
            page = []
        page.append(panel)
    yield page


def _rows(panel: Panel) -> float:
    return max(len(chart.bars) for chart in panel.charts) + 1.5


def _draw(panels: Sequence[Panel], title: str, caption: str) -> Figure:
    rows = sum(map(_rows, panels))
    height = rows * _ROW_INCHES + 1.3
    figure = Figure(figsize=(9, height))
    figure.text(
        0.5, 1 - 0.1 / height, "\n".join(drawable(line, 130) for line in title.split("\n")), ha="center", va="top"
    )
    figure.text(0.5, 0.1 / height, caption, ha="center", color="0.3")
    frame = {"left": 0.29, "right": 0.97, "bottom": 0.55 / height, "top": 1 - 0.75 / height, "wspace": 0.22}
    for column, axes in enumerate(figure.subplots(1, len(panels[0].charts), squeeze=False, gridspec_kw=frame)[0]):
        _draw_column(axes, panels, column)
        axes.set(xlim=(0, 1), ylim=(rows - 0.5, -0.7), yticks=[], title=panels[0].charts[column].title)
        axes.set_xticks([step / 5 for step in range(6)], [f"{step * 20}%" for step in range(6)])
        axes.spines[["top", "right", "left"]].set_visible(False)
    return figure


def _draw_column(axes: Axes, panels: Sequence[Panel], column: int) -> None:
    top = 0.0
    for panel in panels:
        chart = panel.charts[column]
        places = [top + 1 + number for number in range(len(chart.bars))]
        whiskers = [[bar.value - bar.low for bar in chart.bars], [bar.high - bar.value for bar in chart.bars]]
        values = [bar.value for bar in chart.bars]
        axes.barh(
            places, values, 0.75, xerr=whiskers, color=COLOURS[column], alpha=0.7, error_kw={"lw": 0.8, "capsize": 1.5}
        )
        axes.vlines(chart.reference, places[0] - 0.5, places[-1] + 0.5, color="0.3", linestyle="--", linewidth=0.8)
        if column == 0:
            axes.text(-0.02, top, drawable(panel.title, 34), ha="right", va="center", weight="bold")
        for place, label in zip(places, chart.labels, strict=True):
            axes.text(-0.02, place, drawable(label, 38), ha="right", va="center")
        top += _rows(panel)
