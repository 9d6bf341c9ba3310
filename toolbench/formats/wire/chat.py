"""The Chat Completions wire format."""

from collections.abc import Sequence

from toolbench.core.errors import RequestError
from toolbench.core.types import Call, Ending, Json, Message, Reply, Usage
from toolbench.formats.wire.blocks import ReplyParts, read_blocks
from toolbench.formats.wire.unread import unknown_keys, with_unread
from toolbench.formats.wire.usage import token_count

PATH = "/chat/completions"
_GAVE_UP = ("insufficient_system_resource", "aborted", "abort", "error")
_MESSAGE_KEYS = {
    *("role", "name", "id", "type", "content", "refusal", "tool_calls", "function_call"),
    *("reasoning", "reasoning_content", "reasoning_details", "thinking", "thinking_blocks", "channel"),
    *("annotations", "audio", "images", "extra_content", "provider_specific_fields"),
    *("model", "usage", "status", "phase", "finish_reason", "stop_reason"),  # a log may keep these in the message
}


def body(messages: Sequence[Message], functions: list[Json]) -> Json:
    request: Json = {"messages": [_turn(message) for message in messages]}
    if functions:
        request["tools"] = [{"type": "function", "function": function} for function in functions]
    return request


def sign_foreign_calls(request: Json) -> None:
    """Gemini refuses an earlier call without its signature, and has a stand-in for those that it did not make."""
    for turn in request["messages"]:
        calls = turn.get("tool_calls", ())
        if calls and not any("extra_content" in call for call in calls):
            calls[0]["extra_content"] = {"google": {"thought_signature": "skip_thought_signature_validator"}}


def parse(raw: Json) -> Reply:
    choice = raw["choices"][0]
    reason = str(choice.get("finish_reason"))
    if reason in _GAVE_UP:
        raise RequestError(f"the provider gave up on the reply ({reason})", "retry")

    ending = _ending(reason)
    may_lack_message = ending in ("refused", "malformed")
    message = {} if may_lack_message and not choice.get("message") else choice["message"]

    parts = _parts(message)
    text = parts.text
    if refusal := message.get("refusal"):
        text = text or str(refusal)
        ending = "refused"

    if not parts.calls and (keys := unknown_keys(message, _MESSAGE_KEYS, has_text=bool(text))):
        parts.unread += keys
        ending = "malformed" if ending == "done" else ending

    reply = Reply(text, tuple(parts.calls), ending, usage=_usage(raw.get("usage")))
    return with_unread(reply, parts.unread, says_it_called=reason in ("tool_calls", "tool_call", "function_call"))


def _ending(reason: str) -> Ending:
    if "MALFORMED_FUNCTION_CALL" in reason:
        return "malformed"
    if reason.startswith("content_filter"):
        return "refused"
    if reason == "length":
        return "length"
    return "done"


def _parts(message: Json) -> ReplyParts:
    content = message.get("content") or ""
    parts = read_blocks(content if isinstance(content, list) else [content])

    older_form = message.get("function_call")
    entries = message.get("tool_calls") or ([older_form] if older_form else [])
    if entries:
        parts.calls.clear()  # a framework that lists the calls may also leave them among the content
    for entry in entries:
        called = entry.get("function") or entry.get("custom") or entry
        parts.add_call(called, entry.get("id"), is_free_text=called is entry.get("custom"))
    return parts


def _usage(counts: Json | None) -> Usage | None:
    if not counts or counts.get("prompt_tokens") is None:
        return None

    input_tokens = int(counts["prompt_tokens"])
    beyond_input = token_count(counts, "total_tokens") - input_tokens  # Gemini counts its thinking only in the total
    input_details = counts.get("prompt_tokens_details")
    cached = token_count(input_details, "cached_tokens") or token_count(counts, "prompt_cache_hit_tokens")
    return Usage(
        input_tokens=input_tokens,
        output_tokens=max(token_count(counts, "completion_tokens"), beyond_input),
        cache_read_tokens=cached,
        cache_write_tokens=token_count(input_details, "cache_write_tokens"),
        reasoning_tokens=token_count(counts.get("completion_tokens_details"), "reasoning_tokens"),
    )


def _turn(message: Message) -> Json:
    if message.answers:
        return {"role": "tool", "tool_call_id": message.answers.id, "content": message.content}

    turn: Json = {"role": message.role, "content": message.content}
    received = message.raw["choices"][0]["message"] if message.raw and "choices" in message.raw else {}

    # DeepSeek wants its reasoning back, and Gemini the signature that it put on each call.
    if reasoning := received.get("reasoning_content"):
        turn["reasoning_content"] = reasoning
    received_calls = received.get("tool_calls") or []
    signatures = {entry.get("id"): entry.get("extra_content") for entry in received_calls}

    if message.calls:
        turn["tool_calls"] = [_call_entry(call, signatures.get(call.id)) for call in message.calls]
    return turn


def _call_entry(call: Call, signature: object) -> Json:
    arguments = "{}" if call.arguments is None else call.raw_arguments
    entry: Json = {
        "id": call.id,
        "type": "function",
        "function": {"name": call.name, "arguments": arguments},
    }
    if signature:
        entry["extra_content"] = signature
    return entry
