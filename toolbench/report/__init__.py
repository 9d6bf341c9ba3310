"""One report for every benchmark: terminal text, JSON, an offline page and figures."""

from pathlib import Path

from toolbench.core.files import write_json, write_text
from toolbench.core.types import Json
from toolbench.report.document import Document
from toolbench.report.page import render_page


def write_report(folder: Path, report: Json, document: Document, figures: bool = True) -> None:
    write_json(folder / "report.json", report)
    write_text(folder / "report.html", render_page(document))
    for section in (section for section in document.sections if section.figure):
        for suffix in ("png", "pdf"):  # old figures must not outlive the numbers they show
            for stem in (section.figure, f"{section.figure}-[0-9]*"):
                for old in (folder / "figures").glob(f"{stem}.{suffix}"):
                    old.unlink()
    if figures:
        from toolbench.report.figures import save_figures  # matplotlib is slow to import

        save_figures(document, folder / "figures")
