"""The parts of a reply's content, as Messages and Chat Completions write them, and as frameworks store them."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from toolbench.core.types import Call, Json
from toolbench.formats.call_arguments import make_call
from toolbench.formats.wire.unread import UNREAD_CALL, looks_like_call, unknown_key, unknown_part

_TEXTS = ("text", "output_text", "refusal")
_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use", "tool_call", "server_tool_call", "tool-call", "function_call")
_ARGUMENT_KEYS = ("arguments", "input", "args")
_NAMESPACE_KEYS = ("namespace", "server_label", "server_name", "toolset_name")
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

    def add_call(self, entry: Json, call_id: object, is_free_text: bool = False) -> None:
        """`entry` holds the name and the arguments."""
        key = next((key for key in _ARGUMENT_KEYS if key in entry), None)
        arguments = entry[key] if key else None
        if key is None and (strays := [key for key, value in entry.items() if _may_be_arguments(key, value)]):
            self.unread.append(f"a call without arguments, but with {unknown_key(strays[0])}")

        name = str(entry.get("name") or entry.get("toolName") or "")
        call = make_call(name, {"input": arguments} if is_free_text else arguments, str(call_id or ""))
        namespace = next((entry[key] for key in _NAMESPACE_KEYS if entry.get(key)), None)
        self.calls.append(replace(call, namespace=str(namespace)) if namespace else call)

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
        elif kind == "server_tool_use" and is_tool_search(block["name"]):
            continue
        elif kind in _CALLS:
            parts.add_call(block, block.get("id"))
        elif kind not in _SILENT and not kind.endswith(_RESULTS):
            parts.add_unknown(block)
    return parts


def _may_be_arguments(key: str, value: object) -> bool:
    return key != "caller" and bool(value) and (isinstance(value, dict) or str(value).startswith("{"))


def _text(block: Json) -> str:
    [key, *_] = [key for key in ("text", "content", "refusal") if key in block]
    return str(block[key] or "")


def is_tool_search(name: str) -> bool:
    """Looking for tools is a step before the choice, and no choice itself."""
    return name.startswith("tool_search")
