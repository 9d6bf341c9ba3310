"""Reading a logged reply, with the code that reads an audit's."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from toolbench.core.errors import RequestError
from toolbench.core.types import Json, Reply
from toolbench.formats.logs.entry import FAILED, decoded
from toolbench.formats.logs.streams import chunks_in, is_chunk, joined
from toolbench.formats.wire import chat, converse, messages, responses
from toolbench.formats.wire.unread import unknown_key

MISSHAPEN = (LookupError, TypeError, AttributeError, ValueError)
"""What a reader raises on a record that is not of the shape that it expects."""

# Under these, a tool's name is no sign of a call by this reply.
_LISTINGS = r"tools|functions|definitions|references|tool_?choice"
_IN_REPLY = re.compile(_LISTINGS, re.IGNORECASE)
_IN_RECORD = re.compile(rf"{_LISTINGS}|input|prompt|messages|param|config|metadata|serialized", re.IGNORECASE)


def whole_response(response: Any) -> tuple[Json, bool]:
    """A reply in a wire format, from that or any part or stream of one, and whether it was logged to its end."""
    response = decoded(response)
    if chunks := chunks_in([response] if is_chunk(response) else response):
        return joined(chunks)

    match response:
        case {"output": dict(wrapped)} if "message" not in wrapped:
            return whole_response(wrapped)
        case {"choices": _} | {"output": _}:
            return response, True
        case {"error": error} if error and "role" not in response:
            return FAILED, True
        case {"stop_reason": _, "content": list()} if "tool_calls" not in response:
            return response, True
        case {"role": _} | {"tool_calls": _} | {"content": _}:
            choice = {"message": response, "finish_reason": response.get("finish_reason")}
            return {"choices": [choice], "model": response.get("model"), "usage": response.get("usage")}, True
        case {"type": _}:
            return {"output": [response]}, True
        case [{"type": _}, *_]:
            return {"output": response}, True
        case [message]:
            return whole_response(message)
        case str():
            return {"choices": [{"message": {"content": response}}]}, True
        case _:
            raise ValueError("not a reply")


def read_reply(response: Json) -> Reply | None:
    """None if the request failed."""
    if response.get("error") and not any(response.get(key) for key in ("choices", "output", "content")):
        return None

    try:
        return _parse_whatever_the_usage(response)
    except RequestError:
        return None


def with_stray_name(reply: Reply, response: Json, record: object, names: Collection[str]) -> Reply:
    """A reply without calls is unread if a tool's name stands in its record where no reader looked."""
    key = _key_of_name(response, names, _IN_REPLY) or _key_of_name(record, names, _IN_RECORD)
    if key is None:
        return reply
    return replace(reply, ending="malformed", unread=reply.unread or f"a tool's name under {unknown_key(key)}")


def _parse_whatever_the_usage(response: Json) -> Reply:
    try:
        return _parse(response)
    except (*MISSHAPEN, OverflowError):  # token counts that were redacted; the call stands
        return _parse({**response, "usage": None})


def _parse(response: Json) -> Reply:
    if "choices" in response:
        return chat.parse(response)
    if isinstance(response.get("output"), dict):
        return converse.parse(response)
    if "output" in response:
        return responses.parse(response)
    return messages.parse(response)


def _key_of_name(value: object, names: Collection[str], passed_over: re.Pattern[str]) -> str | None:
    pending = [("", value, passed_over)]
    while pending:
        key, value, passed_over = pending.pop()
        value = decoded(value)
        if key.startswith(("output", "response")):
            passed_over = _IN_REPLY

        if isinstance(value, dict):
            pending += [(inner, item, passed_over) for inner, item in value.items() if not passed_over.search(inner)]
        elif isinstance(value, list | tuple):
            pending += [(key, item, passed_over) for item in value]
        elif isinstance(value, str) and value in names:
            return key
    return None
