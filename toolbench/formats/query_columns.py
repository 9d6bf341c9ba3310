"""Which column of a table, or key of a record, holds the queries and which their groups."""

from collections.abc import Iterable

from toolbench.core.text import name_words

_QUERY_NAMES = ("query", "queries", "prompt", "question", "request", "text")
_GROUP_NAMES = ("group", "cluster", "cluster_id")

_QUERY_WORDS = {*_QUERY_NAMES, "prompts", "questions", "requests", "utterance", "utterances", "message", "input"}
_QUALIFIERS = {
    *("the", "my", "our", "user", "users", "s", "customer", "search", "natural", "language", "string"),
    *("test", "sample", "example", "eval", "original", "raw"),
}
_GROUP_WORDS = {"group", "groups", "cluster", "clusters"}
_LONGEST_NAME = 4  # words


def plain_query_column(columns: Iterable[str]) -> str | None:
    return _first_called(_QUERY_NAMES, columns)


def query_column(columns: Iterable[str]) -> str | None:
    """One that is plainly called so, or else the only one with a name such as "User query"."""
    listed = list(columns)
    likely = [column for column in listed if _is_made_of(column, _QUERY_WORDS, _QUALIFIERS)]
    return plain_query_column(listed) or (likely[0] if len(likely) == 1 else None)


def group_column(columns: Iterable[str]) -> str | None:
    """One that is plainly called so, or else one with a name such as "Group name" or "Expected cluster"."""
    listed = list(columns)
    likely = [column for column in listed if mentions(column, _GROUP_WORDS)]
    likely.sort(key=lambda column: "name" not in name_words(column))
    return _first_called(_GROUP_NAMES, listed) or next(iter(likely), None)


def mentions(column: str, wanted: set[str]) -> bool:
    words = name_words(column)
    return len(words) <= _LONGEST_NAME and not wanted.isdisjoint(words)


def _is_made_of(column: str, needed: set[str], allowed: set[str]) -> bool:
    return mentions(column, needed) and set(name_words(column)) <= needed | allowed


def _first_called(names: Iterable[str], columns: Iterable[str]) -> str | None:
    by_name = {column.strip().lower(): column for column in columns}
    return next((by_name[name] for name in names if name in by_name), None)
