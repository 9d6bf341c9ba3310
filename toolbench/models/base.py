"""What a model is to the rest of the program."""

import json
import re
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Literal, NamedTuple, NotRequired, Protocol, Self, cast, runtime_checkable

from typing_extensions import TypedDict

from toolbench.core.digests import digest
from toolbench.core.errors import Argument, InputError, RequestError
from toolbench.core.types import Case, Json, Reply, Tool, by_wire_name

CallProtocol = Literal["native", "text"]
Choice = Literal["exact", "sample"]
Scoring = Literal["whole", "masked"]
Dtype = Literal["float32", "bfloat16", "float16"]

DEFAULT_MODEL = "hf:ibm-granite/granite-4.0-350m"
FIRST_DEFAULT_MODEL = "hf:HuggingFaceTB/SmolLM2-360M-Instruct"
DEFAULT_TEMPERATURE = 0.5  # the study's, for local models and exact choice
BYTES_A_TOKEN = 4


class Sampling(NamedTuple):
    temperature: float
    top_p: float | None


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """How to reach and sample a model. None means not asked for, and so not sent."""

    protocol: CallProtocol | None = None
    temperature: float | None = None
    top_p: float | None = None
    max_tokens: int | None = None
    seed: int = 0
    ascii_names: bool | None = None
    choice: Choice | None = None
    scoring: Scoring | None = None
    # Served models only.
    base_url: str | None = None
    reasoning_effort: str | None = None
    extra_body: Json | None = None
    timeout: float | None = None
    # Local models only.
    adapter: str | None = None
    device: str | None = None
    dtype: Dtype | None = None
    four_bit: bool | None = None
    context: int | None = None
    chat_template: bool | None = None
    workers: int | None = None

    def refuse(self, names: Sequence[str], *reason: str | Argument) -> None:
        """Raise InputError if any of these options is set."""
        for option in fields(self):
            if option.name in names and getattr(self, option.name) is not None:
                raise InputError(Argument(option.name), " ", *reason)


class AdapterIdentity(TypedDict):
    name: str  # its folder or hub id
    revision: str | None


class ModelIdentity(TypedDict):
    """What a run stores of its model. A user's own model may give nothing but a name, and keys of its own."""

    name: str
    choice: NotRequired[Choice]
    protocol: NotRequired[CallProtocol]
    sent: NotRequired[Json]  # the sampling settings, in the provider's words
    scoring: NotRequired[Literal["whole"]]  # under exact choice; absent if it is masked
    template_settings: NotRequired[Json]  # for a server's chat template, under exact choice
    # Local models only.
    seed: NotRequired[int | None]  # None under exact choice, which draws nothing
    revision: NotRequired[str | None]  # the hub's commit, or a digest of the folder
    adapter: NotRequired[AdapterIdentity | None]
    dtype: NotRequired[str]
    chat_template: NotRequired[bool]
    four_bit: NotRequired[bool]


class Model(Protocol):
    """All that toolbias asks of a model. A subclass needs only a `name` and `reply`."""

    name: str
    """provider:name, or any other text that tells this model from others."""
    location: str = "this process"
    """The server or device."""
    max_tokens: int | None = None
    """The most that one reply can hold. A cap on cost sets this much aside for each request."""

    @property
    def identity(self) -> Mapping[str, object]:
        """Whatever else decides the replies, as JSON values, and never a key. It must match to resume a run."""
        return {}

    @abstractmethod
    def reply(self, case: Case) -> Reply:
        """Ask once, offering `case.offered`. It is called from several threads. Raises RequestError."""

    def open(self) -> None:
        """Load the weights or make the client, now rather than on first use. Raises InputError."""
        return

    def close(self) -> None:
        """Give up the weights or the connection. The model can be opened again."""
        return

    def request(self, case: Case) -> Json:
        """What `reply` would send."""
        messages = [{"role": message.role, "content": message.content} for message in case.messages]
        tools = [
            {"name": name, "description": tool.description, "parameters": tool.parameters}
            for name, tool in case.offered.items()
        ]
        return {"messages": messages, "tools": tools}

    def count_tokens(self, case: Case) -> int:
        """The size of the prompt, estimated where it cannot be counted."""
        return len(json.dumps(self.request(case))) // BYTES_A_TOKEN

    def notes(self, tools: Sequence[Tool]) -> list[str]:
        """What a reader should know about how these tools reach the model. Raises InputError if they cannot."""
        return []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def model_identity(model: Model) -> ModelIdentity:
    return cast(ModelIdentity, {"name": model.name, **model.identity})


def sends_other_scripts(model: Model, tools: Sequence[Tool]) -> bool:
    """Whether this model gets some of these names in another script. It must say so, with `takes_any_script`."""
    if not getattr(model, "takes_any_script", False):
        return False
    return not all(name.isascii() for name in by_wire_name(tools, any_script=True))


def scoring_of(model: ModelIdentity) -> Scoring | None:
    """None for a model that samples."""
    if model.get("choice") != "exact":
        return None
    return model.get("scoring", "masked")


@runtime_checkable
class ChoosingModel(Model, Protocol):
    """A model that can give the probability of each name, which it does if it is `exact`."""

    exact: bool

    def unforced(self, max_tokens: int) -> Model:
        """The same weights, sampling freely."""


@runtime_checkable
class LanedModel(Model, Protocol):
    """A served model that is fastest when each thread asks about one tool list at a time."""

    def lanes(self) -> int | None:
        """How many tool lists the server's cache holds at once, if there is a limit."""


@runtime_checkable
class BatchModel(ChoosingModel, Protocol):
    """A model that is fastest when given many cases at once, those with the same tool list together."""

    further_samplings: Sequence[Sampling] = ()
    """Whole names are scored for these too, in the same pass, and kept in each reply's `raw`."""

    def replies(self, cases: Sequence[Case], batch: int) -> Iterator[tuple[Case, Reply | RequestError]]:
        """Answer every case, in any order, each as soon as it is known."""

    def with_first_defaults(self) -> Model:
        """The model that the same arguments gave in the first release."""


def is_exact(model: Model) -> bool:
    """Whether it gives the probability of each name, and writes no reply."""
    return isinstance(model, ChoosingModel) and model.exact


def refuse_exact(model: Model) -> None:
    if is_exact(model):
        advice = Argument("choice", "sample")
        raise InputError(f"{model.name} gives a tool's name only, and whole replies are needed; load it with ", advice)


def folder_name(model: Model, identity: Mapping[str, object]) -> str:
    """A name for the run with this identity. Two servers may offer different models under one name."""
    last_part = model.name.rstrip("/").rpartition("/")[2]
    label = re.sub(r"[^A-Za-z0-9.]+", "-", last_part).strip("-.")
    server = None if isinstance(model, BatchModel) else model.location
    return f"{label[:60]}-{digest(identity, server)[:8]}"
