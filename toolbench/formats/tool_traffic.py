"""The calls and results in other programs' conversations and replies, as plain values or as an SDK's objects."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from toolbench.formats.requests import definition_of, field_of, text_of

_CALL_TYPES = ("tool_use", "function_call", "custom_tool_call")
_OUTPUT_TYPES = ("function_call_output", "custom_tool_call_output")


class ToolUse(NamedTuple):
    """A call in a conversation, and what came of it."""

    name: str
    result: str = ""
    is_flagged: bool = False  # as an error, which only the Messages format can do
    is_new: bool = False  # the model has not replied since the result


class _NamedCall(NamedTuple):
    id: Hashable
    name: str  # after its namespace and a dot, if it has one


class _CallResult(NamedTuple):
    id: Hashable
    content: Any
    is_flagged: bool = False


def uses_in(messages: Any) -> list[ToolUse]:
    """In the order of the calls."""
    if isinstance(messages, str):
        return []

    uses: list[ToolUse] = []
    places: dict[Hashable, int] = {}  # of the latest call with each id, since some servers repeat ids
    unread: list[int] = []
    for message in messages or ():
        calls = list(_calls(message))
        if calls or field_of(message, "role") == "assistant":
            unread.clear()
        for call in calls:
            places[call.id] = len(uses)
            uses.append(ToolUse(call.name))

        for result in _results(message):
            if (place := places.get(result.id)) is not None:
                uses[place] = ToolUse(uses[place].name, _result_text(result.content), result.is_flagged)
                unread.append(place)

    for place in unread:
        uses[place] = uses[place]._replace(is_new=True)
    return uses


def calls_in_reply(reply: Any) -> list[tuple[Hashable, str]]:
    """The id and name of each call in a whole reply, or in one event of a stream. Events may repeat a call."""
    # Messages: the reply, or an event's block. Responses: the reply's items, or an event's.
    parts = [reply, field_of(reply, "content_block"), field_of(reply, "item"), *_listed(reply, "output")]

    # Chat Completions: further choices are alternatives to the first.
    for choice in _listed(reply, "choices"):
        if not field_of(choice, "index"):
            parts += [field_of(choice, "message"), field_of(choice, "delta")]
    return [call for part in parts if part for call in _calls(part)]


def _calls(message: Any) -> Iterator[_NamedCall]:
    # Responses: the message is itself a call. Messages: a block of its content is.
    blocks = [message, *_listed(message, "content")]
    calls = [block for block in blocks if field_of(block, "type") in _CALL_TYPES]

    # Chat Completions, and its older form.
    calls += field_of(message, "tool_calls") or ()
    if older := field_of(message, "function_call"):
        calls.append(older)

    for call in calls:
        name = field_of(definition_of(call), "name")
        if not name:
            continue
        namespace = field_of(call, "namespace")
        call_id = field_of(call, "call_id") or field_of(call, "id") or name
        yield _NamedCall(call_id, f"{namespace}.{name}" if namespace else name)


def _results(message: Any) -> Iterator[_CallResult]:
    if field_of(message, "role") in ("tool", "function"):
        call_id = field_of(message, "tool_call_id") or field_of(message, "name")
        yield _CallResult(call_id, field_of(message, "content"))
    elif field_of(message, "type") in _OUTPUT_TYPES:
        yield _CallResult(field_of(message, "call_id"), field_of(message, "output"))

    for block in _listed(message, "content"):
        if field_of(block, "type") == "tool_result":
            is_flagged = bool(field_of(block, "is_error"))
            yield _CallResult(field_of(block, "tool_use_id"), field_of(block, "content"), is_flagged)


def _result_text(content: Any) -> str:
    return text_of(content) if isinstance(content, Sequence) else ""


def _listed(value: Any, key: str) -> Sequence[Any]:
    found = field_of(value, key)
    return found if isinstance(found, list | tuple) else ()
