"""A report as plain text."""

import shutil
import textwrap
import unicodedata
from collections.abc import Iterator

from toolbench.core.notes import labelled
from toolbench.core.text import printable, printable_lines
from toolbench.report.document import Document, Table

_MOST_COLUMNS = 120


def render_text(document: Document) -> str:
    blocks = ["\n".join(lines) for lines in _blocks(document) if lines]
    return "\n\n".join(blocks)


def _blocks(document: Document) -> Iterator[list[str]]:
    yield [_wrap(document.title), _wrap(document.subtitle)]

    for finding in document.findings:
        headline = f"{finding.label}: {finding.verdict}. {finding.headline}"
        yield [_wrap(headline), _wrap(finding.detail, indent="  ")]

    for section in document.sections:
        if not section.in_terminal:
            continue
        paragraphs = list(section.paragraphs)
        if not document.findings:  # with no verdict, the titles are the guide
            paragraphs.insert(0, section.title)
        yield [_wrap(paragraph) for paragraph in paragraphs]
        yield from map(_table_lines, section.tables)

    yield [_wrap(labelled(note)) for note in document.notes]
    yield [_wrap(f"Warning: {warning}") for warning in document.warnings]
    for purpose, command in document.commands:
        yield [_wrap(purpose), printable_lines(command)]


def _wrap(text: str, indent: str = "") -> str:
    terminal = shutil.get_terminal_size(fallback=(_MOST_COLUMNS, 24))
    return textwrap.fill(
        printable(text),
        width=min(terminal.columns, _MOST_COLUMNS),
        initial_indent=indent,
        subsequent_indent="  ",
        break_long_words=False,
        break_on_hyphens=False,
    )


def _table_lines(table: Table) -> list[str]:
    rows = [list(map(printable, row)) for row in (table.columns, *table.rows)]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]

    lines = []
    for row in rows:
        cells = [_padded(cell, width) for cell, width in zip(row, widths, strict=True)]
        lines.append("  ".join(cells).rstrip())
    return lines


def _padded(text: str, width: int) -> str:
    return text + " " * (width - _width(text))


def _width(text: str) -> int:
    """In the terminal's columns."""
    return sum(map(_character_width, text))


def _character_width(character: str) -> int:
    if unicodedata.east_asian_width(character) in ("W", "F"):
        return 2
    return 0 if unicodedata.combining(character) else 1
