"""Putting a streamed reply together again, in each wire format."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from toolbench.core.records import json_or_none
from toolbench.core.types import Json
from toolbench.formats.logs.entry import FAILED

_MESSAGES_EVENTS = (
    *("message_start", "message_delta", "message_stop", "ping"),
    *("content_block_start", "content_block_delta", "content_block_stop"),
)
_CONVERSE_EVENTS = {"messageStart", "contentBlockStart", "contentBlockDelta", "contentBlockStop", "messageStop"}
_RESPONSES_ENDS = ("response.completed", "response.incomplete", "response.failed")
_GROWING_TEXTS = ("content", "refusal", "reasoning", "reasoning_content")


class StreamFormat(NamedTuple):
    holds: Callable[[Json], bool]
    starts: Callable[[Json], bool] | None  # None if every chunk has its reply's id
    ends: Callable[[Json], bool]
    join: Callable[[Sequence[Json]], Json]


def format_of(chunk: object) -> StreamFormat | None:
    if not isinstance(chunk, dict):
        return None
    for stream_format in _FORMATS:
        if stream_format.holds(chunk):
            return stream_format
    return None


def is_chunk(value: object) -> bool:
    return format_of(value) is not None


def chunks_in(value: object) -> list[Json]:
    """The chunks in a list of them, or in the text of server-sent events. Empty if it is neither."""
    if isinstance(value, str) and value.lstrip().startswith(("data:", "event:", ":")):
        value = [line for line in value.split("\n") if line.startswith("data:")]
    if not (isinstance(value, list) and any(is_chunk(_event(item)) for item in value[:2])):
        return []
    return [event for event in map(_event, value) if isinstance(event, dict)]


def joined(chunks: Sequence[Json]) -> tuple[Json, bool]:
    """The reply as it would have come unstreamed, and whether its stream reached the end."""
    if any(chunk.get("error") for chunk in chunks):
        return FAILED, True

    stream_format = next(filter(None, map(format_of, chunks)))
    own = [chunk for chunk in chunks if stream_format.holds(chunk)]
    return stream_format.join(own), any(map(stream_format.ends, own))


def _event(item: object) -> Any:
    if isinstance(item, str):
        return json_or_none(item.removeprefix("data:"))
    return item


def _is_chat_chunk(chunk: Json) -> bool:
    match chunk.get("choices"):
        case [{"message": dict()}, *_]:
            return False
        case [{"delta": _}, *_]:
            return True
        case list():
            return str(chunk.get("object")).endswith("chunk") or chunk.get("object") == ""  # Azure's first has none
        case _:
            return False


def _ends_chat(chunk: Json) -> bool:
    return any(choice.get("finish_reason") for choice in _first_choices(chunk))


def _first_choices(chunk: Json) -> list[Json]:
    return [choice for choice in chunk["choices"] if not choice.get("index")]


def _join_chat(chunks: Sequence[Json]) -> Json:
    message: Json = {}
    calls: list[Json] = []
    reply: Json = {"choices": [{"message": message}]}
    for chunk in chunks:
        reply |= {key: chunk[key] for key in ("model", "usage") if chunk.get(key)}
        for choice in _first_choices(chunk):
            if reason := choice.get("finish_reason"):
                reply["choices"][0]["finish_reason"] = reason
            _add_delta(choice.get("delta") or {}, message, calls)

    message["tool_calls"] = calls
    return reply


def _add_delta(delta: Json, message: Json, calls: list[Json]) -> None:
    for key, value in delta.items():
        if not value:
            continue
        if key == "tool_calls":
            for piece in value:
                _add_call_piece(piece, calls)
        elif key == "function_call":
            _add_call_piece({"function": value}, calls)
        elif key in _GROWING_TEXTS:
            message[key] = message[key] + value if key in message else value
        else:
            message[key] = value


def _add_call_piece(piece: Json, calls: list[Json]) -> None:
    """Some servers give every call the index 0, so a new id also starts a new call."""
    index = piece.get("index") or 0
    call = next((call for call in reversed(calls) if call["index"] == index), None)
    if call is None or (piece.get("id") and call["id"] and piece["id"] != call["id"]):
        call = {"index": index, "id": piece.get("id"), "name": "", "arguments": ""}
        calls.append(call)

    function = piece.get("function") or piece.get("custom") or {}
    name = function.get("name") or ""
    if name != call["name"]:  # some repeat the whole name in every chunk
        call["name"] += name

    arguments = function.get("arguments") or function.get("input") or ""
    call["arguments"] = call["arguments"] + arguments if isinstance(arguments, str) else arguments


def _join_responses(chunks: Sequence[Json]) -> Json:
    reply: Json = {}
    items: dict[object, Json] = {}
    for chunk in chunks:
        reply |= chunk.get("response") or {}
        if item := chunk.get("item"):
            items[chunk.get("output_index", item.get("id"))] = item

    if reply.get("status") == "in_progress":
        del reply["status"]
    return {**reply, "output": reply.get("output") or list(items.values())}


def _join_messages(chunks: Sequence[Json]) -> Json:
    reply: Json = {"stop_reason": None}
    usage: Json = {}
    blocks: dict[int, Json] = {}
    for chunk in chunks:
        match chunk:
            case {"type": "message_start", "message": message}:
                reply |= message
                usage |= message.get("usage") or {}
            case {"type": "content_block_start"}:
                blocks[chunk["index"]] = dict(chunk["content_block"])
            case {"type": "content_block_delta", "delta": {"text": text}}:
                _extend(blocks[chunk["index"]], "text", text)
            case {"type": "content_block_delta", "delta": {"partial_json": text}}:
                _extend(blocks[chunk["index"]], "input", text)
            case {"type": "message_delta"}:
                reply |= chunk["delta"]
                usage |= {key: value for key, value in (chunk.get("usage") or {}).items() if value}
    return {**reply, "content": [*(reply.get("content") or ()), *blocks.values()], "usage": usage}


def _join_converse(chunks: Sequence[Json]) -> Json:
    reason = None
    blocks: dict[int, Json] = {}
    for chunk in chunks:
        match chunk:
            case {"contentBlockStart": event}:
                blocks[event["contentBlockIndex"]] = dict(event["start"])
            case {"contentBlockDelta": {"delta": {"toolUse": {"input": text}}} as event}:
                _extend(blocks[event["contentBlockIndex"]]["toolUse"], "input", text)
            case {"contentBlockDelta": {"delta": {"text": text}} as event}:
                _extend(blocks.setdefault(event["contentBlockIndex"], {}), "text", text)
            case {"messageStop": event}:
                reason = event.get("stopReason")
    return {"output": {"message": {"content": list(blocks.values())}}, "stopReason": reason}


def _extend(block: Json, key: str, text: str) -> None:
    so_far = block.get(key)
    block[key] = so_far + text if isinstance(so_far, str) else text


_FORMATS = (
    StreamFormat(holds=_is_chat_chunk, starts=None, ends=_ends_chat, join=_join_chat),
    StreamFormat(
        holds=lambda chunk: str(chunk.get("type")).startswith("response."),
        starts=lambda chunk: chunk["type"] == "response.created",
        ends=lambda chunk: chunk["type"] in _RESPONSES_ENDS,
        join=_join_responses,
    ),
    StreamFormat(
        holds=lambda chunk: chunk.get("type") in _MESSAGES_EVENTS,
        starts=lambda chunk: chunk["type"] == "message_start",
        ends=lambda chunk: chunk["type"] == "message_stop",
        join=_join_messages,
    ),
    StreamFormat(
        holds=lambda chunk: not _CONVERSE_EVENTS.isdisjoint(chunk),
        starts=lambda chunk: "messageStart" in chunk,
        ends=lambda chunk: "messageStop" in chunk,
        join=_join_converse,
    ),
)
