"""A report's tables as LaTeX, each a tabular to input into a paper that loads booktabs."""

import re
from collections.abc import Sequence

from toolbench.core.names import distinct
from toolbench.core.text import printable
from toolbench.report.document import Document, Table

HEADER = "% Written by toolbias. It needs \\usepackage{booktabs}.\n"

_PROSE_WIDTH = 0.85  # of the line, for all the columns that wrap
_SHORT_CELL = 16  # characters; a column of such cells need not wrap
_SPELLINGS = {
    **{f"δ_{name}": rf"$\delta_{{\mathrm{{{name}}}}}$" for name in ("API", "pos", "model")},
    **{character: f"\\{character}" for character in "{}$&#_%"},
    # After the end of a row, TeX would take these for its options.
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "–": "--",
    "—": "---",
    "…": r"\ldots{}",
    "δ": r"$\delta$",
    "ρ": r"$\rho$",
    "−": "$-$",
    "±": r"$\pm$",
    "×": r"$\times$",
    "÷": r"$\div$",
    "·": r"$\cdot$",
    "→": r"$\rightarrow$",
    "∞": r"$\infty$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "²": "$^2$",
    "†": r"$\dagger$",
}
_SPECIAL = re.compile(
    "|".join([r"(?P<minus>(?<![^\s(])-(?=\d))", r"(?P<joined>-(?=-)|'(?=')|,(?=,))", *map(re.escape, _SPELLINGS)])
)
_NUMBER = re.compile(r"[-+−$]?\d[\d,.]*%?")


def latex_tables(document: Document) -> dict[str, str]:
    """By the stem of each one's file: its section's title, with a number from the second on."""
    tables = [(section.title, table) for section in document.sections for table in section.tables if table.rows]
    stems = distinct((_stem(title) for title, _ in tables), "-")
    return {stem: render_latex(table) for stem, (_, table) in zip(stems, tables, strict=True)}


def render_latex(table: Table) -> str:
    lines = [
        rf"\begin{{tabular}}{{{_alignment(table)}}}",
        r"\toprule",
        _row(table.columns),
        r"\midrule",
        *map(_row, table.rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return HEADER + "\n".join(lines) + "\n"


def _stem(title: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", title.lower()))[:60] or "table"


def _alignment(table: Table) -> str:
    """Plain numbers go right. Long prose wraps, in widths that follow the length of its cells."""
    columns = list(zip(*table.rows, strict=False))
    lengths = [max(map(len, column)) for column in columns]
    wrapping = [length**0.5 if table.prose and length > _SHORT_CELL else 0 for length in lengths]
    room = _PROSE_WIDTH * sum(wrapping) / sum(max(length, 1) ** 0.5 for length in lengths)

    letters = []
    for column, weight in zip(columns, wrapping, strict=True):
        if weight:
            letters.append(rf"p{{{room * weight / sum(wrapping):.2f}\linewidth}}")
        else:
            letters.append("r" if all(_NUMBER.fullmatch(cell) for cell in column if cell) else "l")
    return "".join(letters).ljust(len(table.columns), "l")


def _row(cells: Sequence[str]) -> str:
    return " & ".join(map(_inert, cells)) + r" \\"


def _inert(text: str) -> str:
    """Text that is typeset as it is written."""

    def spelled(match: re.Match[str]) -> str:
        if match["minus"]:
            return "$-$"
        return f"{match[0]}{{}}" if match["joined"] else _SPELLINGS[match[0]]

    return _SPECIAL.sub(spelled, printable(text))
