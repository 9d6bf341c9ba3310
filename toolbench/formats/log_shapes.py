"""Finding a request or a response in OpenAI's or Anthropic's form, whatever a logger wrapped it in."""

import json
from collections.abc import Callable
from dataclasses import replace

from toolbench.core.errors import RequestError
from toolbench.core.files import tamed
from toolbench.core.types import Json, Reply
from toolbench.formats.wire import chat, messages, responses

_WRAPPERS = 3  # levels of objects around a request or a response, at most


def find_request(record: object) -> Json | None:
    return _find(record, _is_request)


def find_response(record: object) -> Json | None:
    """A reply, or else the error that came in its place."""
    return _find(record, _is_reply) or _find(record, _is_failure)


def echoes_request(response: Json) -> bool:
    """The Responses API sends the tools back, so its replies can be read without their requests."""
    return _is_reply(response) and "tools" in response


def parse_response(response: Json) -> Reply | None:
    """None if the request failed."""
    if not _is_reply(response):
        return None

    is_bare_chat_message = response.get("role") == "assistant" and not isinstance(response.get("content"), list)
    if is_bare_chat_message:
        response = {"choices": [{"message": response}]}

    try:
        reply = _parse_whatever_the_usage(response)
    except RequestError:
        return None
    return replace(reply, model=str(response.get("model") or ""))


def _parse_whatever_the_usage(response: Json) -> Reply:
    try:
        return _parse(response)
    except (ValueError, OverflowError):  # token counts that were redacted; the call stands
        return _parse({**response, "usage": None})


def _parse(response: Json) -> Reply:
    if "choices" in response:
        return chat.parse(response)
    if "output" in response:
        return responses.parse(response)
    return messages.parse(response)


def _find(record: object, is_wanted: Callable[[Json], bool]) -> Json | None:
    """The outermost object of the wanted kind."""
    level = record if isinstance(record, list) else [record]
    for _ in range(_WRAPPERS + 1):
        next_level: list[object] = []
        for value in map(_decoded, level):
            if not isinstance(value, dict):
                continue
            if is_wanted(value):
                return value
            next_level += value.values()
        level = next_level
    return None


def _decoded(value: object) -> object:
    """A proxy logs a body as the text that it was."""
    if not (isinstance(value, str) and value.startswith("{")):
        return value
    try:
        return tamed(json.loads(value))
    except (ValueError, RecursionError):
        return value


def _is_request(value: Json) -> bool:
    if isinstance(value.get("messages"), list):
        return True

    # The Responses API has `input`, but so has a wrapper that keeps a whole request there as text.
    has_input = isinstance(value.get("input"), list | str)
    has_settings = "model" in value or "tools" in value
    return has_input and has_settings and not isinstance(_decoded(value["input"]), dict)


def _is_reply(value: Json) -> bool:
    if "stop_reason" in value or value.get("role") == "assistant":
        return True

    is_stream_chunk = str(value.get("object")).endswith("chunk")
    has_output = isinstance(value.get("choices"), list) or isinstance(value.get("output"), list)
    return has_output and not is_stream_chunk


def _is_failure(value: Json) -> bool:
    return bool(value.get("error"))
