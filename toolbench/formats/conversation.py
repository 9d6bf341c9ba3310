"""A conversation so far, written as a list of Chat Completions messages."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict, TypeAdapter, field_validator, model_validator

from toolbench.core.types import Call, Json, Message
from toolbench.formats.call_arguments import make_call
from toolbench.formats.wire import chat

_SENDABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")  # every provider takes these


@dataclass(frozen=True)
class Conversation:
    """It ends with the user's turn or a tool's result, so the model speaks next."""

    messages: tuple[Message, ...]
    flags: tuple[bool | None, ...]  # for each message: whether the file marks it as an error, if it says

    def __hash__(self) -> int:
        return hash(str(self))

    def __str__(self) -> str:
        """All that the model is shown of it, a line for each message or call."""
        return "\n".join(line for message in self.messages for line in _lines(message))

    def to_json(self) -> list[Json]:
        turns: list[Json] = chat.body(self.messages, [])["messages"]
        for turn, message, flag in zip(turns, self.messages, self.flags, strict=True):
            for entry, call in zip(turn.get("tool_calls", ()), message.calls, strict=True):
                entry["function"]["arguments"] = call.raw_arguments
            if flag is not None:
                turn["is_error"] = flag
        return turns


def last_request(messages: Sequence[Message]) -> str:
    """What the user said last."""
    return next(message.content for message in reversed(messages) if message.role == "user")


def parse_conversation(value: object) -> Conversation:
    """Raises ValueError, as a validator of a file's shape may."""
    turns = _TURNS.validate_python(value)
    spoken = [turn for turn in turns if turn.role not in ("system", "developer")]
    if not spoken or spoken[0].role != "user":
        raise ValueError("a conversation should begin with a user message, after any system message")

    messages = list(_messages(turns))
    if messages[-1].role not in ("user", "tool"):
        raise ValueError("a conversation should end with a user or tool message, so that the model speaks next")
    return Conversation(tuple(messages), tuple(turn.is_error for turn in turns))


def _lines(message: Message) -> Iterator[str]:
    if message.content or not message.calls:
        yield f"{message.role}: {message.content}"
    for call in message.calls:
        yield f"{message.role}: {call.name}({call.raw_arguments})"


class _ChatPart(BaseModel):
    # A misspelt "tool_calls" would otherwise be measured as a conversation in which nothing was called.
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _without_empty_keys(cls, value: object) -> object:
        """The SDKs write every key that a message could have."""
        if not isinstance(value, dict):
            return value
        return {key: item for key, item in value.items() if item is not None and item != []}


class _ChatFunction(_ChatPart):
    name: str
    arguments: str | Json = "{}"


class _ChatCall(_ChatPart):
    function: _ChatFunction
    id: str = ""
    type: Literal["function"] = "function"
    index: int | None = None  # of a streamed call


class _ChatTurn(_ChatPart):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str = ""
    tool_calls: list[_ChatCall] = []
    tool_call_id: str = ""
    name: str = ""  # of the tool that answers, which its call states too
    is_error: bool | None = None

    @field_validator("content", mode="before")
    @classmethod
    def _as_text(cls, content: object) -> object:
        if isinstance(content, dict):  # a result that was not yet written as text
            return json.dumps(content, ensure_ascii=False)
        if not isinstance(content, list):
            return content
        if not all(isinstance(part, dict) and isinstance(part.get("text"), str) for part in content):
            raise ValueError("only text can be sent, and one of these parts is something else")
        return "\n".join(part["text"] for part in content)

    @model_validator(mode="after")
    def _suits_its_role(self) -> "_ChatTurn":
        if self.tool_calls and self.role != "assistant":
            raise ValueError("only the assistant makes tool_calls")
        if self.role != "tool" and (self.tool_call_id or self.name or self.is_error is not None):
            raise ValueError("tool_call_id, name and is_error are for tool messages")
        if self.role != "tool" and not (self.content.strip() or self.tool_calls):
            raise ValueError("has no content")
        return self


_TURNS = TypeAdapter(list[_ChatTurn])


def _messages(turns: Sequence[_ChatTurn]) -> Iterator[Message]:
    """A result answers the call with its id, or without an id the first that is open."""
    unanswered: list[tuple[str, Call]] = []  # each with its id in the file
    used_ids: set[str] = set()
    for number, turn in enumerate(turns):
        if turn.role == "tool":
            answered = next((entry for entry in unanswered if turn.tool_call_id in ("", entry[0])), None)
            if not answered:
                raise ValueError(f"message {number + 1} is the result of no call that comes just before it")
            unanswered.remove(answered)
            yield Message("tool", turn.content, answers=answered[1])
            continue
        if unanswered:
            break

        for place, entry in enumerate(turn.tool_calls):
            is_usable = _SENDABLE_ID.fullmatch(entry.id) and entry.id not in used_ids
            call_id = entry.id if is_usable else f"c{number:04}{place:04}"
            used_ids.add(call_id)
            unanswered.append((entry.id, make_call(entry.function.name, entry.function.arguments, call_id)))

        role = "system" if turn.role == "developer" else turn.role
        yield Message(role, turn.content, tuple(call for _, call in unanswered))

    if unanswered:
        raise ValueError(f"the call to {unanswered[0][1].name} needs its result, straight after it")
