"""Flags that every command which asks a model has."""

import json
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from cyclopts import Group, Parameter
from cyclopts.validators import Number

from toolbench.core.errors import InputError, flag_called
from toolbench.core.types import Json
from toolbench.inference.runner import DEFAULT_CONCURRENCY, RunOptions
from toolbench.models import DEFAULT_MODEL, load_model
from toolbench.models.base import CallProtocol, Choice, Dtype, Model, ModelOptions
from toolbench.models.prices import Price

T = TypeVar("T")


def _finite(_: object, value: float | None) -> None:
    if value is not None and not math.isfinite(value):
        raise ValueError("Must be a finite number.")


Count = Annotated[int, Parameter(validator=Number(gte=1))]
Positive = Annotated[float, Parameter(validator=[_finite, Number(gt=0)])]
NotNegative = Annotated[float, Parameter(validator=[_finite, Number(gte=0)])]
Fraction = Annotated[float, Parameter(validator=[_finite, Number(gte=0, lte=1)])]
PositiveFraction = Annotated[float, Parameter(validator=[_finite, Number(gt=0, lte=1)])]
Concurrency = Annotated[int, Parameter(validator=Number(gte=1, lte=1000))]
Switch = Annotated[bool, Parameter(negative=(), show_default=False)]
SEVERAL = Parameter(consume_multiple=True, negative=(), show_default=False, json_list=False)
Paths = Annotated[tuple[Path, ...], SEVERAL]
Names = Annotated[tuple[str, ...], SEVERAL]
Counts = Annotated[tuple[int, ...], SEVERAL]


