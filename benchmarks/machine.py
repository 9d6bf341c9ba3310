"""How much arithmetic a network does, and how much this processor could."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

_PRODUCTS = ((2048, 2048, 2048), (512, 960, 2560), (512, 2560, 960))  # rows, inner size and columns


class WorkMeter:
    """Counts the tokens that a network is fed, and the floating-point operations of its products."""

    def __init__(self, network: Any) -> None:
        self.tokens = 0
        self.in_weights = 0
        self.in_attention = 0
        self._per_slot = 4 * network.config.hidden_size * network.config.num_hidden_layers

        network.register_forward_pre_hook(self._fed, with_kwargs=True)
        for layer in network.get_decoder().modules():
            if isinstance(layer, torch.nn.Linear):
                layer.register_forward_hook(self._multiplied)

    def _fed(self, _: object, __: object, inputs: dict[str, torch.Tensor]) -> None:
        slots = inputs["position_ids"] + 1  # masked ones do not count
        self.tokens += inputs["input_ids"].numel()
        self.in_attention += self._per_slot * int(slots.sum())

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
