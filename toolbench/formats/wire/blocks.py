"""The parts of a reply's content, as Messages and Chat Completions write them, and as frameworks store them."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from toolbench.core.types import Call, Json
from toolbench.formats.call_arguments import make_call
from toolbench.formats.wire.unread import UNREAD_CALL, looks_like_call, unknown_part

_TEXTS = ("text", "output_text", "refusal")
_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use", "tool_call", "server_tool_call", "tool-call", "function_call")
_SILENT = ("thinking", "redacted_thinking", "reasoning", "compaction", "fallback", "container_upload", "image")
_RESULTS = ("_result", "_response", "_listing")  # of the tools that the provider runs


@dataclass
class ReplyParts:
    texts: list[str] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(self.texts)

    def add_unknown(self, part: Json) -> None:
        self.unread.append(unknown_part(part))
        if looks_like_call(part):
            self.calls.append(UNREAD_CALL)


def read_blocks(blocks: Iterable[Json | str]) -> ReplyParts:
    parts = ReplyParts()
    for block in blocks:
        if isinstance(block, str):
            parts.texts.append(block)
            continue

        kind = block.get("type") or ("text" if "text" in block else "")
        if kind in _TEXTS:
            parts.texts.append(_text(block))
        elif kind in _CALLS:
            parts.calls += _calls(block)
        elif kind not in _SILENT and not kind.endswith(_RESULTS):
            parts.add_unknown(block)
    return parts


def _text(block: Json) -> str:
    [key, *_] = [key for key in ("text", "content", "refusal") if key in block]
    return str(block[key] or "")


def _calls(block: Json) -> list[Call]:
    name = str(block.get("name") or block.get("toolName") or "")
    if block["type"] == "server_tool_use" and is_tool_search(name):
        return []

    arguments = next((block[key] for key in ("input", "arguments", "args") if key in block), None)
    call = make_call(name, arguments, block.get("id") or "")
    namespace = block.get("server_name") or block.get("toolset_name") or block.get("namespace")
    return [replace(call, namespace=str(namespace)) if namespace else call]


def is_tool_search(name: str) -> bool:
    """Looking for tools is a step before the choice, and no choice itself."""
    return name.startswith("tool_search")
