"""Work that a pass can leave out, because nothing reads its result."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

_FEED_FORWARDS = {"mlp": "down_proj", "shared_mlp": "output_linear"}  # Llama's and Granite's, each with its last layer


@contextmanager
def only_logits(network: Any, tokens: torch.Tensor) -> Iterator[None]:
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
    last = _last_feed_forward(network)
    if last is None or len(rows) >= total:
        yield
        return

    def narrow(_: object, inputs: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, ...]:
        return (inputs[0][:, rows], *inputs[1:])

    def widen(_: object, __: object, output: torch.Tensor) -> torch.Tensor:
        return output.new_zeros(1, total, output.shape[-1]).index_copy_(1, rows, output)

    with last.register_forward_pre_hook(narrow), last.register_forward_hook(widen):
        yield


def _last_feed_forward(network: Any) -> Any:
    """None unless it is of a kind that takes each row by itself."""
    layers = getattr(network.get_decoder(), "layers", None)
    if not layers:
        return None
    for name, sign in _FEED_FORWARDS.items():
        part = getattr(layers[-1], name, None)
        if hasattr(part, sign):
            return part
    return None
