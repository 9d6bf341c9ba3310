"""Anthropic's Messages wire format."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from toolbench.core.types import Ending, Json, Message, Reply, Usage
from toolbench.formats.call_arguments import make_call

PATH = "/v1/messages"
_ENDINGS: dict[str, Ending] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refused",
    "schema_enforcement_failed": "malformed",
}


def body(messages: Sequence[Message], functions: list[Json]) -> Json:
    system = "\n\n".join(message.content for message in messages if message.role == "system")
    spoken = (message for message in messages if message.role != "system")
    turns = [
        {"role": role, "content": [block for message in run for block in _blocks(message)]}
        for role, run in groupby(spoken, lambda message: "assistant" if message.role == "assistant" else "user")
    ]
    for turn in turns:
        match turn["content"]:
            case [{"type": "text", "text": text}]:
                turn["content"] = text
    tools = [{"name": f["name"], "description": f["description"], "input_schema": f["parameters"]} for f in functions]
    return {"messages": turns, **({"system": system} if system else {}), **({"tools": tools} if tools else {})}


def parse(raw: Json) -> Reply:
    calls = tuple(
        make_call(str(block.get("name") or ""), block.get("input"), block.get("id") or "")
        for block in raw["content"]
        if block["type"] == "tool_use"
    )
    text = "".join(block["text"] for block in raw["content"] if block["type"] == "text")
    return Reply(text, calls, _ENDINGS.get(str(raw.get("stop_reason")), "done"), usage=_usage(raw.get("usage")))


def _usage(counts: Json | None) -> Usage | None:
    if not counts or counts.get("input_tokens") is None:
        return None
    read, written = (int(counts.get(f"cache_{kind}_input_tokens") or 0) for kind in ("read", "creation"))
    return Usage(int(counts["input_tokens"]) + read + written, int(counts.get("output_tokens") or 0), read, written)


def _blocks(message: Message) -> Iterator[Json]:
    if message.answers:
        yield {"type": "tool_result", "tool_use_id": message.answers.id, "content": message.content}
        return
    yield from (block for block in (message.raw or {}).get("content", ()) if block["type"].endswith("thinking"))
    if message.content or not message.calls:
        yield {"type": "text", "text": message.content}
    for call in message.calls:
        yield {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments or {}}
