"""Finding a request and a response in a provider's own form, whatever a logger wrapped them in."""

from typing import Any

from toolbench.core.types import Json
from toolbench.formats.logs.entry import FAILED, decoded
from toolbench.formats.logs.streams import chunks_in, is_chunk

_WRAPPERS = 3  # levels of objects around a request or a response, at most


def find_bodies(record: object) -> tuple[Json | None, Any]:
    """The outermost request, and the outermost reply or else the error that came in its place."""
    request = response = None
    has_failed = False

    level = record if isinstance(record, list) else [record]
    for _ in range(_WRAPPERS + 1):
        inner: list[object] = []
        for value in map(decoded, level):
            if response is None and is_reply(value):
                response = value
            if isinstance(value, dict):
                if request is None and _is_request(value):
                    request = value
                has_failed = has_failed or _is_failure(value)
                inner += _may_hold_bodies(value, is_request=value is request)

        if request is not None and response is not None:
            break
        level = inner

    if response is None and has_failed:
        return request, FAILED
    return request, response


def is_reply(value: object) -> bool:
    """Whole or streamed."""
    if not isinstance(value, dict):
        return bool(chunks_in(value)) or _is_one_message(value)
    if "stop_reason" in value or "stopReason" in value or value.get("role") == "assistant":
        return True
    return isinstance(value.get("choices"), list) or _has_output_items(value) or is_chunk(value)


def echoes_request(response: Any) -> bool:
    """The Responses API sends the tools back, so its replies can be read without their requests."""
    return isinstance(response, dict) and "tools" in response


def _may_hold_bodies(wrapper: Json, is_request: bool) -> list[object]:
    """The assistant's earlier turns, which a request holds, are not its reply."""
    if is_request:
        return [value for key, value in wrapper.items() if key not in ("messages", "input")]
    return list(wrapper.values())


def _is_request(value: Json) -> bool:
    if isinstance(value.get("messages"), list):
        return True

    # The Responses API has `input`, but so has a wrapper that keeps a whole request there as text.
    has_input = isinstance(value.get("input"), list | str)
    has_settings = "model" in value or "tools" in value
    return has_input and has_settings and not isinstance(decoded(value["input"]), dict)


def _has_output_items(value: Json) -> bool:
    output = value.get("output")
    return isinstance(output, list) and not chunks_in(output) and not _is_one_message(output)


def _is_one_message(value: object) -> bool:
    match value:
        case [{"type": _}]:
            return False
        case [{"role": "assistant"}]:
            return True
        case _:
            return False


def _is_failure(value: Json) -> bool:
    return bool(value.get("error") or value.get("errorCode"))
