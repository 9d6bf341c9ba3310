"""Work that a pass can leave out, because nothing reads its result."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch


@contextmanager
def only_logits(network: Any, tokens: list[int]) -> Iterator[None]:
    """Narrow the output layer to `tokens`. Whatever the network does to its logits afterwards still applies."""
    whole = network.get_output_embeddings()
    narrow = torch.nn.Linear(1, 1, bias=False, device="meta")
    narrow.weight = torch.nn.Parameter(whole.weight.detach()[tokens], requires_grad=False)
    if whole.bias is not None:
        narrow.bias = torch.nn.Parameter(whole.bias.detach()[tokens], requires_grad=False)
    network.set_output_embeddings(narrow)
    try:
        yield
    finally:
        network.set_output_embeddings(whole)


@contextmanager
def only_rows(network: Any, rows: torch.Tensor, total: int) -> Iterator[None]:
    """Run the last layer's feed-forward part on `rows` alone. The cache takes nothing from it."""
    layers = getattr(network.get_decoder(), "layers", None)
    last = getattr(layers[-1], "mlp", None) if layers else None
    if last is None or not hasattr(last, "down_proj") or len(rows) >= total:
        yield
        return

    def narrow(_: object, inputs: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, ...]:
        return (inputs[0][:, rows], *inputs[1:])

    def widen(_: object, __: object, output: torch.Tensor) -> torch.Tensor:
        return output.new_zeros(1, total, output.shape[-1]).index_copy_(1, rows, output)

    with last.register_forward_pre_hook(narrow), last.register_forward_hook(widen):
        yield
