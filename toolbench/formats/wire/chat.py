"""The Chat Completions wire format."""

from collections.abc import Sequence

from toolbench.core.errors import RequestError
from toolbench.core.types import Ending, Json, Message, Reply, Usage
from toolbench.formats.call_arguments import make_call

PATH = "/chat/completions"
_FAILED = ("insufficient_system_resource", "aborted", "abort", "error")


def body(messages: Sequence[Message], functions: list[Json]) -> Json:
    tools = [{"type": "function", "function": function} for function in functions]
    return {"messages": [_turn(message) for message in messages], **({"tools": tools} if tools else {})}


def parse(raw: Json) -> Reply:
    choice = raw["choices"][0]
    reason = str(choice.get("finish_reason"))
    if reason in _FAILED:
        raise RequestError(f"the provider gave up on the reply ({reason})", "retry")
    ending = _ending(reason)
    message = choice["message"] if ending in ("done", "length") else choice.get("message") or {}
    entries = message.get("tool_calls") or ([{"function": old}] if (old := message.get("function_call")) else [])
    functions = [(entry.get("function") or {}, entry.get("id") or "") for entry in entries]
    calls = tuple(make_call(str(f.get("name") or ""), f.get("arguments"), call_id) for f, call_id in functions)
    content = message.get("content") or ""
    text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
    if refusal := message.get("refusal"):
        text, ending = text or str(refusal), "refused"
    return Reply(text, calls, ending, usage=_usage(raw.get("usage")))


def _ending(reason: str) -> Ending:
    if "MALFORMED_FUNCTION_CALL" in reason:
        return "malformed"
    return "refused" if reason.startswith("content_filter") else "length" if reason == "length" else "done"


def _usage(counts: Json | None) -> Usage | None:
    if not counts or counts.get("prompt_tokens") is None:
        return None
    sent, details = int(counts["prompt_tokens"]), counts.get("prompt_tokens_details") or {}
    return Usage(
        input_tokens=sent,
        # Gemini counts its thinking only in the total.
        output_tokens=max(int(counts.get("completion_tokens") or 0), int(counts.get("total_tokens") or 0) - sent),
        cache_read_tokens=int(details.get("cached_tokens") or counts.get("prompt_cache_hit_tokens") or 0),
        cache_write_tokens=int(details.get("cache_write_tokens") or 0),
        reasoning_tokens=int((counts.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0),
    )


def _turn(message: Message) -> Json:
    if message.answers:
        return {"role": "tool", "tool_call_id": message.answers.id, "content": message.content}
    turn: Json = {"role": message.role, "content": message.content}
    # DeepSeek wants its reasoning back, and Gemini the signature that it put on each call.
    sent = message.raw["choices"][0]["message"] if message.raw else {}
    if sent.get("reasoning_content"):
        turn["reasoning_content"] = sent["reasoning_content"]
    signed = {entry.get("id"): entry.get("extra_content") for entry in sent.get("tool_calls") or []}
    for call in message.calls:
        function = {"name": call.name, "arguments": "{}" if call.arguments is None else call.raw_arguments}
        signature = {"extra_content": signed[call.id]} if signed.get(call.id) else {}
        turn.setdefault("tool_calls", []).append({"id": call.id, "type": "function", "function": function, **signature})
    return turn
