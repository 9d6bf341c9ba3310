"""Reading logged requests and replies in OpenAI's or Anthropic's form, whatever the logger wrapped them in."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from toolbench.core.errors import RequestError
from toolbench.core.files import read_records, tamed
from toolbench.core.types import Json, Reply
from toolbench.formats import requests
from toolbench.formats.wire import chat, messages, responses

_WRAPPERS = 3  # levels of objects around a request or a reply


@dataclass(frozen=True)
class Exchange:
    line: int
    model: str
    tools: list[Any]  # as they were sent
    said: list[str]  # by the user, in order
    is_free: bool  # whether `tool_choice` left the choice to the model
    reply: Reply | None  # None if the request failed


@dataclass
class LogFile:
    path: Path
    skipped: Counter[str] = field(default_factory=Counter)  # by cause
    first_skipped: dict[str, int] = field(default_factory=dict)

    def skip(self, line: int, cause: str) -> None:
        self.skipped[cause] += 1
        self.first_skipped.setdefault(cause, line)

    def exchanges(self) -> Iterator[Exchange]:
        """A line holds a request with its reply, or a request alone with its reply on the next."""
        waiting, in_flight = list[tuple[int, Json]](), 0  # the requests since none was last in flight
        for line, record in read_records(self.path):
            request, reply = _find(record, _is_request), _find(record, _is_reply) or _find(record, _is_failure)
            if request and reply:
                yield from self._exchange(line, request, reply)
            elif request:
                waiting.append((line, request))
                in_flight += 1
            elif reply:
                if len(waiting) == 1:
                    yield from self._exchange(*waiting.pop(), reply)
                elif _is_reply(reply) and "tools" in reply:  # Responses sends the tools back
                    yield from self._exchange(line, reply, reply)
                else:  # a guess could give it another request's order of tools
                    self.skip(line, "a reply that cannot be matched to its request")
                if not (in_flight := max(in_flight - 1, 0)):
                    self._give_up(waiting)
            else:
                self.skip(line, "not JSON" if record is None else "neither a request nor a whole reply")
        self._give_up(waiting)

    def _give_up(self, waiting: list[tuple[int, Json]]) -> None:
        for line, _ in waiting:
            self.skip(line, "a request that cannot be matched to a reply")
        waiting.clear()

    def _exchange(self, line: int, request: Json, raw: Json) -> Iterator[Exchange]:
        try:
            reply, said = _reply(raw), requests.said(request.get("messages") or request.get("input"))
        except (LookupError, TypeError, AttributeError, ValueError):
            self.skip(line, "a request or reply of an unknown shape")
            return
        tools = request.get("tools") or request.get("functions")
        if not isinstance(tools, list):
            self.skip(line, "a request without tools")
            return
        is_free = requests.is_free(request.get("tool_choice") or request.get("function_call"))
        yield Exchange(line, str(request.get("model") or raw.get("model") or "unknown"), tools, said, is_free, reply)


def _find(record: Any, wanted: Callable[[Json], bool]) -> Json | None:
    level = record if isinstance(record, list) else [record]
    for _ in range(_WRAPPERS + 1):
        objects = [value for value in map(_decoded, level) if isinstance(value, dict)]
        if found := next(filter(wanted, objects), None):
            return found
        level = [value for entry in objects for value in entry.values()]
    return None


def _decoded(value: Any) -> Any:
    """A proxy logs a body as the text that it was."""
    if isinstance(value, str) and value.startswith("{"):
        with suppress(ValueError, RecursionError):
            return tamed(json.loads(value))
    return value


def _is_request(value: Json) -> bool:
    spoken = isinstance(value.get("input"), list | str) and bool(value.keys() & {"model", "tools"})
    return isinstance(value.get("messages"), list) or (spoken and not isinstance(_decoded(value["input"]), dict))


def _is_reply(value: Json) -> bool:
    is_message = "stop_reason" in value or value.get("role") == "assistant"
    is_whole = not str(value.get("object")).endswith("chunk")
    return is_message or (is_whole and any(isinstance(value.get(key), list) for key in ("choices", "output")))


def _is_failure(value: Json) -> bool:
    return bool(value.get("error"))


def _reply(raw: Json) -> Reply | None:
    if not _is_reply(raw):
        return None
    if raw.get("role") == "assistant" and not isinstance(raw.get("content"), list):
        raw = {"choices": [{"message": raw}]}  # the message alone
    wire = chat if "choices" in raw else responses if "output" in raw else messages
    with suppress(RequestError):
        try:
            reply: Reply = wire.parse(raw)
        except (ValueError, OverflowError):  # token counts that were redacted; the call stands
            reply = wire.parse({**raw, "usage": None})
        return replace(reply, model=str(raw.get("model") or ""))
    return None