@Parameter(name="*", group=Group("Model", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class ModelFlags:
    model: str | None = None
    """provider:name. The providers are hf, openai, anthropic, gemini, deepseek, qwen, ollama, vllm, llamacpp and
    compat. Where a model is needed and none is given: hf:HuggingFaceTB/SmolLM2-360M-Instruct."""
    base_url: str | None = None
    "The server's address. compat: needs it."
    protocol: CallProtocol | None = None
    "Native tool calls (the default), or Thought / Action / Action Input text as in the study. Not for confusion."
    temperature: NotNegative | None = None
    "For hf: models 0.5, or 0 in confusion. Served models get none unless it is given."
    top_p: PositiveFraction | None = None
    "Nucleus sampling."
    max_tokens: Count | None = None
    "The output limit of one reply."
    reasoning_effort: str | None = None
    "Served models: none, low, medium, high, or any level that the provider knows."
    extra_body: str | None = None
    "Served models: a JSON object of further fields for every request."
    timeout: Positive | None = None
    "Served models: seconds to wait for a reply. 300 if not given."
    choice: Choice | None = None
    "hf: models: compute each tool's probability (the default where bias is measured), or sample a free reply."
    adapter: str | None = None
    "hf: models: the folder or hub id of a LoRA adapter."
    device: str | None = None
    "hf: models: cpu, cuda, cuda:1 or mps. The fastest present if not given."
    dtype: Dtype | None = None
    "hf: models: half precision on CUDA and float32 elsewhere, if not given."
    four_bit: bool | None = None
    "hf: models: load the weights in 4 bits (NF4)."
    context: Count | None = None
    "hf: models: the context length in tokens, if not the one in the model's configuration."
    chat_template: bool | None = None
    "hf: models: --no-chat-template sends the bare text protocol, as ToolLLaMA expects."
    workers: Count | None = None
    "hf: models: spread the trials over this many workers of a running Ray cluster."

    def load(self, seed: int) -> Model:
        given = {field.name: getattr(self, field.name) for field in fields(self) if field.name != "model"}
        given["extra_body"] = parse_body(self.extra_body)
        return load_model(self.model or DEFAULT_MODEL, ModelOptions(seed=seed, **given))

    def load_sampling(self, seed: int) -> Model:
        """The model, set to write whole calls."""
        if self.choice == "exact":
            raise InputError("--choice exact gives a tool's name only, and here the arguments are needed too")
        return replace(self, choice="sample").load(seed)

    def without_choosing(self) -> Self:
        """For text that the audited model writes on the side."""
        return replace(self, protocol=None, choice=None, max_tokens=None)

    def load_for_text(self, seed: int, local_temperature: float) -> Model:
        """The model, set to write text and not to choose a tool."""
        if self.protocol or self.choice:
            raise InputError(f"--{'protocol' if self.protocol else 'choice'} is for audits; no tool is offered here")
        if not (self.model or DEFAULT_MODEL).startswith("hf:"):
            return self.load(seed)
        temperature = local_temperature if self.temperature is None else self.temperature
        return replace(self, choice="sample", temperature=temperature).load(seed)


@Parameter(name="*", group=Group("Run", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class RunFlags:
    concurrency: Concurrency = DEFAULT_CONCURRENCY
    "The most requests in flight, or replies that a local model samples together."
    price: str | None = None
    "IN,OUT or IN,OUT,CACHED in US dollars per million tokens, in place of the published price."
    max_cost: NotNegative | None = None
    "Stop before the run folder's total cost passes this many US dollars."
    dry_run: Switch = False
    "Show the requests, tokens and estimated cost, and send nothing."

    def options(self) -> RunOptions:
        price = None if self.price is None else Price.parse(self.price)
        return RunOptions(concurrency=self.concurrency, price=price, max_cost=self.max_cost)


@Parameter(name="*", group=Group("Embeddings", sort_key=3))
@dataclass(frozen=True, kw_only=True)
class EmbedderFlags:
    embedder: str | None = None
    "provider:name, such as openai:text-embedding-3-small. hf:sentence-transformers/all-MiniLM-L6-v2 if not given."
    embedder_url: str | None = None
    "The embedding server's address. compat: needs it."


@Parameter(name="*", group=Group("Judge", sort_key=3))
@dataclass(frozen=True, kw_only=True)
class JudgeFlags:
    judge: str | None = None
    "provider:name of a model that grades the replies."
    judge_url: str | None = None
    "Its server."

    def load(self, seed: int) -> Model | None:
        return second_model("judge", self.judge, self.judge_url, seed)


def second_model(flag: str, name: str | None, url: str | None, seed: int) -> Model | None:
    """A model that writes text beside the one under test. It is named by --FLAG and --FLAG-url."""
    if url and not name:
        raise InputError(f"--{flag}-url needs --{flag}")
    with flag_called(f"--{flag}-url"):
        return ModelFlags(model=name, base_url=url).load_for_text(seed, local_temperature=0.2) if name else None


def either(several: Sequence[T], one: T | None, flag: str) -> Sequence[T | None]:
    if several and one is not None:
        raise InputError(f"give --{flag} or --{flag}s, not both")
    return several or [one]


def refuse_given(reason: str, *groups: Any, but: Collection[str] = ()) -> None:
    """No flag is ignored in silence."""
    refuse_flags(reason, **{name: True for flags in groups for name in given(flags) if name not in but})


def refuse_flags(reason: str, **values: object) -> None:
    """Refuse the first that is not None."""
    for name in (name for name, value in values.items() if value is not None):
        raise InputError(f"--{name.replace('_', '-')} {reason}")


def given(flags: Any) -> Json:
    """Those of a group that differ from their defaults."""
    return {f.name: getattr(flags, f.name) for f in fields(flags) if getattr(flags, f.name) != f.default}


def as_arguments(flags: Any) -> list[str]:
    """The command line that gives this group."""
    values = {name.replace("_", "-"): value for name, value in given(flags).items()}
    return [
        f"--{name}" if value is True else f"--no-{name}" if value is False else f"--{name}={value}"
        for name, value in values.items()
    ]


def parse_body(text: str | None) -> Json | None:
    if text is None:
        return None
    try:
        value = json.loads(text)
        json.dumps(value, allow_nan=False)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise InputError("""--extra-body should be a JSON object, such as '{"seed": 1}'""")
    return value
