"""What the terminal shows of a report, as Markdown for a CI job's summary or a pull request."""

import re
from collections.abc import Iterator, Sequence

from toolbench.core.text import printable, printable_lines
from toolbench.report.document import Document, Table

_MARKUP = re.compile(
    r"""
    [\\`*\[\]<>&|~$\#]
    | (?<![^\W_])_ | _(?![^\W_])  # inside a word it is plain
    | :(?=//) | (?<=www)\.        # an address would become a link
    | ^[-+=]                      # a list, or a rule
    """,
    re.VERBOSE | re.IGNORECASE,
)
_NUMBERED = re.compile(r"^(\d+)([.)])(?= |$)")


def render_markdown(document: Document) -> str:
    return "\n\n".join(_blocks(document)) + "\n"


def _blocks(document: Document) -> Iterator[str]:
    yield f"# {_inert(document.title)}"
    yield _inert(document.subtitle)

    for finding in document.findings:
        yield f"## {_inert(finding.label)}: {_inert(finding.verdict)}"
        yield _inert(f"{finding.headline} {finding.detail}")

    for section in document.sections:
        if section.in_terminal:
            yield f"## {_inert(section.title)}"
            yield from map(_inert, section.paragraphs)
            yield from map(_table, section.tables)

    yield from (f"**Warning.** {_inert(warning)}" for warning in document.warnings)
    yield from (f"**Note.** {_inert(note)}" for note in document.notes)
    for purpose, command in document.commands:
        yield _inert(purpose)
        yield "\n".join(f"    {line}" for line in printable_lines(command).split("\n"))


def _table(table: Table) -> str:
    rule = "|" + "---|" * len(table.columns)
    return "\n".join([_row(table.columns), rule, *map(_row, table.rows)])


def _row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(map(_inert, cells))} |"


def _inert(text: str) -> str:
    """One line that shows as it is written."""
    escaped = _MARKUP.sub(r"\\\g<0>", printable(text).strip())
    return _NUMBERED.sub(r"\1\\\2", escaped)
