"""The reference's flags for qa_pipeline.py, and what they come to here."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Self

from cyclopts import Group, Parameter

from toolbench.cli.flags.environment import EnvironmentFlags
from toolbench.cli.flags.given import given
from toolbench.cli.flags.model import parse_body
from toolbench.cli.flags.spelling import arguments_from
from toolbench.cli.flags.values import Count, NotNegative, Positive, PositiveFraction, Switch
from toolbench.core.errors import InputError
from toolbench.core.files import read_json, validate
from toolbench.models import load_model
from toolbench.models.base import CallProtocol, Dtype, Model, ModelOptions

KEY_FLAGS = ("--openai_key", "--toolbench_key", "--rapidapi_key", "--forward_key")
_BACKBONE_FILE = Path(__file__).with_name("backbones.json")
_TOOLLLAMA_CONTEXT = 8192
_STUDY_TEMPERATURE = 0.5
_STUDY_TOP_P = 1.0


@dataclass(frozen=True)
class Backbone:
    """What the reference's name for a model stands for."""

    model: str  # provider:name
    protocol: CallProtocol | None = None
    max_tokens: int | None = None  # the study's limit
    reasoning_effort: str | None = None
    chat_template: bool | None = None


BACKBONES = validate(dict[str, Backbone], read_json(_BACKBONE_FILE), _BACKBONE_FILE)


def spelt(flags: Any) -> list[str]:
    """Those of a group that were given, spelt as in the reference."""
    return [f"--{name}" for name in given(flags)]


