"""The user's own queries, as text, CSV or JSON."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from toolbench.core.errors import InputError
from toolbench.core.files import read_data, read_text

_QUERY_KEYS = ("query", "queries", "prompt", "question", "request", "text")
_GROUP_KEYS = ("group", "cluster", "cluster_id")
_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"  # for a table of one column, in which a comma is part of the query
_TITLE_ROWS = 10  # how far down a header is looked for


class GroupedQuery(NamedTuple):
    group: str | None  # its name or number, if the file gives one
    query: str


class _TableHeader(NamedTuple):
    line: int  # counted from 1
    columns: list[str]
    delimiter: str


def read_queries(path: Path) -> list[GroupedQuery]:
    queries = []
    for group, query in _entries(path):
        if query.strip():
            name = (group or "").strip()
            queries.append(GroupedQuery(name or None, query.strip()))

    if not queries:
        raise InputError(f"{path}: holds no queries")
    return queries


def _entries(path: Path) -> list[GroupedQuery]:
    suffix = path.suffix.lower()
    if suffix in (".json", ".jsonl", ".yaml", ".yml"):
        return list(_from_value(read_data(path), None, path))

    lines = read_text(path).split("\n")
    if suffix in (".csv", ".tsv"):
        return _from_table(lines, path)
    return [GroupedQuery(None, line) for line in lines]


def _from_value(value: object, group: str | None, path: Path) -> Iterator[GroupedQuery]:
    if isinstance(value, str):
        yield GroupedQuery(group, value)
    elif isinstance(value, list):
        for item in value:
            yield from _from_value(item, group, path)
    elif isinstance(value, dict) and _first_of(_QUERY_KEYS, value):
        queries = value[_first_of(_QUERY_KEYS, value)]
        names = [str(value[key]) for key in _GROUP_KEYS if value.get(key) is not None]
        yield from _from_value(queries, names[0] if names else group, path)
    elif isinstance(value, dict) and group is None and all(isinstance(item, list) for item in value.values()):
        for name, queries in value.items():
            yield from _from_value(queries, name, path)
    else:
        raise InputError(f'{path}: each query should be text, or an object with "query" and perhaps "group"')


def _from_table(lines: Sequence[str], path: Path) -> list[GroupedQuery]:
    try:
        header = _find_header(lines)
        if header:
            return list(_under_header(header, lines[header.line :], path))
        return _lone_column(lines, path)
    except csv.Error as error:
        raise InputError(f"{path}: not valid CSV: {error}") from error


def _find_header(lines: Sequence[str]) -> _TableHeader | None:
    """The first line that some delimiter splits into a column of queries.

    csv.Sniffer goes by how often each character occurs, so it is misled by title rows and by commas in queries.
    """
    for number, line in enumerate(lines[:_TITLE_ROWS], 1):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter), [])
            columns = _as_column_names(cells)
            if _first_of(_QUERY_KEYS, columns):
                return _TableHeader(number, columns, delimiter if len(columns) > 1 else _NO_DELIMITER)
    return None


def _under_header(header: _TableHeader, lines: Sequence[str], path: Path) -> Iterator[GroupedQuery]:
    query_column = _first_of(_QUERY_KEYS, header.columns)
    group_column = _first_of(_GROUP_KEYS, header.columns)

    for number, cells in enumerate(_rows(lines, header.delimiter), header.line + 1):
        repeats_header = _as_column_names(cells) == header.columns
        if repeats_header or _are_blank(cells):
            continue
        if not _are_blank(cells[len(header.columns) :]):
            raise InputError(f"{path}: row {number} has more cells than the header; put its query in double quotes")

        by_column: dict[str | None, str] = dict(zip(header.columns, cells, strict=False))
        query = by_column.get(query_column, "")
        if not query.strip():
            raise InputError(f"{path}: row {number} has no query")
        yield GroupedQuery(by_column.get(group_column), query)


def _lone_column(lines: Sequence[str], path: Path) -> list[GroupedQuery]:
    """Without a header, a table must plainly be one column of queries."""
    rows = [row for row in _rows(lines, ",") if row]
    has_commas_or_tabs = any(len(row) > 1 or "\t" in row[0] for row in rows)
    has_semicolons = all(";" in row[0] for row in rows)
    has_other_header = re.fullmatch(r"[A-Za-z_]+", lines[0].strip())  # a lone word on top is no query

    if has_commas_or_tabs or has_semicolons or has_other_header:
        raise InputError(f"{path}: needs a header row with a column named query, and perhaps one named group")
    return [GroupedQuery(None, query) for [query] in rows]


def _rows(lines: Sequence[str], delimiter: str) -> Iterator[list[str]]:
    text = io.StringIO("\n".join(lines))
    return csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=True)


def _first_of(keys: Sequence[str], present: Collection[str]) -> str | None:
    return next((key for key in keys if key in present), None)


def _as_column_names(cells: Sequence[str]) -> list[str]:
    return [cell.strip().lower() for cell in cells]


def _are_blank(cells: Sequence[str]) -> bool:
    return not "".join(cells).strip()
