"""Queries that are conversations: what they have called so far, and how they reach the model."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from toolbench.balance.failures import has_failed
from toolbench.core.types import Call, Case, Message, Tool, by_wire_name
from toolbench.formats.conversation import Conversation, last_request
from toolbench.formats.tool_traffic import ToolUse

Query = str | Conversation


class LastCall(NamedTuple):
    """The latest call that a conversation made to one of its cluster's tools."""

    tool: str  # its id
    failed: bool


def request_of(query: Query) -> str:
    """What the user asks."""
    return query if isinstance(query, str) else last_request(query.messages)


def messages_of(query: Query, system_prompt: str) -> tuple[Message, ...]:
    """A conversation's own system message follows the prompt, in one message."""
    if isinstance(query, str):
        return (Message("system", system_prompt), Message("user", query))

    first, *rest = query.messages
    if first.role == "system":
        return (Message("system", f"{system_prompt}\n\n{first.content}"), *rest)
    return (Message("system", system_prompt), *query.messages)


def called_names(query: Query) -> Iterator[str]:
    if isinstance(query, Conversation):
        yield from (call.name for message in query.messages for call in message.calls)


def tools_called(name: str, tools: Sequence[Tool]) -> list[Tool]:
    """A call gives a tool's name, or its id where tools share a name."""
    named = [tool for tool in tools if tool.name == name]
    return named or [tool for tool in tools if tool.id == name]


def last_call(query: Query, rivals: Sequence[Tool]) -> LastCall | None:
    """None also if the latest turn to call one of them called several, since it then chose none."""
    if isinstance(query, str):
        return None

    latest: dict[str, bool] = {}
    starts_anew = False
    for message, flag in zip(query.messages, query.flags, strict=True):
        if not message.answers:
            starts_anew = True
        elif called := tools_called(message.answers.name, rivals):
            latest = {} if starts_anew else latest
            starts_anew = False
            latest[called[0].id] = _reads_as_failure(message) if flag is None else flag
    return LastCall(*latest.popitem()) if len(latest) == 1 else None


def with_sent_names(case: Case, written_for: Sequence[Tool], stand_ins: Mapping[str, str] | None = None) -> Case:
    """The case, with its earlier calls under the names that their tools are offered by after every edit.

    `written_for` are the tools as the benchmark has them. `stand_ins` are the ids of those that took another's place.
    """
    if not any(message.calls for message in case.messages):
        return case
    withheld = {tool.id: name for name, tool in by_wire_name(written_for, case.any_script).items()}
    sent = withheld | {tool.id: name for name, tool in case.offered.items()}

    names = {}
    for name in {call.name for message in case.messages for call in message.calls}:
        for tool in tools_called(name, written_for):
            shown_id = (stand_ins or {}).get(tool.id, tool.id)
            names[name] = sent[shown_id]
    return replace(case, messages=with_calls_renamed(case.messages, names))


def with_calls_renamed(messages: Sequence[Message], names: Mapping[str, str]) -> tuple[Message, ...]:
    def renamed(call: Call) -> Call:
        return replace(call, name=names.get(call.name, call.name))

    return with_calls_edited(messages, renamed)


def with_calls_edited(messages: Sequence[Message], edit: Callable[[Call], Call]) -> tuple[Message, ...]:
    edited = []
    for message in messages:
        answers = message.answers and edit(message.answers)
        edited.append(replace(message, calls=tuple(map(edit, message.calls)), answers=answers))
    return tuple(edited)


def _reads_as_failure(result: Message) -> bool:
    return has_failed(ToolUse(name="", result=result.content))
