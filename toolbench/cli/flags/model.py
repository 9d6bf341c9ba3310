"""Flags that every command which asks a model has."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Self

from cyclopts import Group, Parameter

from toolbench.cli.defaults import CURRENT, Defaults, defaults_of
from toolbench.cli.flags.given import NO_FLAG, given
from toolbench.cli.flags.spelling import arguments_from
from toolbench.cli.flags.values import Count, NotNegative, Positive, PositiveFraction, Switch
from toolbench.cli.shell import complain
from toolbench.core.errors import InputError
from toolbench.core.types import Json
from toolbench.models import load_model
from toolbench.models.base import CallProtocol, Choice, Dtype, Model, ModelOptions, Scoring
from toolbench.models.embedding import Embedder, load_embedder
from toolbench.models.hosted.address import without_secrets

if TYPE_CHECKING:
    from toolbench.mitigation.similarity import SimilarityFilter


@Parameter(name="*", group=Group("Model", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class ModelFlags:
    model: str | None = None
    """provider:name. The providers are hf, openai, anthropic, gemini, deepseek, qwen, ollama, vllm, llamacpp and
    compat. Where a model is needed and none is given: hf:ibm-granite/granite-4.0-350m."""
    base_url: str | None = None
    "The server's address. compat: needs it."
    protocol: CallProtocol | None = None
    "Native tool calls (the default), or Thought / Action / Action Input text as in the study. Not for confusion."
    temperature: NotNegative | None = None
    "For hf: models and exact choice 0.5, or 0 when confusion samples. Otherwise none is sent unless it is given."
    top_p: PositiveFraction | None = None
    "Nucleus sampling."
    max_tokens: Count | None = None
    "The output limit of one reply."
    ascii_names: Switch = False
    "Send every tool under an ASCII name, though the model may take other scripts."
    reasoning_effort: str | None = None
    "Served models: none, low, medium, high, or any level that the provider knows."
    extra_body: str | None = None
    "Served models: a JSON object of further fields for every request."
    timeout: Positive | None = None
    "Served models: seconds to wait for a whole reply. 300 if not given."
    choice: Choice | None = None
    """Compute each tool's probability, or sample a free reply. Exact is for hf: models, where it is the default when
    bias is measured, and for llamacpp: and vllm:."""
    scoring: Scoring | None = None
    """Under exact choice: whole names, as sampling would write them (the default), or masked, as decoding
    that may only spell an offered name would."""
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

    defaults: Annotated[Defaults, Parameter(parse=False)] = field(default=CURRENT, metadata=NO_FLAG)

    @property
    def name(self) -> str:
        return self.model or self.defaults.model

    def for_folders(self, *folders: Path | None) -> Self:
        """With the defaults of the folders that the command writes to, or builds on."""
        return replace(self, defaults=defaults_of(*folders))

    def load(self, seed: int) -> Model:
        options = given(self)
        options.pop("model", None)
        options["extra_body"] = parse_body(self.extra_body)
        if self.defaults.ascii_names:
            options["ascii_names"] = True
        if self.name.startswith("hf:") and self.choice != "sample":
            options.setdefault("scoring", self.defaults.scoring)
        return load_model(self.name, ModelOptions(seed=seed, **options))

    def load_sampling(self, seed: int) -> Model:
        """The model, set to write whole calls."""
        if self.choice == "exact":
            raise InputError("--choice exact gives a tool's name only, and here the arguments are needed too")
        return replace(self, choice="sample").load(seed)

    def without_secrets(self) -> Self:
        """For a command or code that a report shows."""
        return replace(self, base_url=self.base_url and without_secrets(self.base_url))

    def without_choosing(self) -> Self:
        """For text that the audited model writes on the side."""
        return replace(self, protocol=None, choice=None, scoring=None, max_tokens=None)

    def load_for_text(self, seed: int, local_temperature: float) -> Model:
        """The model, set to write text and not to choose a tool."""
        if self.protocol or self.choice:
            idle = "--protocol" if self.protocol else "--choice"
            raise InputError(f"{idle} is for audits; no tool is offered here")
        if not self.name.startswith("hf:"):
            return self.load(seed)
        temperature = local_temperature if self.temperature is None else self.temperature
        return replace(self, choice="sample", temperature=temperature).load(seed)


@Parameter(name="*", group=Group("Embeddings", sort_key=3))
@dataclass(frozen=True, kw_only=True)
class EmbedderFlags:
    embedder: str | None = None
    """provider:name, such as openai:text-embedding-3-small, or multilingual for a local one that reads 50 languages.
    hf:sentence-transformers/all-MiniLM-L6-v2, which reads English, if not given."""
    embedder_url: str | None = None
    "The embedding server's address. compat: needs it."

    def load(self) -> Embedder:
        with arguments_from(base_url="--embedder-url"):
            return load_embedder(self.embedder, self.embedder_url)

    def load_filter(self) -> "SimilarityFilter":
        from toolbench.mitigation.similarity import SimilarityFilter  # most commands have no use for it

        with arguments_from(base_url="--embedder-url"):
            loaded = SimilarityFilter(embedder=self.embedder, base_url=self.embedder_url)
        if loaded.caveat:
            complain(loaded.caveat)
        return loaded

    def filter_options(self) -> dict[str, str]:
        """The same filter's arguments, for code that a report shows."""
        options = {"embedder": self.embedder, "base_url": self.embedder_url and without_secrets(self.embedder_url)}
        return {name: value for name, value in options.items() if value}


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
    if not name:
        return None
    with arguments_from(base_url=f"--{flag}-url"):
        return ModelFlags(model=name, base_url=url).load_for_text(seed, local_temperature=0.2)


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
