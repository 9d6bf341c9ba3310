"""Anthropic's Messages wire format."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from toolbench.core.types import Ending, Json, Message, Reply, Usage
from toolbench.formats.wire.blocks import read_blocks
from toolbench.formats.wire.unread import with_unread
from toolbench.formats.wire.usage import token_count

PATH = "/v1/messages"
_ENDINGS: dict[str, Ending] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refused",
    "schema_enforcement_failed": "malformed",
}


def body(messages: Sequence[Message], functions: list[Json]) -> Json:
    # The two sides must alternate, so messages in a row from one side make one turn.
    spoken = [message for message in messages if message.role != "system"]
    turns = [_turn(side, in_a_row) for side, in_a_row in groupby(spoken, _side)]
    request: Json = {"messages": turns}

    instructions = [message.content for message in messages if message.role == "system"]
    if system := "\n\n".join(instructions):
        request["system"] = system
    if functions:
        request["tools"] = [_tool(function) for function in functions]
    return request


def mark_prefix(request: Json) -> None:
    """Have the provider cache the tools, and the instructions that it reads after them. The query stays unmarked."""
    mark = {"cache_control": {"type": "ephemeral"}}
    if "tools" in request:
        request["tools"][-1] |= mark
    if "system" in request:
        request["system"] = [{"type": "text", "text": request["system"], **mark}]


def parse(raw: Json) -> Reply:
    blocks = raw["content"]
    if not isinstance(blocks, list):
        raise TypeError("the content should be a list")
    parts = read_blocks(blocks)

    reason = str(raw.get("stop_reason"))
    ending = _ENDINGS.get(reason, "done")
    reply = Reply(parts.text, tuple(parts.calls), ending, usage=_usage(raw.get("usage")))
    return with_unread(reply, parts.unread, says_it_called=reason == "tool_use")


def _usage(counts: Json | None) -> Usage | None:
    if not counts or counts.get("input_tokens") is None:
        return None

    uncached = int(counts["input_tokens"])
    read = token_count(counts, "cache_read_input_tokens")
    written = token_count(counts, "cache_creation_input_tokens")
    return Usage(
        input_tokens=uncached + read + written,
        output_tokens=token_count(counts, "output_tokens"),
        cache_read_tokens=read,
        cache_write_tokens=written,
        reasoning_tokens=token_count(counts.get("output_tokens_details"), "thinking_tokens"),
    )


def _tool(function: Json) -> Json:
    return {
        "name": function["name"],
        "description": function["description"],
        "input_schema": function["parameters"],
    }


def _side(message: Message) -> str:
    """A tool's result comes from the user's side."""
    return "assistant" if message.role == "assistant" else "user"


def _turn(side: str, messages: Iterable[Message]) -> Json:
    blocks = [block for message in messages for block in _blocks(message)]
    match blocks:
        case [{"type": "text", "text": text}]:
            return {"role": side, "content": text}
        case _:
            return {"role": side, "content": blocks}


def _blocks(message: Message) -> Iterator[Json]:
    if message.answers:
        yield {"type": "tool_result", "tool_use_id": message.answers.id, "content": message.content}
        return

    received = message.raw or {}
    for block in received.get("content", ()):
        if block["type"].endswith("thinking"):  # the provider wants it back, plain or redacted
            yield block

    if message.content or not message.calls:
        yield {"type": "text", "text": message.content}
    for call in message.calls:
        yield {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments or {}}
