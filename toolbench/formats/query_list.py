"""The user's own queries, as text, a table or JSON."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from toolbench.core.errors import InputError
from toolbench.core.files import parse_data, read_text
from toolbench.core.types import Json
from toolbench.formats.query_columns import group_column, query_column
from toolbench.formats.query_table import is_header, read_table

_DATA = (".json", ".jsonl", ".ndjson", ".yaml", ".yml")
_DOCUMENTS = {
    *(".rtf", ".doc", ".docx", ".odt", ".pages", ".pdf", ".html", ".htm", ".xml", ".toml"),
    *(".xls", ".xlsx", ".ods", ".numbers", ".parquet"),
}
_STARTS_AS_JSON = re.compile(r'\s*[\[{]\s*["{\[]')
# By how their text starts, whatever the file is called.
_MARKUP = {"rich text": r"\{\\rtf", "a PDF": "%PDF-", "HTML or XML": r"(?i)<(!doctype|html|\?xml)"}
_MARKDOWN = re.compile(r"^\s*(#+ |[-*+] |\d+[.)] |\||```)", re.MULTILINE)
_SAVE_AS = "save the queries as plain text with one a line, or as CSV"


class GroupedQuery(NamedTuple):
    group: str | None  # its name or number, if the file gives one
    query: str


def read_queries(path: Path) -> list[GroupedQuery]:
    queries = []
    for group, query in _entries(path):
        if query.strip():
            name = (group or "").strip()
            queries.append(GroupedQuery(name or None, query.strip()))

    if not queries:
        raise InputError(f"{path}: holds no queries")
    return queries


def _entries(path: Path) -> list[tuple[str | None, str]]:
    suffix = path.suffix.lower()
    if suffix in _DOCUMENTS:
        raise InputError(f"{path}: {suffix} files are not read; {_SAVE_AS}")

    text = read_text(path)
    _refuse_markup(text, path)
    if suffix in _DATA or _STARTS_AS_JSON.match(text):
        return list(_from_value(parse_data(path, text), None, path))

    lines = text.split("\n")
    if suffix in (".csv", ".tsv") or is_header(lines[0]):
        return read_table(lines, path)
    return [(None, line) for line in lines]


def _refuse_markup(text: str, path: Path) -> None:
    for kind, start in _MARKUP.items():
        if re.match(start, text.lstrip()):
            raise InputError(f"{path}: is {kind}; {_SAVE_AS}")
    if path.suffix.lower() in (".md", ".markdown") and _MARKDOWN.search(text):
        raise InputError(f"{path}: its Markdown would become part of the queries; {_SAVE_AS}")


def _from_value(value: object, group: str | None, path: Path) -> Iterator[GroupedQuery]:
    if isinstance(value, str):
        yield GroupedQuery(group, value)
    elif isinstance(value, list):
        for item in value:
            yield from _from_value(item, group, path)
    elif isinstance(value, dict) and group is None and _is_map_of_groups(value):
        for name, queries in value.items():
            yield from _from_value(queries, name, path)
    elif isinstance(value, dict) and (key := query_column(value)):
        yield from _from_record(value, key, group, path)
    else:
        raise InputError(f'{path}: each query should be text, or an object with "query" and perhaps "group"')


def _is_map_of_groups(value: Json) -> bool:
    """A group may be called "text" or "search query", so the values decide and not the keys."""
    if not all(isinstance(item, list) for item in value.values()):
        return False
    key = query_column(value)
    if key is None:
        return True

    others = [item for name, item in value.items() if name != key]
    is_list_of_queries = key.lower() == "queries" or group_column(value) is not None
    return not is_list_of_queries and bool(others) and all(map(_holds_text, others))


def _from_record(record: Json, key: str, group: str | None, path: Path) -> Iterator[GroupedQuery]:
    queries = record[key]
    group_key = group_column(name for name, item in record.items() if item is not None)
    named = record[group_key] if group_key else group

    if isinstance(named, list) and isinstance(queries, list) and len(named) == len(queries):  # two columns
        for name, query in zip(named, queries, strict=True):
            yield from _from_record({key: query, "group": name}, key, group, path)
        return
    if isinstance(named, list | dict):
        raise InputError(f"{path}: '{group_key}' should give each query one group, by its name or number")

    rivals = [name for name, item in record.items() if name != key and _holds_sentences(item)]
    if isinstance(queries, list) and rivals:
        raise InputError(f"{path}: both '{key}' and '{rivals[0]}' could hold queries; keep one, or give each its group")
    yield from _from_value(queries, None if named is None else str(named), path)


def _holds_text(items: list[object]) -> bool:
    return all(isinstance(item, str | dict) for item in items)


def _holds_sentences(value: object) -> bool:
    return isinstance(value, list) and any(isinstance(item, str) and " " in item.strip() for item in value)
