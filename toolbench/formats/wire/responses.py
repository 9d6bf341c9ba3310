"""OpenAI's Responses wire format."""

from collections.abc import Iterator, Sequence

from toolbench.core.errors import RequestError
from toolbench.core.types import Call, Ending, Json, Message, Reply, Usage
from toolbench.formats.call_arguments import make_call
from toolbench.formats.wire.usage import token_count

PATH = "/responses"


def body(messages: Sequence[Message], functions: list[Json]) -> Json:
    items = [item for message in messages for item in _items(message)]

    # Left out, `store` keeps every prompt and `strict` constrains the decoding.
    request: Json = {"input": items, "store": False}
    if functions:
        request["tools"] = [{"type": "function", **function, "strict": False} for function in functions]
    return request


def parse(raw: Json) -> Reply:
    status = raw.get("status") or "completed"
    if status not in ("completed", "incomplete"):
        raise RequestError(f"the provider gave up on the reply ({status})", "retry")

    parts: list[Json] = []
    calls = []
    for item in raw["output"]:
        if item["type"] == "message":
            parts += item["content"]
        elif item["type"] == "function_call":
            calls.append(_call(item))

    ending = _ending(raw, parts)
    text = "".join(_text(part) for part in parts)
    return Reply(text, tuple(calls), ending, usage=_usage(raw.get("usage")))


def _call(item: Json) -> Call:
    name = str(item.get("name") or "")
    call_id = item.get("call_id") or ""
    return make_call(name, item.get("arguments"), call_id)


def _text(part: Json) -> str:
    return part.get("text") or part.get("refusal") or ""


def _ending(raw: Json, parts: Sequence[Json]) -> Ending:
    why_incomplete = raw.get("incomplete_details") or {}
    if why_incomplete.get("reason") == "content_filter":
        return "refused"
    if any(part["type"] == "refusal" for part in parts):
        return "refused"
    if raw.get("status") == "incomplete":
        return "length"
    return "done"


def _usage(counts: Json | None) -> Usage | None:
    if not counts or counts.get("input_tokens") is None:
        return None

    input_details = counts.get("input_tokens_details")
    output_details = counts.get("output_tokens_details")
    return Usage(
        input_tokens=int(counts["input_tokens"]),
        output_tokens=token_count(counts, "output_tokens"),
        cache_read_tokens=token_count(input_details, "cached_tokens"),
        cache_write_tokens=token_count(input_details, "cache_write_tokens"),
        reasoning_tokens=token_count(output_details, "reasoning_tokens"),
    )


def _items(message: Message) -> Iterator[Json]:
    if message.answers:
        yield {"type": "function_call_output", "call_id": message.answers.id, "output": message.content}
        return

    # Nothing is stored, so reasoning can go back only in its encrypted form.
    received = message.raw or {}
    for item in received.get("output", ()):
        if item.get("encrypted_content"):
            yield item

    # The provider asks for the phase of each of its messages back.
    phased = [item for item in received.get("output", ()) if item.get("phase") and item["type"] == "message"]
    if phased:
        for item in phased:
            said = message.content if len(phased) == 1 else "".join(map(_text, item["content"]))
            yield {"role": message.role, "content": said, "phase": item["phase"]}
    elif message.content or not message.calls:
        yield {"role": message.role, "content": message.content}
    for call in message.calls:
        yield {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.raw_arguments}