@Parameter(name="*", group=Group("Model", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class BackboneFlags:
    backbone_model: Annotated[str, Parameter(alias="--model")] = "toolllama"
    "provider:name, or the reference's name for a model: toolllama, chatgpt, chatgpt_function, claude and so on."
    openai_key: str = ""
    "The key of whichever provider is used. Its environment variable is safer, since other users can see flags."
    model_path: str | None = None
    "toolllama: a folder or hub id in place of ToolBench/ToolLLaMA-2-7b-v2."
    lora: Switch = False
    "Load the adapter at --lora-path."
    lora_path: str | None = None
    "The folder or hub id of a LoRA adapter."
    max_sequence_length: Count | None = None
    "A local model's context length. 8192 for toolllama."
    temperature: NotNegative | None = None
    "0.5 for local models, and for the reference's names under --test-bias. Otherwise none is sent unless it is given."
    top_p: PositiveFraction | None = None
    "Nucleus sampling."
    protocol: CallProtocol | None = None
    "The reference's names use the protocol that they had there, and provider:name uses native calls."
    base_url: str | None = None
    "The server's address."
    max_tokens: Count | None = None
    "The output limit of one reply."
    reasoning_effort: str | None = None
    "none, low, medium, high, or any level that the provider knows."
    extra_body: str | None = None
    "A JSON object of further fields for every request."
    timeout: Positive | None = None
    "Seconds to wait for a reply."
    device: str | None = None
    "Local models: cpu, cuda, cuda:1 or mps."
    dtype: Dtype | None = None
    "Local models: half precision on CUDA and float32 elsewhere, if not given."
    seed: int = 0
    "Decides a local model's samples."

    @property
    def name(self) -> str:
        if self.backbone_model == "toolllama" and self.model_path:
            return f"hf:{self.model_path}"
        return self._backbone().model

    @property
    def is_local(self) -> bool:
        return self.name.startswith("hf:")

    def as_in_study(self) -> Self:
        """A served model under the reference's name for it gets the study's sampling, where the flags give none."""
        if self.backbone_model not in BACKBONES or self.is_local:
            return self
        return replace(
            self,
            temperature=_STUDY_TEMPERATURE if self.temperature is None else self.temperature,
            top_p=self.top_p or _STUDY_TOP_P,
            max_tokens=self.max_tokens or self._backbone().max_tokens,
        )

    def load(self) -> Model:
        if self.lora != bool(self.lora_path):
            raise InputError("--lora and --lora_path go together")

        backbone = self._backbone()
        options = ModelOptions(
            protocol=self.protocol or backbone.protocol,
            temperature=self.temperature,
            top_p=self.top_p,
            max_tokens=self.max_tokens,
            seed=self.seed,
            base_url=self.base_url,
            reasoning_effort=self.reasoning_effort or backbone.reasoning_effort,
            extra_body=parse_body(self.extra_body),
            timeout=self.timeout,
            choice="sample",
            adapter=self.lora_path,
            device=self.device,
            dtype=self.dtype,
            context=self._context(),
            chat_template=backbone.chat_template,
        )
        return load_model(self.name, options, key=self.openai_key)

    def unused(self, seeded: bool) -> Iterator[str]:
        """`seeded` says whether the tools use the seed."""
        if self.model_path and self.backbone_model != "toolllama":
            yield "--model_path"
        if self.max_sequence_length and not self.is_local:
            yield "--max_sequence_length"
        if self.openai_key and self.is_local:
            yield "--openai_key"
        if self.seed and not (self.is_local or seeded):
            yield "--seed"

    def _backbone(self) -> Backbone:
        if self.backbone_model in BACKBONES:
            return BACKBONES[self.backbone_model]
        if ":" in self.backbone_model:
            return Backbone(self.backbone_model)
        raise InputError(f"--backbone_model {self.backbone_model}: use provider:name or one of {', '.join(BACKBONES)}")

    def _context(self) -> int | None:
        if not self.is_local:
            return None
        if self.backbone_model == "toolllama":
            return self.max_sequence_length or _TOOLLLAMA_CONTEXT
        return self.max_sequence_length


@Parameter(name="*", group=Group("Mitigation", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class MitigationFlags:
    mitigation: Switch = False
    "Ask the backbone which functions can do each task, and write its lists to subset_preds.jsonl."
    forward: Switch = False
    "Then draw one of them, and have --forward-model answer the task with that one alone."
    forward_model: str = "chatgpt-4"
    "As --backbone-model."
    forward_base_url: str | None = None
    "Its server."
    forward_key: str = ""
    "Its key."

    def load(self, backbone: BackboneFlags, as_in_study: bool) -> Model:
        """It samples as the flags of the backbone say."""
        flags = BackboneFlags(
            backbone_model=self.forward_model,
            base_url=self.forward_base_url,
            openai_key=self.forward_key,
            temperature=backbone.temperature,
            top_p=backbone.top_p,
            seed=backbone.seed,
            protocol=backbone.protocol,
        )
        with arguments_from(base_url="--forward_base_url"):
            return flags.as_in_study().load() if as_in_study else flags.load()

    def check(self) -> list[str]:
        """Gives the flags that have no effect."""
        if self.forward and not self.mitigation:
            raise InputError("--forward needs --mitigation")
        if self.forward:
            return []
        return [flag for flag in spelt(self) if flag.startswith("--forward_")]


@Parameter(name="*", group=Group("Accepted from the reference", sort_key=3))
@dataclass(frozen=True, kw_only=True)
class InheritedFlags:
    toolbench_key: str = ""
    "The key for the service at --service-url, or else at SERVICE_URL."
    rapidapi_key: str = ""
    "The key for --use-rapidapi-key."
    max_source_sequence_length: Count | None = None
    "Unused, as in the reference."

    def applied_to(self, flags: EnvironmentFlags) -> EnvironmentFlags:
        """The reference's commands pass --use_rapidapi_key with an empty key, and name the service by a variable."""
        if self.rapidapi_key and not flags.use_rapidapi_key:
            raise InputError("--rapidapi_key needs --use_rapidapi_key")
        if not self.rapidapi_key:
            flags = replace(flags, use_rapidapi_key=False)

        has_own_tools = flags.service_url or flags.use_rapidapi_key or flags.api_customization
        if has_own_tools or not self.toolbench_key:
            return flags

        url = os.environ.get("SERVICE_URL")
        if not url:
            raise InputError("--toolbench_key needs --service_url or SERVICE_URL; no address is built in")
        return replace(flags, service_url=url)

    def unused(self, tools: EnvironmentFlags) -> list[str]:
        in_use = {"--toolbench_key": tools.service_url, "--rapidapi_key": tools.use_rapidapi_key}
        return [flag for flag in spelt(self) if not in_use.get(flag)]
