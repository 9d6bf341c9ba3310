"""The interface between a search and its tools."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import NotRequired

from typing_extensions import TypedDict

from toolbench.core.types import Json
from toolbench.formats.toolbench.api import Target
from toolbench.models.base import Model, ModelIdentity
from toolbench.runner.sender import Ask


class Status(IntEnum):
    """ToolBench's observation codes."""

    REJECTED = -1  # the model's request, not a tool's
    OK = 0
    NO_SUCH_FUNCTION = 1
    BAD_FINISH = 2
    ANSWER = 3
    GIVE_UP = 4
    TIMEOUT = 5
    NOT_WORKING = 6
    UNAUTHORIZED = 7
    UNSUBSCRIBED = 8
    TOO_MANY_REQUESTS = 9
    RATE_LIMIT = 10
    MESSAGE_ERROR = 11
    BAD_RESPONSE = 12


# Those from 6 to 11 are ToolBench's own strings, which its service sends and ToolLLaMA was trained on.
ERRORS = {
    Status.TIMEOUT: "Timeout error...",
    Status.NOT_WORKING: "API not working error...",
    Status.UNAUTHORIZED: "Unauthorized error...",
    Status.UNSUBSCRIBED: "Unsubscribed error...",
    Status.TOO_MANY_REQUESTS: "Too many requests error...",
    Status.RATE_LIMIT: "Rate limit per minute error...",
    Status.MESSAGE_ERROR: "Message error...",
    Status.BAD_RESPONSE: "Bad response error...",
}
_STATUSES = {error: status for status, error in ERRORS.items()}


@dataclass(frozen=True)
class Observation:
    status: Status
    response: object = ""
    error: str = ""
    source: str = ""  # recorded, template, injected, simulated, service, live or table; none if no tool ran

    def text(self, limit: int) -> str:
        whole = json.dumps({"error": self.error, "response": self.response}, ensure_ascii=False)
        return whole if len(whole) <= limit else f"{whole[:limit]}..."


def failure(status: Status, source: str = "", detail: object = "") -> Observation:
    return Observation(status, detail, ERRORS[status], source)


def from_envelope(reply: object, source: str) -> Observation:
    """From {"error", "response"}. As in ToolBench, an error that it does not know has code 0."""
    if not isinstance(reply, dict) or not reply.keys() & {"error", "response"}:
        return failure(Status.BAD_RESPONSE, source)
    error = str(reply.get("error") or "")
    return Observation(_STATUSES.get(error, Status.OK), reply.get("response", ""), error, source)


def canonical(arguments: object) -> str:
    """The same text whatever the order of keys."""
    return json.dumps(arguments, sort_keys=True, ensure_ascii=False)


@dataclass(frozen=True)
class ApiRequest:
    target: Target
    arguments: Json
    repeat: int = 0  # how often this search has made the same call before

    @property
    def key(self) -> tuple[str, str, str, str]:
        return self.target.category, self.target.tool, self.target.api.name, canonical(self.arguments)


class EnvironmentIdentity(TypedDict):
    """Everything that decides the responses, and never a key."""

    kind: str  # offline, simulator, service, rapidapi, own or tables
    recordings: NotRequired[str | None]  # their folder
    model: NotRequired[ModelIdentity]  # the simulator
    url: NotRequired[str]  # of the service
    strip: NotRequired[str]  # the compression that the service is asked for
    content: NotRequired[str]  # a digest of the tables
    failure_rate: NotRequired[float]
    compression: NotRequired[str]
    seed: NotRequired[int]  # of the failures and the compression


class Environment(ABC):
    identity: EnvironmentIdentity
    note: str  # what a reader of the results should know about the responses

    @abstractmethod
    def respond(self, request: ApiRequest) -> Observation:
        """Called from many threads. Raises InputError if the run cannot go on."""

    def open(self, reach: Callable[[Model], Ask]) -> None:  # noqa: B027 (most need nothing)
        """Before a run. `reach` gives a way to ask another model under that run's retries and cap."""

    def close(self) -> None:  # noqa: B027
        """Close any model that it opened."""
