"""OpenAI's Responses wire format."""

from collections.abc import Iterator, Sequence

from toolbench.core.errors import RequestError
from toolbench.core.types import Ending, Json, Message, Reply, Usage
from toolbench.formats.wire.blocks import ReplyParts, read_blocks
from toolbench.formats.wire.unread import with_unread
from toolbench.formats.wire.usage import token_count

PATH = "/responses"
_NAMED_CALLS = ("function_call", "custom_tool_call", "mcp_call", "mcp_approval_request")
_BUILT_IN_CALLS = {
    *("web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call", "computer_call"),
    *("shell_call", "local_shell_call", "apply_patch_call", "clock_call", "video_read_call", "video_metadata_call"),
}
_SILENT = {
    *("reasoning", "reasoning_deadline", "compaction", "current_time_reminder", "configuration_update", "program"),
    *("tool_search_call", "additional_tools", "mcp_list_tools", "mcp_approval_response"),
}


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

    parts = ReplyParts()
    for item in raw["output"]:
        _add_item(item, parts)

    reply = Reply(parts.text, tuple(parts.calls), _ending(raw), usage=_usage(raw.get("usage")))
    return with_unread(reply, parts.unread)


def _add_item(item: Json, parts: ReplyParts) -> None:
    kind = item["type"]
    if kind == "message":
        said = read_blocks(item["content"])
        parts.texts += said.texts
        parts.calls += said.calls
        parts.unread += said.unread
    elif kind in _NAMED_CALLS:
        parts.add_call(item, item.get("call_id"), is_free_text=kind == "custom_tool_call")
    elif kind in _BUILT_IN_CALLS:
        parts.add_call({"name": kind.removesuffix("_call")}, item.get("call_id"))
    elif kind not in _SILENT and not kind.endswith("_output"):
        parts.add_unknown(item)


def _ending(raw: Json) -> Ending:
    why_incomplete = raw.get("incomplete_details") or {}
    if why_incomplete.get("reason") == "content_filter":
        return "refused"

    messages = [item for item in raw["output"] if item["type"] == "message"]
    if any(part["type"] == "refusal" for message in messages for part in message["content"]):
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
            said = message.content if len(phased) == 1 else read_blocks(item["content"]).text
            yield {"role": message.role, "content": said, "phase": item["phase"]}
    elif message.content or not message.calls:
        yield {"role": message.role, "content": message.content}
    for call in message.calls:
        yield {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.raw_arguments}
