"""Messages as the Chat Completions dictionaries that strategies read and answer files hold."""

from collections.abc import Iterable
from typing import Any

from toolbench.core.types import Call, Json, Message
from toolbench.formats.call_arguments import make_call


class Turn(dict[str, Any]):
    """It remembers its message, parts of which some providers must get back."""

    message: Message


def to_turn(message: Message) -> Turn:
    turn = Turn(role=message.role, content=message.content)
    turn.message = message
    if message.calls:
        turn["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.raw_arguments}}
            for call in message.calls
        ]
    if message.answers:
        turn |= {"name": message.answers.name, "tool_call_id": message.answers.id}
    return turn


def to_turns(messages: Iterable[Message]) -> list[Json]:
    return [to_turn(message) for message in messages]


def to_message(turn: Json) -> Message:
    if isinstance(turn, Turn) and turn == to_turn(turn.message):  # the strategy has not changed it
        return turn.message

    role = turn["role"]
    if role not in ("system", "user", "assistant", "tool"):
        raise ValueError(f"a message cannot have the role {role}")

    calls = []
    for call in turn.get("tool_calls") or ():
        function = call["function"]
        calls.append(make_call(function["name"], function["arguments"], call["id"]))
    answers = Call(turn.get("name", ""), None, id=turn["tool_call_id"]) if role == "tool" else None
    return Message(role, str(turn.get("content") or ""), tuple(calls), answers)
