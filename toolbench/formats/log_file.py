"""Pairing the requests in a log file with their replies."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from toolbench.core.records import read_records
from toolbench.core.types import Json, Reply
from toolbench.formats import requests
from toolbench.formats.log_shapes import echoes_request, find_request, find_response, parse_response


@dataclass(frozen=True)
class Exchange:
    line: int
    model: str
    tools: list[Any]  # as they were sent
    said: list[str]  # by the user, in order
    is_free: bool  # whether `tool_choice` left the choice to the model
    reply: Reply | None  # None if the request failed


class _WaitingRequest(NamedTuple):
    line: int
    body: Json


class LogFile:
    """A line holds a request with its reply, or a request alone with its reply on a later line."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._skipped = Counter[str]()  # lines, by cause
        self._first_skipped: dict[str, int] = {}  # the line's number, by cause
        self._waiting: list[_WaitingRequest] = []  # unmatched, since the last time that none was in flight
        self._in_flight = 0

    def exchanges(self) -> Iterator[Exchange]:
        for line, record, _ in read_records(self.path):
            exchange = self._read_line(line, record)
            if exchange:
                yield exchange
        self._give_up_waiting()

    def skip(self, line: int, cause: str) -> None:
        self._skipped[cause] += 1
        self._first_skipped.setdefault(cause, line)

    def describe_skipped(self) -> str:
        """Empty if no line was skipped."""
        causes = []
        for cause, times in self._skipped.items():
            causes.append(f"{times:,} × {cause} (first: line {self._first_skipped[cause]})")
        return "; ".join(causes)

    def _read_line(self, line: int, record: object) -> Exchange | None:
        """The exchange that this line completes, if any."""
        request = find_request(record)
        response = find_response(record)

        if request and response:
            return self._exchange(line, request, response)
        if response:
            return self._answer_waiting(line, response)

        if request:
            self._waiting.append(_WaitingRequest(line, request))
            self._in_flight += 1
        elif record is None:
            self.skip(line, "not JSON")
        else:
            self.skip(line, "neither a request nor a whole reply")
        return None

    def _answer_waiting(self, line: int, response: Json) -> Exchange | None:
        self._in_flight = max(self._in_flight - 1, 0)
        if len(self._waiting) == 1:
            request = self._waiting.pop()
            return self._exchange(request.line, request.body, response)

        exchange = None
        if echoes_request(response):
            exchange = self._exchange(line, request=response, response=response)
        else:  # a guess could give it another request's order of tools
            self.skip(line, "a reply that cannot be matched to its request")

        if not self._in_flight:
            self._give_up_waiting()
        return exchange

    def _give_up_waiting(self) -> None:
        for request in self._waiting:
            self.skip(request.line, "a request that cannot be matched to a reply")
        self._waiting.clear()

    def _exchange(self, line: int, request: Json, response: Json) -> Exchange | None:
        try:
            reply = parse_response(response)
            said = requests.user_turns(request.get("messages") or request.get("input"))
        except (LookupError, TypeError, AttributeError, ValueError):
            self.skip(line, "a request or reply of an unknown shape")
            return None

        tools = request.get("tools") or request.get("functions")
        if not isinstance(tools, list):
            self.skip(line, "a request without tools")
            return None

        model = request.get("model") or response.get("model") or "unknown"
        tool_choice = request.get("tool_choice") or request.get("function_call")
        return Exchange(line, str(model), tools, said, requests.is_free(tool_choice), reply)
