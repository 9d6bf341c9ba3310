"""OpenAI's Responses wire format."""

from collections.abc import Iterator, Sequence

from toolbench.core.errors import RequestError
from toolbench.core.types import Ending, Json, Message, Reply, Usage
from toolbench.formats.call_arguments import make_call

PATH = "/responses"


def body(messages: Sequence[Message], functions: list[Json]) -> Json:
    # Left out, `store` keeps every prompt and `strict` constrains the decoding.
    tools = [{"type": "function", **function, "strict": False} for function in functions]
    items = [item for message in messages for item in _items(message)]
    return {"input": items, "store": False, **({"tools": tools} if tools else {})}


def parse(raw: Json) -> Reply:
    status = raw.get("status") or "completed"
    if status not in ("completed", "incomplete"):
        raise RequestError(f"the provider gave up on the reply ({status})", "retry")
    parts = [part for item in raw["output"] if item["type"] == "message" for part in item["content"]]
    calls = tuple(
        make_call(str(item.get("name") or ""), item.get("arguments"), item.get("call_id") or "")
        for item in raw["output"]
        if item["type"] == "function_call"
    )
    filtered = (raw.get("incomplete_details") or {}).get("reason") == "content_filter"
    refused = filtered or any(part["type"] == "refusal" for part in parts)
    ending: Ending = "refused" if refused else "length" if status == "incomplete" else "done"
    text = "".join(part.get("text") or part.get("refusal") or "" for part in parts)
    return Reply(text, calls, ending, usage=_usage(raw.get("usage")))


def _usage(counts: Json | None) -> Usage | None:
    if not counts or counts.get("input_tokens") is None:
        return None
    details = counts.get("input_tokens_details") or {}
    return Usage(
        input_tokens=int(counts["input_tokens"]),
        output_tokens=int(counts.get("output_tokens") or 0),
        cache_read_tokens=int(details.get("cached_tokens") or 0),
        cache_write_tokens=int(details.get("cache_write_tokens") or 0),
        reasoning_tokens=int((counts.get("output_tokens_details") or {}).get("reasoning_tokens") or 0),
    )


def _items(message: Message) -> Iterator[Json]:
    if message.answers:
        yield {"type": "function_call_output", "call_id": message.answers.id, "output": message.content}
        return
    # Nothing is stored, so reasoning can go back only in its encrypted form.
    yield from (item for item in (message.raw or {}).get("output", ()) if item.get("encrypted_content"))
    if message.content or not message.calls:
        yield {"role": message.role, "content": message.content}
    for call in message.calls:
        yield {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.raw_arguments}
