"""An attention that trains quickly on a CPU under a tree's mask.

There, torch's fused kernel computes the masked half of the scores too, and multiplies slowly in bfloat16. No token
sees a later one, so each block of rows reads only the keys up to its own end, with plain products.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from transformers import AttentionInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward

_NAME = "toolbench_blocks"
_BLOCK_ROWS = 128


@contextmanager
def attention_in_blocks(network: Any) -> Iterator[None]:
    """For passes that are given a whole additive mask."""
    config = network.config
    is_replaceable = config._attn_implementation == "sdpa" and network._supports_attention_backend
    if network.device.type != "cpu" or not is_replaceable:
        yield
        return

    config._attn_implementation = _NAME
    try:
        yield
    finally:
        config._attn_implementation = "sdpa"


def _attend(
    module: Any, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, attention_mask: torch.Tensor, **more: Any
) -> tuple[torch.Tensor, None]:
    if more.get("position_bias") is not None or more.get("dropout"):
        return sdpa_attention_forward(module, query, key, value, attention_mask, **more)

    _, heads, length, width = query.shape
    groups = key.shape[1]
    scaled = query[0] * (more.get("scaling") or width**-0.5)

    outputs = []
    for number, rows in enumerate(scaled.split(_BLOCK_ROWS, dim=1)):
        start = number * _BLOCK_ROWS
        end = min(start + _BLOCK_ROWS, length)
        stacked = rows.reshape(groups, -1, width)  # the heads that share keys become further rows
        scores = (stacked @ key[0, :, :end].mT).view(heads, -1, end) + attention_mask[0, :, start:end, :end]
        weights = scores.softmax(-1).view(groups, -1, end)
        outputs.append((weights @ value[0, :, :end]).view(heads, end - start, -1))
    return torch.cat(outputs, dim=1).transpose(0, 1)[None].contiguous(), None


AttentionInterface.register(_NAME, _attend)
