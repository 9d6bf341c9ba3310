"""Rewriting a conversation so that a chat template takes it, and shows all of it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from toolbench.core.digests import digest
from toolbench.core.types import Call, Json, Message
from toolbench.formats.call_forms import CallForm

_ID_LENGTH = 9  # Mistral's templates take no other


@dataclass(frozen=True)
class Quirks:
    """How a template differs from one that takes any Chat Completions conversation."""

    lacks_system_role: bool = False
    call_form: CallForm | None = None  # in which we write earlier calls, if it does not
    lacks_tool_role: bool = False
    arguments_as_text: bool = False
    short_ids: bool = False
    one_call_a_turn: bool = False
    no_user_after: tuple[str, ...] = ()  # roles


def fitted_turns(messages: Sequence[Message], quirks: Quirks) -> list[Json]:
    if quirks.one_call_a_turn:
        messages = _one_call_a_turn(messages)

    turns: list[Json] = []
    for message in messages:
        turn = _turn(message, quirks)
        if turn["role"] == "user" and turns and turns[-1]["role"] in quirks.no_user_after:
            turns[-1] = _joined(turns[-1], turn, turns[-1])
        else:
            turns.append(turn)

    if turns[0]["role"] == "system" and quirks.lacks_system_role:
        system, first, *rest = turns
        return [_joined(system, first, first), *rest]
    return turns


def _joined(earlier: Json, later: Json, speaker: Json) -> Json:
    return {**speaker, "content": f"{earlier['content']}\n\n{later['content']}"}


def _one_call_a_turn(messages: Sequence[Message]) -> list[Message]:
    """Each call of a turn as a turn of its own, followed by its result."""
    remaining = list(messages)
    split = []
    while remaining:
        message = remaining.pop(0)
        if len(message.calls) < 2:
            split.append(message)
            continue

        results = []
        while remaining and remaining[0].role == "tool":
            results.append(remaining.pop(0))

        for number, call in enumerate(message.calls):
            split.append(Message("assistant", "" if number else message.content, (call,)))
            own = next((result for result in results if result.answers and result.answers.id == call.id), None)
            if own:
                split.append(own)
                results.remove(own)
        split += results
    return split


def _turn(message: Message, quirks: Quirks) -> Json:
    if message.role == "tool" and quirks.lacks_tool_role:
        return {"role": "user", "content": f"<tool_response>{message.content}</tool_response>"}

    turn: Json = {"role": message.role, "content": message.content}
    if message.calls and quirks.call_form:
        turn["content"] += quirks.call_form.write(message.calls)
    elif message.calls:
        turn["tool_calls"] = [_call_entry(call, quirks) for call in message.calls]
    if message.answers:
        turn |= {"tool_call_id": _id(message.answers, quirks), "name": message.answers.name}
    return turn


def _call_entry(call: Call, quirks: Quirks) -> Json:
    arguments = call.arguments or {}
    written = json.dumps(arguments, ensure_ascii=False) if quirks.arguments_as_text else arguments
    return {"type": "function", "id": _id(call, quirks), "function": {"name": call.name, "arguments": written}}


def _id(call: Call, quirks: Quirks) -> str:
    if quirks.short_ids and len(call.id) != _ID_LENGTH:
        return digest(call.id)[:_ID_LENGTH]
    return call.id
