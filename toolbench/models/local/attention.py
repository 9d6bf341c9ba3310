"""An attention that suits a tree of sequences.

Under a mask, transformers copies the whole cache for each group of heads, and reads all of it. On a CPU, the heads of a
group become further rows of one query. The trunk, which every row sees, is read with no mask. Of the other slots, each
block of rows reads those that it can see, and the two parts are weighed together.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AttentionInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from toolbench.core.types import Json

_NAME = "toolbench_tree"
_BLOCK_ROWS = 64
_WORTH_GATHERING = 0.7  # of the slots
# Unlike the public function, this also gives the logarithm of each row's total weight. It is private to torch, so a
# version without it gets the usual attention under a mask.
_FLASH = "_scaled_dot_product_flash_attention_for_cpu"


@dataclass(frozen=True)
class _Block:
    """Some rows of a pass, and the slots that they read."""

    rows: slice
    slots: slice | torch.Tensor
    mask: torch.Tensor | None = None

    def read(self, query: Any, key: Any, value: Any, scale: float | None) -> tuple[torch.Tensor, torch.Tensor]:
        """The attention of these rows, and the logarithm of each row's total weight."""
        own = query[:, :, self.rows]
        _, heads, rows, width = own.shape
        groups = key.shape[1]
        stacked = own.reshape(1, groups, -1, width)
        mask = None if self.mask is None else self.mask.repeat(1, 1, heads // groups, 1)

        flash = getattr(torch.ops.aten, _FLASH)
        output, weight = flash(stacked, key[:, :, self.slots], value[:, :, self.slots], attn_mask=mask, scale=scale)
        return output.reshape(own.shape), weight.reshape(1, heads, rows, 1)


class _Sight:
    """What the rows of a pass see. It is worked out once for all layers."""

    def __init__(self, visible: NDArray[np.bool_], mask: torch.Tensor) -> None:
        cached = visible[:, : -len(visible)]
        is_seen_by_all = np.append(cached.all(axis=0), False)
        trunk_length = int(is_seen_by_all.argmin())
        self.trunk = _Block(slice(None), slice(trunk_length)) if trunk_length else None

        self.blocks = []
        for start in range(0, len(visible), _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            seen = trunk_length + np.flatnonzero(visible[rows, trunk_length:].any(axis=0))
            span = slice(seen[0], seen[-1] + 1)
            is_dense = len(seen) >= _WORTH_GATHERING * (span.stop - span.start)
            slots = span if is_dense else torch.from_numpy(seen)
            self.blocks.append(_Block(rows, slots, mask[:, :, rows, slots]))


@contextmanager
def tree_attention(network: Any, visible: NDArray[np.bool_]) -> Iterator[Json]:
    """Gives the arguments of a pass in which each row sees the slots that are marked in its row of `visible`."""
    mask = torch.zeros(visible.shape, dtype=network.dtype)
    mask.masked_fill_(torch.from_numpy(~visible), torch.finfo(network.dtype).min)
    mask = mask.to(network.device)[None, None]

    config = network.config
    is_replaceable = config._attn_implementation == "sdpa" and network._supports_attention_backend
    if not (mask.is_cpu and is_replaceable and hasattr(torch.ops.aten, _FLASH)):
        yield {"attention_mask": mask}
        return

    config._attn_implementation = _NAME
    try:
        yield {"attention_mask": mask, "tree_sight": _Sight(visible, mask)}
    finally:
        config._attn_implementation = "sdpa"


def _attend(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor,
    tree_sight: _Sight | None = None,
    **more: Any,
) -> tuple[torch.Tensor, None]:
    if tree_sight is None or more.get("position_bias") is not None or value.shape[-1] != key.shape[-1]:
        return sdpa_attention_forward(module, query, key, value, attention_mask, **more)

    scale = more.get("scaling")
    parts = [block.read(query, key, value, scale) for block in tree_sight.blocks]
    outputs, weights = zip(*parts, strict=True)
    output = torch.cat(outputs, dim=2)
    weight = torch.cat(weights, dim=2)

    if tree_sight.trunk:
        trunk_output, trunk_weight = tree_sight.trunk.read(query, key, value, scale)
        trunk_share = (trunk_weight - weight).sigmoid()
        output.lerp_(trunk_output, trunk_share.to(output.dtype))
    return output.transpose(1, 2).contiguous(), None


AttentionInterface.register(_NAME, _attend)
