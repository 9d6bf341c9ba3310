"""Pairing requests and replies that were logged apart. Nothing is guessed: that could give a reply another's tools."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from toolbench.core.scratch import scratch_database
from toolbench.core.types import Json
from toolbench.formats.logs.bodies import echoes_request
from toolbench.formats.logs.omissions import LogPlace, Omissions
from toolbench.formats.logs.streams import StreamFormat

_LINKS = ("request_id", "requestId", "req_id", "correlation_id", "call_id", "litellm_call_id")
_MOST_WAITING = 1000  # requests, and as many streams
_UNANSWERED = "a request that cannot be matched to a reply"
_UNASKED = "a reply that cannot be matched to its request"


class Pair(NamedTuple):
    place: LogPlace
    request: Json  # empty if it was not logged
    response: Any


class _WaitingRequest(NamedTuple):
    place: LogPlace
    body: Json
    link: str
    record_id: object  # may be shared with its reply, or may only number the lines


@dataclass
class _OpenStream:
    asked: Pair | None  # without its response; None if the request is in doubt
    place: LogPlace
    chunks: list[Json] = field(default_factory=list)


class LinePairing:
    """Within one file: by an id that both lines have, or else a reply follows the one request that is waiting."""

    def __init__(self, omissions: Omissions) -> None:
        self._omissions = omissions
        self._waiting: list[_WaitingRequest] = []  # unmatched, since the last time that none was in flight
        self._in_flight = 0
        self._streams: dict[str, _OpenStream] = {}

    def add_request(self, place: LogPlace, record: Json, body: Json) -> None:
        self._waiting.append(_WaitingRequest(place, body, _link(record), record.get("id")))
        self._in_flight += 1
        if len(self._waiting) > _MOST_WAITING:
            self._omissions.lose(self._waiting.pop(0).place, _UNANSWERED)

    def add_reply(self, place: LogPlace, record: Json, response: Any) -> Iterator[Pair]:
        yield from self._answered(place, self._claim(place, record), response, echo=response)

    def add_chunk(self, place: LogPlace, record: Json, chunk: Json, kind: StreamFormat) -> Iterator[Pair]:
        own_id = chunk.get("id") if kind.starts is None else None
        wrapper_id = record.get("id") if record is not chunk else None
        key = str(_link(record) or own_id or wrapper_id or "")
        is_start = kind.starts is not None and kind.starts(chunk)

        stream = self._streams.get(key)
        if stream and is_start:  # two streams that nothing tells apart
            self._claim(place, record)
            self._omissions.lose(stream.place, _UNASKED)
            stream.asked = None
        elif stream is None:
            if chunk.get("choices") == [] or chunk.get("type") == "ping":  # token counts, or keeping the line open
                return
            is_whole = is_start or kind.starts is None or self._in_flight == 1
            stream = _OpenStream(self._claim(place, record) if is_whole else None, place)
            self._streams[key] = stream

        stream.chunks.append(chunk)
        if kind.ends(chunk):
            yield from self._close(key)
        elif len(self._streams) > _MOST_WAITING:
            yield from self._close(next(iter(self._streams)))

    def finish(self) -> Iterator[Pair]:
        for key in list(self._streams):
            yield from self._close(key)
        self._give_up_waiting()

    def _close(self, key: str) -> Iterator[Pair]:
        stream = self._streams.pop(key)
        echo = stream.chunks[-1].get("response")
        yield from self._answered(stream.place, stream.asked, stream.chunks, echo)

    def _answered(self, place: LogPlace, asked: Pair | None, response: Any, echo: Any) -> Iterator[Pair]:
        if asked and asked.request:
            yield asked._replace(response=response)
        elif echoes_request(echo):
            yield Pair(place, echo, echo)
        elif asked:
            yield Pair(place, {}, response)
        else:
            self._omissions.lose(place, _UNASKED)

    def _claim(self, place: LogPlace, record: Json) -> Pair | None:
        """The request of the reply that starts here: an empty one if none was logged, and None if it is in doubt."""
        link = _link(record)
        candidates = [request for request in self._waiting if not (link and request.link) or request.link == link]
        if not candidates:
            return Pair(place, {}, None)

        if len(candidates) > 1 and record.get("id") is not None:
            candidates = [request for request in candidates if request.record_id == record["id"]]

        self._in_flight = max(self._in_flight - 1, 0)
        asked = None
        if len(candidates) == 1:
            [request] = candidates
            self._waiting.remove(request)
            asked = Pair(request.place, request.body, None)

        if not self._in_flight:
            self._give_up_waiting()
        return asked

    def _give_up_waiting(self) -> None:
        for request in self._waiting:
            self._omissions.lose(request.place, _UNANSWERED)
        self._waiting.clear()


class BatchPairing:
    """Across files, in any order, by `custom_id`. The halves wait on disk."""

    def __init__(self, omissions: Omissions) -> None:
        self._omissions = omissions
        self._database = scratch_database(self)
        self._database.execute("CREATE TABLE halves (id TEXT PRIMARY KEY, is_request, place, body)")

    def add(self, place: LogPlace, custom_id: str, body: Any, is_request: bool) -> Iterator[Pair]:
        query = "SELECT is_request, place, body FROM halves WHERE id = ?"
        waiting = self._database.execute(query, [custom_id]).fetchone()
        if waiting is None:
            row = [custom_id, is_request, json.dumps(place), json.dumps(body)]
            self._database.execute("INSERT INTO halves VALUES (?, ?, ?, ?)", row)
            return

        was_request, earlier_place, earlier_body = waiting
        earlier = LogPlace(*json.loads(earlier_place))
        if earlier_body is None or bool(was_request) == is_request:  # two batches number their requests alike
            self._database.execute("UPDATE halves SET body = NULL WHERE id = ?", [custom_id])
            for lost in [place] if earlier_body is None else [earlier, place]:
                self._omissions.lose(lost, "a custom_id that two batches share, so that each must be read on its own")
            return

        self._database.execute("DELETE FROM halves WHERE id = ?", [custom_id])
        if is_request:
            yield Pair(place, body, json.loads(earlier_body))
        else:
            yield Pair(earlier, json.loads(earlier_body), body)

    def finish(self) -> Iterator[Pair]:
        query = "SELECT is_request, place, body FROM halves WHERE body IS NOT NULL ORDER BY rowid"
        for is_request, stored_place, stored_body in self._database.execute(query):
            place = LogPlace(*json.loads(stored_place))
            body = json.loads(stored_body)
            if is_request:
                self._omissions.lose(place, _UNANSWERED)
            else:
                yield Pair(place, body if echoes_request(body) else {}, body)


def _link(record: Json) -> str:
    return next((str(record[key]) for key in _LINKS if record.get(key) is not None), "")
