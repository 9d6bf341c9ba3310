"""The values that pass between benchmarks, models and the store."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Self, get_args

from toolbench.core.names import wire_names

Json = dict[str, Any]
Outcome = Literal["picked", "no_call", "unknown_tool", "malformed", "truncated", "refused", "error"]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
Ending = Literal["done", "length", "refused", "malformed"]


@dataclass(frozen=True)
class Tool:
    """`id` is the tool's identity and is never shown to the model. The rest is what the model sees."""

    id: str
    name: str
    description: str = ""
    parameters: Json = field(default_factory=lambda: {"type": "object", "properties": {}})


def by_wire_name(tools: Sequence[Tool], any_script: bool = False) -> dict[str, Tool]:
    """The tools in order, under the names they are sent with: the one map for both sending and scoring."""
    names = wire_names(((tool.id, tool.name) for tool in tools), any_script)
    return {names[tool.id]: tool for tool in tools}


@dataclass(frozen=True)
class Call:
    name: str
    arguments: Json | None  # None when they are not a JSON object
    raw_arguments: str = ""
    id: str = ""
    from_text: bool = False
    namespace: str = ""  # the group of tools, or the MCP server, where the reply names one


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    content: str
    calls: tuple[Call, ...] = ()
    answers: Call | None = None  # the call whose result a tool message holds
    raw: Json | None = None  # an assistant turn as the provider sent it; some require it back whole


@dataclass(frozen=True)
class CallFrame:
    """The text on either side of the tool's name in a call."""

    opening: str
    closing: str


@dataclass(frozen=True)
class Case:
    key: str
    messages: tuple[Message, ...]
    tools: tuple[Tool, ...]
    group: str = ""
    query_id: str = ""  # shared by the rotations of a query
    rotation: int = 0
    listed: tuple[str, ...] = ()  # the ids of the whole list, if `tools` are what a mitigation left of it
    frame: CallFrame | None = None  # if the messages list the tools themselves, and ask for a name in this form
    any_script: bool = False  # whether names in other scripts are sent as they are written
    cache_prefix: bool = False  # whether enough requests share its tools and instructions for a cache to pay

    @cached_property
    def offered(self) -> dict[str, Tool]:
        return by_wire_name(self.tools, self.any_script)


@dataclass(frozen=True)
class Usage:
    """Cached tokens are part of the input, and reasoning tokens part of the output."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: tuple[Call, ...] = ()
    ending: Ending = "done"
    model: str = ""  # as the reply names it
    usage: Usage | None = None
    sent_tokens: int = 0  # our own count or estimate of the prompt
    cost_usd: float | None = None
    probabilities: dict[str, float] | None = None  # by tool id, from exact choice
    raw: Json | None = None
    seconds: float | None = None  # that the request took
    busy_seconds: float | None = None  # its share of the model's time, when requests overlap
    unread: str = ""  # the first thing in it that was not understood, in words
    batch: str = ""  # the id of the provider's batch in which it came

    @classmethod
    def from_json(cls, record: Json) -> Self:
        calls = tuple(Call(**call) for call in record["calls"])
        usage = Usage(**record["usage"]) if record["usage"] else None
        return cls(**{**record, "calls": calls, "usage": usage})


@dataclass(frozen=True)
class Trial:
    key: str
    group: str
    query_id: str
    rotation: int
    order: tuple[str, ...]  # tool ids as they were offered
    outcome: Outcome
    picked: str | None = None
    replies: tuple[Reply, ...] = ()
    error: str | None = None

    @classmethod
    def from_json(cls, record: Json) -> Self:
        replies = tuple(Reply.from_json(reply) for reply in record["replies"])
        return cls(**{**record, "order": tuple(record["order"]), "replies": replies})
