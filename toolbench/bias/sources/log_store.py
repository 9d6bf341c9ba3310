"""The requests of a log, kept on disk, so that memory does not grow with what they say."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from toolbench.core.scratch import scratch_database
from toolbench.core.types import Call, Ending, Reply, Usage

_SEPARATOR = "\0"  # between names; one in a name only makes that tool unknown
_TABLE = """
    CREATE TABLE requests (
        key, conversation, is_query, offered, has_order, called, ending, arguments, input_tokens, output_tokens,
        copy INTEGER UNIQUE
    )
"""


class LoggedRequest(NamedTuple):
    key: str
    conversation: str  # its opening words, which its later requests repeat; else its trace or its key, in brackets
    is_query: bool | None  # whether those words are all that was said so far; None if there are none
    offered: tuple[str, ...] | None  # full names
    has_order: bool
    called: tuple[str, ...]
    ending: Ending | None  # None if the request failed
    arguments: str  # of each call, as a JSON list
    input_tokens: int | None
    output_tokens: int | None

    def reply(self, calls: tuple[tuple[int, str], ...]) -> Reply:
        """With these of its calls, each given as its place and its tool's id."""
        arguments = json.loads(self.arguments)
        usage = None if self.input_tokens is None else Usage(self.input_tokens, self.output_tokens or 0)
        made = tuple(Call(name, {}, arguments[place]) for place, name in calls)
        return Reply(calls=made, ending=self.ending or "done", usage=usage)


class RequestStore:
    def __init__(self) -> None:
        self._size = 0
        self._database = scratch_database(self)
        self._database.execute(_TABLE)

    def add(self, request: LoggedRequest, identity: object = None) -> bool:
        """False if it is a second copy: one with the identity and the content of an earlier one."""
        key, conversation, is_query, offered, has_order, called, *rest = request
        listed = None if offered is None else _SEPARATOR.join(offered)
        copy = hash((identity, listed, called, request.arguments, is_query is not None and conversation))

        row = [key, conversation, is_query, listed, has_order, _SEPARATOR.join(("", *called)), *rest]
        insertion = "INSERT OR IGNORE INTO requests VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        added = self._database.execute(insertion, [*row, copy if identity else None]).rowcount
        self._size += added
        return bool(added)

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[LoggedRequest]:
        for row in self._database.execute("SELECT * FROM requests ORDER BY rowid"):
            key, conversation, is_query, listed, has_order, called, *rest, _ = row
            offered = None if listed is None else tuple(listed.split(_SEPARATOR))
            names = tuple(called.split(_SEPARATOR)[1:])
            yield LoggedRequest(key, conversation, is_query, offered, has_order, names, *rest)

    def conversation(self, place: int) -> str:
        """Of the request at this place, from zero."""
        [text] = self._database.execute("SELECT conversation FROM requests WHERE rowid = ?", [place + 1]).fetchone()
        return str(text)
