"""Reading other programs' requests, in any of the three wire formats, as plain values or as an SDK's objects."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar, cast

from toolbench.core.types import Tool
from toolbench.formats.tool_schema import object_schema

T = TypeVar("T")


def is_free(tool_choice: Any) -> bool:
    """Whether the model may pick any of the tools."""
    kind = tool_choice if isinstance(tool_choice, str) else _get(tool_choice, "type")
    return not tool_choice or kind in ("auto", "any", "required")


def name_of(tool: Any) -> str | None:
    """None for a provider's built-in tool."""
    name = _get(_function(tool), "name")
    return name if isinstance(name, str) and _get(tool, "type") in (None, "function", "custom") else None


def as_tool(tool: Any) -> Tool:
    function, name = _function(tool), name_of(tool) or ""
    schema = _get(function, "parameters") or _get(function, "input_schema") or _get(function, "inputSchema")
    return Tool(name, name, _get(function, "description") or "", object_schema(schema))


def reworded(tool: T, edit: Callable[[str], str]) -> T:
    """A copy with its description edited."""
    function = _function(tool)
    if not (isinstance(tool, Mapping) and isinstance(text := _get(function, "description"), str)):
        return tool
    edited = {**function, "description": edit(text)}
    return cast(T, edited if function is tool else {**tool, "function": edited})


def said(messages: Any) -> list[str]:
    """The user's words, turn by turn."""
    contents = (
        [messages]
        if isinstance(messages, str)
        else [_get(m, "content") for m in messages or () if _get(m, "role") == "user"]
    )
    texts = (c if isinstance(c, str) else " ".join(_get(part, "text") or "" for part in c or ()) for c in contents)
    return [text.strip() for text in texts if text.strip()]


def called(messages: Any) -> set[str]:
    """The names of the tools that the conversation has used."""
    calls = []
    for message in () if isinstance(messages, str) else messages or ():
        content = _get(message, "content")
        items = [message, *(content if isinstance(content, Sequence) and not isinstance(content, str) else ())]
        calls += [item for item in items if _get(item, "type") in ("tool_use", "function_call")]
        calls += [*map(_function, _get(message, "tool_calls") or ()), _get(message, "function_call")]
    return {name for call in calls if (name := _get(call, "name"))}


def _function(tool: Any) -> Any:
    return _get(tool, "function") or tool


def _get(value: Any, key: str) -> Any:
    return value.get(key) if isinstance(value, dict | Mapping) else getattr(value, key, None)
