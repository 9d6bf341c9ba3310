"""Messages as the Chat Completions dictionaries that strategies read and answer files hold."""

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


def to_message(turn: Json) -> Message:
    if isinstance(turn, Turn) and turn == to_turn(turn.message):
        return turn.message
    if turn["role"] not in ("system", "user", "assistant", "tool"):
        raise ValueError(f"a message cannot have the role {turn['role']}")
    calls = tuple(
        make_call(call["function"]["name"], call["function"]["arguments"], call["id"])
        for call in turn.get("tool_calls") or ()
    )
    answers = Call(turn.get("name", ""), None, id=turn["tool_call_id"]) if turn["role"] == "tool" else None
    return Message(turn["role"], str(turn.get("content") or ""), calls, answers)
