"""A report as plain text."""

import shutil
import textwrap
import unicodedata

from toolbench.core.text import printable, printable_lines
from toolbench.report.document import Document, Table


def render_text(document: Document) -> str:
    blocks = [[_wrap(document.title), _wrap(document.subtitle)]]
    blocks += [[_wrap(f"{f.label}: {f.verdict}. {f.headline}"), _wrap(f.detail, "  ")] for f in document.findings]
    for section in (section for section in document.sections if section.in_terminal):
        title = [_wrap(section.title)] if not document.findings else []  # with no verdict, the titles are the guide
        blocks += [[*title, *map(_wrap, section.paragraphs)], *map(_table, section.tables)]
    blocks.append([_wrap(f"Note: {note}") for note in document.notes])
    blocks.append([_wrap(f"Warning: {warning}") for warning in document.warnings])
    blocks += [[_wrap(purpose), printable_lines(command)] for purpose, command in document.commands]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _wrap(text: str, indent: str = "") -> str:
    width = min(shutil.get_terminal_size((120, 24)).columns, 120)
    return textwrap.fill(
        printable(text),
        width,
        initial_indent=indent,
        subsequent_indent="  ",
        break_long_words=False,
        break_on_hyphens=False,
    )


def _table(table: Table) -> list[str]:
    rows = [[printable(cell) for cell in row] for row in (table.columns, *table.rows)]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()
        for row in rows
    ]


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else not unicodedata.combining(char) for char in text)
