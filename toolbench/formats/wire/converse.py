"""Reading a reply in Amazon Bedrock's Converse format, which only logs hold."""

from toolbench.core.types import Ending, Json, Reply, Usage
from toolbench.formats.wire.blocks import ReplyParts
from toolbench.formats.wire.unread import with_unread
from toolbench.formats.wire.usage import token_count

_SILENT = {"reasoningContent", "citationsContent", "guardContent", "toolResult", "image"}
_ENDINGS: dict[str, Ending] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "guardrail_intervened": "refused",
    "content_filtered": "refused",
    "malformed_tool_use": "malformed",
    "malformed_model_output": "malformed",
}


def parse(raw: Json) -> Reply:
    parts = ReplyParts()
    for block in raw["output"]["message"]["content"]:
        if use := block.get("toolUse"):
            parts.add_call(use, use.get("toolUseId"))
        elif "text" in block:
            parts.texts.append(block["text"])
        elif not block.keys() <= _SILENT:
            parts.add_unknown(block)

    reason = str(raw.get("stopReason"))
    reply = Reply(parts.text, tuple(parts.calls), _ENDINGS.get(reason, "done"), usage=_usage(raw.get("usage")))
    return with_unread(reply, parts.unread, says_it_called=reason == "tool_use")


def _usage(counts: Json | None) -> Usage | None:
    if not counts or counts.get("inputTokens") is None:
        return None

    read = token_count(counts, "cacheReadInputTokens")
    written = token_count(counts, "cacheWriteInputTokens")
    return Usage(
        input_tokens=int(counts["inputTokens"]) + read + written,
        output_tokens=token_count(counts, "outputTokens"),
        cache_read_tokens=read,
        cache_write_tokens=written,
    )
