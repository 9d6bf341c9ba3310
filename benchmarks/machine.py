"""How much arithmetic a network does, how much this machine could, and networks whose time alone matters."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, Qwen2Config

from toolbench.core.types import Json

_PRODUCTS = ((2048, 2048, 2048), (512, 960, 2560), (512, 2560, 960))  # rows, inner size and columns
_TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
_SIZES = (
    "vocab_size",
    "hidden_size",
    "intermediate_size",
    "num_hidden_layers",
    "num_attention_heads",
    "num_key_value_heads",
)


def write_random(folder: Path, shape: Sequence[int], device: str) -> str:
    """A model with random weights. The time of a pass does not depend on what they hold."""
    sizes: Json = dict(zip(_SIZES, shape, strict=True))
    with torch.device(device):
        AutoModelForCausalLM.from_config(Qwen2Config(**sizes), dtype=torch.bfloat16).save_pretrained(folder)
    AutoTokenizer.from_pretrained(_TOKENIZER).save_pretrained(folder)
    return f"hf:{folder}"


class WorkMeter:
    """Counts the tokens that a network is fed, and the floating-point operations of its products."""

    def __init__(self, network: Any) -> None:
        self.tokens = 0
        self.in_weights = 0
        self._seen = torch.zeros((), dtype=torch.long, device=network.device)  # reading it would wait for a GPU
        self._per_slot = 4 * network.config.hidden_size * network.config.num_hidden_layers

        network.register_forward_pre_hook(self._fed, with_kwargs=True)
        for layer in network.modules():
            if isinstance(layer, torch.nn.Linear):
                layer.register_forward_hook(self._multiplied)

    @property
    def in_attention(self) -> int:
        return int(self._per_slot) * int(self._seen)

    def _fed(self, _: object, __: object, inputs: dict[str, torch.Tensor]) -> None:
        slots = inputs["position_ids"] + 1  # masked ones do not count
        self.tokens += inputs["input_ids"].numel()
        self._seen = self._seen + slots.sum()

    def _multiplied(self, layer: Any, _: object, output: torch.Tensor) -> None:
        self.in_weights += 2 * layer.in_features * output.numel()


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def best_matrix_rate() -> float:
    """The best single product of any back end here, in operations a second."""
    rates = []
    for rows, inner, columns in _PRODUCTS:
        left = torch.randn(rows, inner)
        right = torch.randn(columns, inner)
        packed = torch.ops.mkldnn._reorder_linear_weight(right, rows)
        products: list[Callable[[], object]] = [
            partial(torch.mm, left, right.T),
            partial(torch.ops.mkldnn._linear_pointwise, left, packed, None, "none", [], ""),
            partial(np.matmul, left.numpy(), right.numpy().T),
        ]

        operations = 2 * rows * inner * columns
        for product in products:
            quickest = min(seconds(product) for _ in range(5))
            rates.append(operations / quickest)
            time.sleep(0.2)  # until its threads have stopped spinning
    return max(rates)
