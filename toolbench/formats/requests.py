"""Reading other programs' requests, in any of the three wire formats, as plain values or as an SDK's objects."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

from toolbench.core.types import Tool
from toolbench.formats.tool_schema import object_schema

T = TypeVar("T")

_FREE_CHOICES = ("auto", "any", "required")
_MAPS = (dict, Mapping)
_CALLERS_TOOL_TYPES = (None, "function", "custom")


def is_free(tool_choice: Any) -> bool:
    """Whether the model may pick any of the tools."""
    if not tool_choice:
        return True
    if isinstance(tool_choice, str):
        return tool_choice in _FREE_CHOICES
    return field_of(tool_choice, "type") in _FREE_CHOICES


def name_of(tool: Any) -> str | None:
    """None for a provider's built-in tool."""
    if field_of(tool, "type") not in _CALLERS_TOOL_TYPES:
        return None
    name = field_of(definition_of(tool), "name")
    return name if isinstance(name, str) else None


def as_tool(tool: Any) -> Tool:
    function = definition_of(tool)
    name = name_of(tool) or ""
    description = field_of(function, "description") or ""
    schema = field_of(function, "parameters") or field_of(function, "input_schema") or field_of(function, "inputSchema")
    return Tool(name, name, description, object_schema(schema))


def reworded(tool: T, edit: Callable[[str], str]) -> T:
    """A copy with its description edited. An SDK's object, or a tool without a description, stays as it is."""
    function = definition_of(tool)
    description = field_of(function, "description")
    if not isinstance(tool, Mapping) or not isinstance(description, str):
        return tool

    edited = {**function, "description": edit(description)}
    if function is not tool:
        nest = "function" if "function" in tool else "custom"
        edited = {**tool, nest: edited}
    return cast(T, edited)


def user_turns(messages: Any) -> list[str]:
    """The user's words, turn by turn. The Responses format also takes one text in place of the messages."""
    if isinstance(messages, str):
        messages = [{"role": "user", "content": messages}]

    turns = []
    for message in messages or ():
        if field_of(message, "role") != "user":
            continue
        text = text_of(field_of(message, "content")).strip()
        if text:
            turns.append(text)
    return turns


def text_of(content: Any) -> str:
    if isinstance(content, str):
        return content
    texts = [field_of(part, "text") or "" for part in content or ()]
    return " ".join(texts)


def definition_of(entry: Any) -> Any:
    """Chat Completions nests a tool or a call under its type. The other formats do not."""
    return field_of(entry, "function") or field_of(entry, "custom") or entry


def field_of(value: Any, key: str) -> Any:
    if isinstance(value, _MAPS):  # the check for a dict is much the faster
        return value.get(key)
    return getattr(value, key, None)
