"""Reading other programs' requests, in any of the three wire formats, as plain values or as an SDK's objects."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar, cast

from toolbench.core.types import Tool
from toolbench.formats.tool_schema import object_schema

T = TypeVar("T")

_FREE_CHOICES = ("auto", "any", "required")
_CALLERS_TOOL_TYPES = (None, "function", "custom")
_CALL_TYPES = ("tool_use", "function_call")


def is_free(tool_choice: Any) -> bool:
    """Whether the model may pick any of the tools."""
    if not tool_choice:
        return True
    if isinstance(tool_choice, str):
        return tool_choice in _FREE_CHOICES
    return _field(tool_choice, "type") in _FREE_CHOICES


def name_of(tool: Any) -> str | None:
    """None for a provider's built-in tool."""
    if _field(tool, "type") not in _CALLERS_TOOL_TYPES:
        return None
    name = _field(_function(tool), "name")
    return name if isinstance(name, str) else None


def as_tool(tool: Any) -> Tool:
    function = _function(tool)
    name = name_of(tool) or ""
    description = _field(function, "description") or ""
    schema = _field(function, "parameters") or _field(function, "input_schema") or _field(function, "inputSchema")
    return Tool(name, name, description, object_schema(schema))


def reworded(tool: T, edit: Callable[[str], str]) -> T:
    """A copy with its description edited. An SDK's object, or a tool without a description, stays as it is."""
    function = _function(tool)
    description = _field(function, "description")
    if not isinstance(tool, Mapping) or not isinstance(description, str):
        return tool

    edited = {**function, "description": edit(description)}
    if function is not tool:
        edited = {**tool, "function": edited}
    return cast(T, edited)


def user_turns(messages: Any) -> list[str]:
    """The user's words, turn by turn. The Responses format also takes one text in place of the messages."""
    if isinstance(messages, str):
        messages = [{"role": "user", "content": messages}]

    turns = []
    for message in messages or ():
        if _field(message, "role") != "user":
            continue
        text = _text(_field(message, "content")).strip()
        if text:
            turns.append(text)
    return turns


def called_names(messages: Any) -> set[str]:
    """The names of the tools that the conversation has used."""
    if isinstance(messages, str):
        return set()

    names = set()
    for message in messages or ():
        for call in _calls(message):
            if name := _field(call, "name"):
                names.add(name)
    return names


def _text(content: Any) -> str:
    if isinstance(content, str):
        return content
    texts = [_field(part, "text") or "" for part in content or ()]
    return " ".join(texts)


def _calls(message: Any) -> Iterator[Any]:
    # Responses: the message is itself a call.
    if _field(message, "type") in _CALL_TYPES:
        yield message

    # Messages: a block of its content is.
    content = _field(message, "content")
    if not isinstance(content, str) and isinstance(content, Sequence):
        for block in content:
            if _field(block, "type") in _CALL_TYPES:
                yield block

    # Chat Completions, and its older form.
    for call in _field(message, "tool_calls") or ():
        yield _function(call)
    if call := _field(message, "function_call"):
        yield call


def _function(entry: Any) -> Any:
    """Chat Completions nests a tool or a call under "function". The other formats do not."""
    return _field(entry, "function") or entry


def _field(value: Any, key: str) -> Any:
    if isinstance(value, dict | Mapping):  # the check for a dict is much the faster
        return value.get(key)
    return getattr(value, key, None)
