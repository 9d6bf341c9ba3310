"""A report's charts as PNG and PDF files."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import matplotlib.style
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from toolbench.core.text import printable, shorten
from toolbench.report.document import COLOURS, Document, Panel

_ROWS_A_PAGE = 75
_ROW_INCHES = 0.17
# On top of the defaults, so that a user's matplotlibrc cannot bring in LaTeX. `$x$` in a name stays as it is.
_STYLE = {"font.size": 8, "text.parse_math": False, "pdf.fonttype": 42}


def save_figures(document: Document, folder: Path) -> None:
    with matplotlib.style.context(["default", _STYLE]):
        for section in (section for section in document.sections if section.panels):
            folder.mkdir(exist_ok=True)
            for number, panels in enumerate(_pages(section.panels), 1):
                figure = _draw(panels, f"{document.title}\n{document.subtitle}", " ".join(section.paragraphs))
                stem = section.figure if number == 1 else f"{section.figure}-{number}"
                for suffix in ("png", "pdf"):
                    figure.savefig(folder / f"{stem}.{suffix}", dpi=150)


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
        0.5, 1 - 0.1 / height, "\n".join(_drawable(line, 130) for line in title.split("\n")), ha="center", va="top"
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
            axes.text(-0.02, top, _drawable(panel.title, 34), ha="right", va="center", weight="bold")
        for place, label in zip(places, chart.labels, strict=True):
            axes.text(-0.02, place, _drawable(label, 38), ha="right", va="center")
        top += _rows(panel)


def _drawable(text: str, width: int) -> str:
    """Characters that the font lacks are spelled out, since empty boxes would all look alike."""
    spelled = "".join(char if ord(char) in _glyphs() else ascii(char)[1:-1] for char in printable(text))
    # Long ids tend to differ at either end.
    return spelled if len(spelled) <= width else shorten(spelled, width // 2) + spelled[-(width // 2) :]


@cache
def _glyphs() -> frozenset[int]:
    return frozenset(font_manager.get_font(font_manager.findfont("DejaVu Sans")).get_charmap())
