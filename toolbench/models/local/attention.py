"""A cache and an attention that suit a tree of sequences.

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
from transformers import AttentionInterface, DynamicLayer
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from toolbench.core.types import Json

_NAME = "toolbench_tree"
_BLOCK_ROWS = 64
_WORTH_GATHERING = 0.7  # of the slots
# Unlike the public function, this also gives the logarithm of each row's total weight.
_flash = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu


class RoomyLayer(DynamicLayer):
    """A layer of the cache that grows in place, where the usual one copies itself for every token."""

    _room: list[torch.Tensor] | None = None

    def update(self, key_states: Any, value_states: Any, *_: Any, **__: Any) -> tuple[torch.Tensor, torch.Tensor]:
        if not self.is_initialized:
            self.lazy_initialization(key_states, value_states)
        start, new = self.get_seq_length(), (key_states, value_states)
        end = start + key_states.shape[2]
        if self._room is None or end > self._room[0].shape[2]:
            room = [part.new_empty((*part.shape[:2], end + end // 2 + 256, part.shape[3])) for part in new]
            for part, old in zip(room, self._room or (), strict=False):
                part[:, :, :start] = old[:, :, :start]
            self._room = room
        for part, added in zip(self._room, new, strict=True):
            part[:, :, start:end] = added
        self.keys, self.values = (part[:, :, :end] for part in self._room)
        return self.keys, self.values

    @torch.inference_mode()
    def keep(self, settled: int, slots: torch.Tensor) -> None:
        """Keep the first `settled` slots, and after them those in `slots`."""
        kept = [part[:, :, slots] for part in self._room or ()]
        self.keys = self.keys[:, :, :settled] if self.keys is not None else None
        self.update(*kept)


@dataclass(frozen=True)
class _Block:
    """Some rows of a pass, and the slots that they read."""

    rows: slice
    slots: slice | torch.Tensor
    mask: torch.Tensor | None = None

    def read(self, query: Any, key: Any, value: Any, scale: float | None) -> tuple[torch.Tensor, torch.Tensor]:
        own, groups = query[:, :, self.rows], key.shape[1]
        mask = None if self.mask is None else self.mask.repeat(1, 1, own.shape[1] // groups, 1)
        stacked = own.reshape(1, groups, -1, own.shape[-1])
        output, weight = _flash(stacked, key[:, :, self.slots], value[:, :, self.slots], attn_mask=mask, scale=scale)
        return output.reshape(own.shape), weight.reshape(*own.shape[:3], 1)


class _Sight:
    """What the rows of a pass see. It is worked out once for all layers."""

    def __init__(self, visible: NDArray[np.bool_], mask: torch.Tensor) -> None:
        cached = visible[:, : -len(visible)]
        length = int(np.append(cached.all(axis=0), False).argmin())
        self.trunk, self.blocks = _Block(slice(None), slice(length)) if length else None, []
        for start in range(0, len(visible), _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            seen = length + np.flatnonzero(visible[rows, length:].any(axis=0))
            is_dense = len(seen) >= _WORTH_GATHERING * (seen[-1] + 1 - seen[0])
            slots = slice(seen[0], seen[-1] + 1) if is_dense else torch.from_numpy(seen)
            self.blocks.append(_Block(rows, slots, mask[:, :, rows, slots]))


@contextmanager
def tree_attention(network: Any, visible: NDArray[np.bool_]) -> Iterator[Json]:
    """Gives the arguments of a pass in which each row sees the slots that are marked in its row of `visible`."""
    config, dtype = network.config, network.dtype
    mask = torch.zeros(visible.shape, dtype=dtype).masked_fill_(torch.from_numpy(~visible), torch.finfo(dtype).min)
    mask = mask.to(network.device)[None, None]
    if not (mask.is_cpu and config._attn_implementation == "sdpa" and network._supports_attention_backend):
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
    parts = [block.read(query, key, value, more.get("scaling")) for block in tree_sight.blocks]
    output, weight = (torch.cat(pieces, dim=2) for pieces in zip(*parts, strict=True))
    if tree_sight.trunk:
        common, common_weight = tree_sight.trunk.read(query, key, value, more.get("scaling"))
        output.lerp_(common, (common_weight - weight).sigmoid().to(output.dtype))
    return output.transpose(1, 2).contiguous(), None


AttentionInterface.register(_NAME, _attend)
