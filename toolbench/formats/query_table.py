"""The user's own queries, as a table. Each reader gives pairs of a group, if there is one, and a query."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from toolbench.core.errors import InputError
from toolbench.formats.query_columns import group_column, mentions, plain_query_column, query_column

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"  # for a table of one column, in which a comma is part of the query
_TITLE_ROWS = 10  # how far down a header is looked for
_SENTENCE_ENDS = ("?", ".", "!")
_HEADER_WORDS = {"query", "queries", "prompt", "prompts", "question", "questions", "utterance", "utterances"}
_LONGEST_HEADER = 3  # words, of one that names nothing that we know
_NEEDS_HEADER = "needs a header row with a column named query, and perhaps one named group"


class _TableHeader(NamedTuple):
    line: int  # counted from 1
    columns: list[str]
    delimiter: str


def read_table(lines: Sequence[str], path: Path) -> list[tuple[str | None, str]]:
    try:
        header = _find_header(lines)
        if header is None:
            return _lone_column(lines, path)
        records = list(_under_header(header, lines[header.line :], path))
    except csv.Error as error:
        raise InputError(f"{path}: not valid CSV: {error}") from error

    queries = query_column(header.columns) or ""
    groups = group_column(header.columns) or ""
    if any(line.rstrip('" ').endswith("?") for line in lines[: header.line]):
        raise InputError(f"{path}: {_NEEDS_HEADER}, above its first query")
    if queries != "query" and (wordier := _wordier_column(records, queries)):
        raise InputError(f"{path}: the queries could be under '{queries}' or '{wordier}'; name their column query")
    return [(record[groups] if groups else None, record[queries]) for record in records]


def is_header(line: str) -> bool:
    """Whether the first line of a text file can only be the header of a table."""
    for delimiter in _DELIMITERS:
        columns = _as_column_names(line.split(delimiter))
        if query_column(columns) and (group_column(columns) or columns in (["query"], ["queries"])):
            return len(columns) > 1 or not group_column(columns)
    return False


def _find_header(lines: Sequence[str]) -> _TableHeader | None:
    """The line that some delimiter splits into a column of queries. A title, such as "My queries", may look like one.

    csv.Sniffer goes by how often each character occurs, so it is misled by title rows and by commas in queries.
    """
    likely = []
    for number, line in enumerate(lines[:_TITLE_ROWS], 1):
        for delimiter in _DELIMITERS:
            columns = _as_column_names(next(csv.reader([line], delimiter=delimiter), []))
            header = _TableHeader(number, columns, delimiter if len(columns) > 1 else _NO_DELIMITER)
            names_both = query_column(columns) and group_column(columns) and len(columns) > 1
            if plain_query_column(columns) or names_both:
                return header
            if query_column(columns):
                likely.append(header)
    return max(likely, key=lambda header: _standing(header, lines), default=None)


def _standing(header: _TableHeader, lines: Sequence[str]) -> tuple[int, bool]:
    """A title fills one cell, and a blank line often follows it."""
    following = "".join(lines[header.line : header.line + 1])
    return sum(map(bool, header.columns)), bool(following.strip(_DELIMITERS + " "))


def _under_header(header: _TableHeader, lines: Sequence[str], path: Path) -> Iterator[dict[str, str]]:
    queries = query_column(header.columns) or ""
    if header.columns.count(queries) > 1:
        raise InputError(f"{path}: has two columns named {queries}")

    for number, cells in enumerate(_rows(lines, header.delimiter), header.line + 1):
        repeats_header = _as_column_names(cells) == header.columns
        if repeats_header or _are_blank(cells):
            continue
        if not _are_blank(cells[len(header.columns) :]):
            raise InputError(f"{path}: row {number} has more cells than the header; put its query in double quotes")

        record = dict.fromkeys(header.columns, "") | dict(zip(header.columns, cells, strict=False))
        if not record[queries].strip():
            raise InputError(f"{path}: row {number} has no query")
        yield record


def _wordier_column(records: Sequence[dict[str, str]], chosen: str) -> str | None:
    """One that holds sentences, where the chosen one holds only ids or single words."""
    cells = [record[chosen].strip() for record in records]
    if not cells or not all(cell.isascii() and " " not in cell for cell in cells):
        return None
    others = [column for column in records[0] if column != group_column(records[0])]
    return next((column for column in others if all(" " in record[column].strip() for record in records)), None)


def _lone_column(lines: Sequence[str], path: Path) -> list[tuple[str | None, str]]:
    """Without a header, a table must plainly be one column of queries."""
    rows = [row for row in _rows(lines, ",") if row]
    has_commas_or_tabs = any(len(row) > 1 or "\t" in row[0] for row in rows)
    is_delimited = any(all(delimiter in row[0] for row in rows) for delimiter in ";|")

    first, *rest = [row[0].strip() for row in rows]
    if has_commas_or_tabs or is_delimited or _may_be_header(first, rest):
        raise InputError(f"{path}: {_NEEDS_HEADER}")
    return [(None, query) for [query] in rows]


def _may_be_header(first: str, rest: Sequence[str]) -> bool:
    if first.endswith(_SENTENCE_ENDS):
        return False
    if re.fullmatch(r"[A-Za-z_]+", first) or mentions(first, _HEADER_WORDS):
        return True
    stands_out = len(rest) > 1 and all(query.endswith(_SENTENCE_ENDS) for query in rest)
    return stands_out and len(first.split()) <= _LONGEST_HEADER


def _rows(lines: Sequence[str], delimiter: str) -> Iterator[list[str]]:
    text = io.StringIO("\n".join(lines))
    return csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=True)


def _as_column_names(cells: Sequence[str]) -> list[str]:
    """In lower case, with the words of a name such as userQuery apart."""
    return [re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell.strip()).lower() for cell in cells]


def _are_blank(cells: Sequence[str]) -> bool:
    return not "".join(cells).strip()
