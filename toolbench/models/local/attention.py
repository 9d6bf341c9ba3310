"""A cache and an attention that suit a tree of sequences.

Under a mask, transformers copies the whole cache for each group of heads, and reads all of it. On a CPU, the heads of a
group become further rows of one query, and only the cache's slots that some row can see are read.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import torch
from transformers import AttentionInterface, DynamicLayer
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from toolbench.core.types import Json

_NAME = "toolbench_tree"
_WORTH_GATHERING = 0.7  # of the slots
_UNGROUPED: Any = SimpleNamespace(is_causal=False)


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
    def keep(self, slots: torch.Tensor) -> None:
        kept = [part[:, :, slots] for part in self._room or ()]
        self.keys = self.keys[:, :, :0] if self.keys is not None else None
        self.update(*kept)


@contextmanager
def tree_attention(network: Any, mask: torch.Tensor, seen: torch.Tensor) -> Iterator[Json]:
    """Gives the further arguments of a pass under `mask`, whose rows together see the slots in `seen`."""
    config = network.config
    if not (mask.is_cpu and config._attn_implementation == "sdpa" and network._supports_attention_backend):
        yield {}
        return
    slots = seen if len(seen) < _WORTH_GATHERING * mask.shape[-1] else None
    config._attn_implementation = _NAME
    try:
        yield {"tree_slots": slots, "tree_masks": {}}
    finally:
        config._attn_implementation = "sdpa"


def _attend(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor,
    tree_slots: torch.Tensor | None = None,
    tree_masks: dict[int, torch.Tensor] | None = None,
    **more: Any,
) -> tuple[torch.Tensor, None]:
    if tree_masks is None or more.get("position_bias") is not None:
        return sdpa_attention_forward(module, query, key, value, attention_mask, **more)
    _, heads, rows, _ = query.shape
    shared, slots = key.shape[1], slice(None) if tree_slots is None else tree_slots
    if heads // shared not in tree_masks:  # made once for all layers
        tree_masks[heads // shared] = attention_mask[..., slots].repeat(1, 1, heads // shared, 1)
    stacked, mask = query.reshape(1, shared, -1, query.shape[-1]), tree_masks[heads // shared]
    output, _ = sdpa_attention_forward(_UNGROUPED, stacked, key[:, :, slots], value[:, :, slots], mask, **more)
    return output.view(-1, rows, shared, output.shape[-1]).permute(1, 2, 0, 3).reshape(1, rows, heads, -1), None


AttentionInterface.register(_NAME, _attend)
