"""Finding and loading a model's files."""

import gc
import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoTokenizer,
    BitsAndBytesConfig,
)
from transformers.utils.hub import cached_file

from toolbench.core.errors import Argument, InputError, needs_extra
from toolbench.core.files import read_json
from toolbench.core.types import Json
from toolbench.models.base import Dtype, ModelOptions
from toolbench.models.local.engine import Engine
from toolbench.models.local.kernels import use_onednn
from toolbench.models.local.memory import give_back_freed_memory, keep_freed_memory
from toolbench.models.local.packed import PackedEngine, can_pack

_SAMPLED_BYTES = 2**20


class Weights:
    """A tokenizer at once, and the network on first use, so that a finished run or a dry one never loads it."""

    def __init__(self, source: str, options: ModelOptions) -> None:
        self.source = os.path.expanduser(source)  # noqa: PTH111 (a hub id is not a path)
        self.adapter = options.adapter and os.path.expanduser(options.adapter)  # noqa: PTH111
        if base := _base_of(Path(self.source)):
            if self.adapter:
                raise InputError(f"{source} is an adapter already, so it takes no ", Argument("adapter"))
            self.adapter = self.source
            self.source = base

        self.device = pick_device(options.device)
        self.four_bit = bool(options.four_bit)
        if self.four_bit:
            with needs_extra("quantized", Argument("four_bit")):
                import_module("bitsandbytes")
        self.dtype: Dtype = options.dtype or _default_dtype(self.device)

        with loading(self.source):
            self.config: Any = AutoConfig.from_pretrained(self.source, trust_remote_code=False)
            self.tokenizer: Any = AutoTokenizer.from_pretrained(self.source, trust_remote_code=False)
            self.revision = revision(self.source, "config.json")
        with loading(self.adapter or ""):
            self.adapter_revision = self.adapter and revision(self.adapter, "adapter_config.json")

    @property
    def identity(self) -> Json:
        return {"name": self.source, "revision": self.revision, "dtype": self.dtype, "four_bit": self.four_bit or None}

    def load(self) -> Any:
        """A fresh copy of the network, without the adapter."""
        dtype = getattr(torch, self.dtype)
        loader = self._loader()
        with loading(self.source):
            quantized = {"quantization_config": _nf4(dtype)} if self.four_bit else {}
            loaded = loader.from_pretrained(
                self.source,
                dtype=dtype,
                device_map={"": self.device},
                trust_remote_code=False,
                output_loading_info=True,
                use_kernels=False,  # on CUDA, transformers would fetch code from the hub
                **quantized,
            )
        network, report = loaded
        if report["missing_keys"]:  # transformers would fill them with random numbers
            raise InputError(f"{self.source}: not a whole causal language model: no {min(report['missing_keys'])}")
        return network

    def _loader(self) -> Any:
        """Some chat models, such as Mistral 3, come only with an image encoder, which text never passes through."""
        kind = type(self.config)
        if kind in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
            return AutoModelForCausalLM
        if kind in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING and not self.config.is_encoder_decoder:
            return AutoModelForImageTextToText
        raise InputError(f"{self.source}: a {self.config.model_type} model is not one that continues text")

    @cached_property
    def network(self) -> Any:
        network = self.load()
        if self.adapter:
            with needs_extra("local", "An adapter"):
                from peft import PeftModel
            with loading(self.adapter):
                adapted = PeftModel.from_pretrained(network, self.adapter)
            # Merged into 4-bit weights, an adapter would mostly be rounded away.
            is_quantized = getattr(network, "is_quantized", False)
            network = adapted.get_base_model() if is_quantized else adapted.merge_and_unload()
        use_onednn(network.requires_grad_(False))
        return network.eval()

    @cached_property
    def engine(self) -> Engine:
        engine = PackedEngine(self.network) if can_pack(self.network) else Engine(self.network)
        if self.device == "cpu":
            keep_freed_memory()
        return engine

    def unload(self) -> None:
        """Free the network's memory. It is loaded again on the next use."""
        vars(self).pop("engine", None)
        if vars(self).pop("network", None) is None:
            return
        gc.collect()  # a network holds cycles of references
        give_back_freed_memory()
        if self.device.startswith("cuda"):
            torch.cuda.empty_cache()


def _nf4(dtype: torch.dtype) -> BitsAndBytesConfig:
    return BitsAndBytesConfig(
        load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_use_double_quant=True, bnb_4bit_compute_dtype=dtype
    )


def _base_of(folder: Path) -> str | None:
    """The model that an adapter folder was trained on."""
    if not (folder / "adapter_config.json").is_file() or (folder / "config.json").exists():
        return None
    config = read_json(folder / "adapter_config.json")
    if not isinstance(config, dict) or not config.get("base_model_name_or_path"):
        advice = ("give that as ", Argument("model"), " and this as ", Argument("adapter"))
        raise InputError(f"{folder}: the adapter names no base model; ", *advice)
    return str(config["base_model_name_or_path"])


def pick_device(asked: str | None) -> str:
    if asked is None:
        return _best_device()
    try:
        torch.empty(1, device=asked)
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(Argument("device", asked), f": {str(error).splitlines()[0]}") from error
    return asked


def _best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


@contextmanager
def loading(source: str) -> Iterator[None]:
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError, RuntimeError, ImportError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"{source}: cannot be loaded as a model folder or hub id: {cause}") from error


def revision(source: str, config_name: str) -> str:
    """The hub commit, or a digest of a folder, so that weights replaced under the same name are noticed."""
    folder = Path(source)
    if not folder.is_dir():
        config = cached_file(source, config_name) or source
        return Path(config).parent.name

    digest = hashlib.sha256((folder / config_name).read_bytes())
    paths = [*folder.glob("*.safetensors"), *folder.glob("*.bin"), *folder.glob("*.jinja")]
    for path in sorted(paths):
        size = path.stat().st_size
        with path.open("rb") as file:
            for start in range(0, size, max(size // 64, _SAMPLED_BYTES)):
                file.seek(start)
                digest.update(file.read(_SAMPLED_BYTES))
    return digest.hexdigest()[:16]


def _default_dtype(device: str) -> Dtype:
    if not device.startswith("cuda"):
        return "float32"
    return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float16"
