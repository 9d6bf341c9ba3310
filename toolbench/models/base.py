"""What a model is to the rest of the program."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Literal, Protocol, runtime_checkable

from toolbench.core.errors import InputError
from toolbench.core.seeds import digest
from toolbench.core.types import Case, Json, Reply, Tool

CallProtocol = Literal["native", "text"]
Choice = Literal["exact", "sample"]
Dtype = Literal["float32", "bfloat16", "float16"]


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """How to reach and sample a model. None means not asked for, and so not sent."""

    protocol: CallProtocol | None = None
    temperature: float | None = None
    top_p: float | None = None
    max_tokens: int | None = None
    seed: int = 0
    # Served models only.
    base_url: str | None = None
    reasoning_effort: str | None = None
    extra_body: Json | None = None
    timeout: float | None = None
    # Local models only.
    choice: Choice | None = None
    adapter: str | None = None
    device: str | None = None
    dtype: Dtype | None = None
    four_bit: bool | None = None
    context: int | None = None
    chat_template: bool | None = None
    workers: int | None = None

    def refuse(self, names: Sequence[str], reason: str) -> None:
        for option in fields(self):
            if option.name in names and getattr(self, option.name) is not None:
                raise InputError(f"--{option.name.replace('_', '-')} {reason}")


class RequestError(Exception):
    """A request got no answer. `remedy` is what the runner should do about it."""

    def __init__(
        self, message: str, remedy: Literal["retry", "slow_down", "skip", "stop"], retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.remedy = remedy
        self.retry_after = retry_after


class Model(Protocol):
    name: str  # provider:name
    identity: Json  # everything that decides the replies; never a key
    location: str  # the server or device
    max_tokens: int | None

    def open(self) -> None:
        """Load the weights or make the client, now rather than on first use. Raises InputError."""

    def reply(self, case: Case) -> Reply:
        """Ask once. Raises RequestError."""

    def request(self, case: Case) -> Json:
        """What `reply` would send."""

    def count_tokens(self, case: Case) -> int:
        """The size of the prompt, estimated where it cannot be counted."""

    def notes(self, tools: Sequence[Tool]) -> list[str]:
        """What a reader should know about how these tools reach the model. Raises InputError if they cannot."""


@runtime_checkable
class BatchModel(Model, Protocol):
    """A model that is fastest when given many cases at once, those with the same tool list together."""

    exact: bool

    def replies(self, cases: Sequence[Case], batch: int) -> Iterator[tuple[Case, Reply | RequestError]]:
        """Answer every case, in any order, each as soon as it is known."""

    def unforced(self, max_tokens: int) -> "BatchModel":
        """The same weights, sampling freely."""


def folder_name(model: Model, identity: Json) -> str:
    """A name for the run with this identity. Two servers may offer different models under one name."""
    label = re.sub(r"[^A-Za-z0-9.]+", "-", model.name.rstrip("/").rpartition("/")[2]).strip("-.")[:60]
    return f"{label}-{digest(identity, None if isinstance(model, BatchModel) else model.location)[:8]}"
