"""From the lines of a log's files to its entries, each a request with its reply."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from toolbench.core.records import NumberedRecord, json_or_none, read_records
from toolbench.core.text import shorten
from toolbench.core.types import Json
from toolbench.formats.logs.bodies import find_bodies
from toolbench.formats.logs.entry import LogEntry, first_of, may_hold_call
from toolbench.formats.logs.omissions import LogPlace, Omissions
from toolbench.formats.logs.pairing import BatchPairing, LinePairing, Pair
from toolbench.formats.logs.replies import MISSHAPEN
from toolbench.formats.logs.shapes import SHAPES, records_in
from toolbench.formats.logs.streams import format_of

_STREAM_FRAMING = re.compile(r"(?:event: ?[\w.]+|data: ?\[DONE\])$")
_LONGEST_KEYS = 60  # characters, in a cause
_LONE_ADVICE = "Replies hold the calls alone: name the file of their requests too."


class PlacedEntry(NamedTuple):
    place: LogPlace
    entry: LogEntry
    record: object = None  # all that its line said, if the request and the reply shared one


class EntryReader:
    def __init__(self, omissions: Omissions) -> None:
        self._omissions = omissions
        self._lines = LinePairing(omissions)
        self._batches = BatchPairing(omissions)

    def read(self, files: Mapping[str, Path]) -> Iterator[PlacedEntry]:
        """`files` are by the names that places give them."""
        for name, path in files.items():
            self._lines = LinePairing(self._omissions)
            for line in read_records(path):
                yield from self._read_line(LogPlace(name, line.number), line)
            yield from map(_of_pair, self._lines.finish())
        yield from map(_of_pair, self._batches.finish())

    def _read_line(self, place: LogPlace, line: NumberedRecord) -> Iterator[PlacedEntry]:
        value = _after_prefix(line.text) if line.value is None else line.value
        if value is None:
            self._leave_text(place, line.text)
            return

        for record in records_in(value):
            try:
                yield from self._read_record(place, record)
            except MISSHAPEN:
                self._omissions.lose(place, "a request or reply of an unknown shape")

    def _leave_text(self, place: LogPlace, text: str) -> None:
        if _STREAM_FRAMING.match(text):
            return
        if '{"' in text or text.lstrip().startswith("{") or may_hold_call(text):
            self._omissions.lose(place, "not JSON")
        else:
            self._omissions.skip(place, "a line of plain text")

    def _read_record(self, place: LogPlace, record: Any) -> Iterator[PlacedEntry]:
        wrapper = record if isinstance(record, dict) else {}
        for shape in SHAPES:
            selected = shape.select(wrapper)
            if selected is None:
                continue

            entry = shape.read(selected)
            if entry is None:
                self._omissions.skip(place, f"a {shape.name} of neither a model nor a tool")
                return
            if entry.response is not None or not all(find_bodies(record)):
                yield PlacedEntry(place, entry, selected)
                return

        request, response = find_bodies(record)
        if request and response:
            model = first_of(request, "model", "modelId") or first_of(wrapper, "model", "modelId")
            yield PlacedEntry(place, LogEntry(request, response, model), record)
        elif request or response:
            yield from map(_of_pair, self._pair(place, wrapper, request, response))
        else:
            self._leave_unknown(place, record)

    def _pair(self, place: LogPlace, wrapper: Json, request: Json | None, response: Any) -> Iterator[Pair]:
        if (custom_id := wrapper.get("custom_id")) is not None:
            yield from self._batches.add(place, str(custom_id), request or response, is_request=bool(request))
        elif request:
            self._lines.add_request(place, wrapper, request)
        elif stream_format := format_of(response):
            yield from self._lines.add_chunk(place, wrapper, response, stream_format)
        else:
            yield from self._lines.add_reply(place, wrapper, response)

    def _leave_unknown(self, place: LogPlace, record: object) -> None:
        if not may_hold_call(record):
            self._omissions.skip(place, "neither a request nor a whole reply")
            return

        keys = ", ".join(record) if isinstance(record, dict) else "none"
        self._omissions.lose(place, f"a record of an unknown shape, with the keys {shorten(keys, _LONGEST_KEYS)}")


def _of_pair(pair: Pair) -> PlacedEntry:
    model = first_of(pair.request, "model", "modelId")
    advice = "" if pair.request else _LONE_ADVICE
    return PlacedEntry(pair.place, LogEntry(pair.request, pair.response, model, advice=advice))


def _after_prefix(text: str) -> Any:
    """The object that follows a time, a level or `data:`."""
    start = text.find("{")
    return json_or_none(text[start:]) if start > 0 else None
