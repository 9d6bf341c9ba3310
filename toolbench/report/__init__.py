"""One report for every benchmark: terminal text, JSON, Markdown, LaTeX, an offline page and figures."""

import re
from collections.abc import Mapping
from pathlib import Path

from toolbench.core.files import write_json, write_text
from toolbench.report.document import Document
from toolbench.report.latex import HEADER, latex_tables
from toolbench.report.markdown import render_markdown
from toolbench.report.page import render_page

_OUR_FIGURE = re.compile(r"(shares(-\d+)?|plot-[a-z_-]+)\.(png|pdf)")


def write_report(folder: Path, report: Mapping[str, object], document: Document, figures: bool = True) -> None:
    write_json(folder / "report.json", report)
    write_text(folder / "report.html", render_page(document))
    write_text(folder / "report.md", render_markdown(document))
    _write_tables(folder / "tables", document)

    for old in (folder / "figures").glob("*"):  # old figures must not outlive the numbers they show
        if _OUR_FIGURE.fullmatch(old.name):
            old.unlink()

    if figures:
        from toolbench.report.figures import save_figures  # matplotlib is slow to import

        save_figures(document, folder / "figures")


def _write_tables(folder: Path, document: Document) -> None:
    for old in folder.glob("*.tex"):  # ours must not outlive their numbers, and the user's own stay
        if old.is_file() and old.read_bytes().startswith(HEADER.strip().encode()):
            old.unlink()

    for stem, text in latex_tables(document).items():
        write_text(folder / f"{stem}.tex", text)
