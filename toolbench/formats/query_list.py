"""The user's own queries, as text, CSV or JSON."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

from toolbench.core.errors import InputError
from toolbench.core.files import read_data, read_text

GroupedQuery = tuple[str | None, str]  # the group, if the file gives one, and the query

_QUERY_KEYS = ("query", "queries", "prompt", "question", "request", "text")
_GROUP_KEYS = ("group", "cluster", "cluster_id")
_TITLE_ROWS = 10


def read_queries(path: Path) -> list[GroupedQuery]:
    suffix = path.suffix.lower()
    if suffix in (".json", ".jsonl", ".yaml", ".yml"):
        rows = list(_from_value(read_data(path), None, path))
    elif suffix in (".csv", ".tsv"):
        rows = _from_table(read_text(path), path)
    else:
        rows = [(None, line) for line in read_text(path).split("\n")]
    if rows := [((group or "").strip() or None, query.strip()) for group, query in rows if query.strip()]:
        return rows
    raise InputError(f"{path}: holds no queries")


def _from_value(value: object, group: str | None, path: Path) -> Iterator[GroupedQuery]:
    if isinstance(value, str):
        yield group, value
    elif isinstance(value, list):
        for item in value:
            yield from _from_value(item, group, path)
    elif isinstance(value, dict) and (key := next((key for key in _QUERY_KEYS if key in value), None)):
        named = next((str(value[key]) for key in _GROUP_KEYS if value.get(key) is not None), group)
        yield from _from_value(value[key], named, path)
    elif isinstance(value, dict) and group is None and all(isinstance(item, list) for item in value.values()):
        for name, queries in value.items():
            yield from _from_value(queries, name, path)
    else:
        raise InputError(f'{path}: each query should be text, or an object with "query" and perhaps "group"')


def _from_table(text: str, path: Path) -> list[GroupedQuery]:
    lines = text.split("\n")
    try:
        for start, line in enumerate(lines[:_TITLE_ROWS]):
            for delimiter in ",;\t|":
                header = [cell.strip().lower() for cell in next(csv.reader([line], delimiter=delimiter), [])]
                if set(header) & set(_QUERY_KEYS):
                    return list(_records("\n".join(lines[start + 1 :]), start + 1, header, delimiter, path))
        rows = list(_reader(text, ","))
    except csv.Error as error:
        raise InputError(f"{path}: not valid CSV: {error}") from error
    has_columns = any(len(row) > 1 or "\t" in "".join(row) for row in rows) or all(";" in row[0] for row in rows if row)
    if has_columns or re.fullmatch(r"[A-Za-z_]+", lines[0].strip()):  # a lone word on top is some other header
        raise InputError(f"{path}: needs a header row with a column named query, and perhaps one named group")
    return [(None, row[0]) for row in rows if row]


def _records(text: str, skipped: int, header: list[str], delimiter: str, path: Path) -> Iterator[GroupedQuery]:
    query, group = (next((key for key in keys if key in header), "") for keys in (_QUERY_KEYS, _GROUP_KEYS))
    # With one column, a comma is part of the query.
    reader = _reader(text, delimiter if len(header) > 1 else "\x1f")
    for number, cells in enumerate(reader, skipped + 1):
        if "".join(cells[len(header) :]).strip():
            raise InputError(f"{path}: row {number} has more cells than the header; put its query in double quotes")
        record = dict(zip(header, cells, strict=False))
        if not record.get(query, "").strip() and "".join(cells).strip():
            raise InputError(f"{path}: row {number} has no query")
        if [cell.strip().lower() for cell in cells] != header:
            yield record.get(group) if group else None, record.get(query, "")


def _reader(text: str, delimiter: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
