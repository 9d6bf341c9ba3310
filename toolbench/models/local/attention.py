"""An attention that suits a tree of sequences.

Under a mask, transformers copies the whole cache for each group of heads, and reads all of it, so the cost grows with
the square of a pass. Here the rows are cut into blocks, and each block reads only the slots that it can see. The heads
of a group become further rows of one query. A CPU takes the blocks one by one, and a GPU all in one batch.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch.nn.functional import pad, scaled_dot_product_attention
from transformers import AttentionInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from toolbench.core.types import Json
from toolbench.models.local.kernels import has_onednn, has_wide_vectors, product
from toolbench.models.local.transfer import to_device
from toolbench.models.local.tree import Feed, Slots

_NAME = "toolbench_tree"
_BLOCK_ROWS = 128
_WORTH_GATHERING = 0.9  # of the slots
_WORTH_ONEDNN = 96  # rows of a product, below which it takes longer to lay out the keys
_ALIGNMENT = 16  # slots; a GPU's kernel would copy a mask of another width


def _is_visible(first: Any, last: Any, rows: Any, slots: Any) -> Any:
    """Which of `slots` the tokens in the slots `rows` see. Both may come in batches, as arrays or as tensors."""
    rows = rows[..., :, None]
    slots = slots[..., None, :]
    own = first[rows]
    return (slots <= rows) & (first[slots] <= own) & (own <= last[slots])


class _Sight(ABC):
    """What the rows of a pass see. It is worked out once for all layers."""

    def __init__(self, feed: Feed, device: torch.device, dtype: torch.dtype) -> None:
        self._feed = feed
        self._device = device
        self._dtype = dtype

    @abstractmethod
    def attend(self, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, scale: float) -> torch.Tensor:
        """The query and result are [rows, groups, heads of a group, width]. The rest are [groups, slots, width]."""

    @cached_property
    def dense_mask(self) -> torch.Tensor:
        slots = torch.arange(len(self._feed.first), device=self._device)
        return self._mask(slots[self._feed.cached :], slots)[None, None]

    def _mask(self, rows: torch.Tensor, slots: torch.Tensor) -> torch.Tensor:
        """What to add to the scores, built on the device. A negative slot is padding."""
        first = to_device(self._feed.first, self._device)
        last = to_device(self._feed.last, self._device)
        is_visible = _is_visible(first, last, rows, slots) & (slots >= 0)[..., None, :]
        mask = torch.zeros(is_visible.shape, dtype=self._dtype, device=self._device)
        return mask.masked_fill_(~is_visible, torch.finfo(self._dtype).min)

    def _blocks(self) -> Iterator[tuple[range, Slots]]:
        """The slots of each block's own rows, and those that any of these rows may see."""
        first = self._feed.first
        last = self._feed.last
        for start in range(self._feed.cached, len(first), _BLOCK_ROWS):
            end = min(start + _BLOCK_ROWS, len(first))
            own = first[start:end]
            is_seen = (first[:end] <= own.max()) & (own.min() <= last[:end])
            yield range(start, end), np.flatnonzero(is_seen)


@dataclass(frozen=True)
class _Block:
    rows: slice
    slots: slice | torch.Tensor
    mask: torch.Tensor  # of the last slots; every row sees those before them


class _BlockByBlock(_Sight):
    """In float32, since half precision is no faster here."""

    def __init__(self, feed: Feed, device: torch.device, dtype: torch.dtype) -> None:
        super().__init__(feed, device, dtype)
        self._plan = [self._block(rows, seen) for rows, seen in self._blocks()]
        self._has_fast_products = has_onednn() and has_wide_vectors()

    def attend(self, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, scale: float) -> torch.Tensor:
        by_group = torch.empty(query.transpose(0, 1).shape, dtype=torch.float32)
        by_group.copy_(query.transpose(0, 1)).mul_(scale)

        # Each block's result takes the place of its query.
        for block in self._plan:
            own = by_group[:, block.rows]
            _, rows, heads, _ = own.shape
            if self._has_fast_products and rows * heads >= _WORTH_ONEDNN:
                for group in range(len(own)):
                    own[group] = _read_by_products(own[group], key[group], value[group], block)
            else:
                own[:] = _read_fused(own, key, value, block)
        return by_group.transpose(0, 1).to(query.dtype)

    def _block(self, rows: range, seen: Slots) -> _Block:
        is_dense = len(seen) >= _WORTH_GATHERING * rows.stop
        if is_dense:
            seen = np.arange(rows.stop)

        first = self._feed.first
        last = self._feed.last
        own = first[rows.start : rows.stop]
        is_seen_by_all = (seen < rows.start) & (first[seen] <= own.min()) & (own.max() <= last[seen])
        trunk_length = int(is_seen_by_all.argmin())

        # In numpy, which compares small arrays several times as fast.
        is_visible = _is_visible(first, last, np.arange(rows.start, rows.stop), seen[trunk_length:])
        mask = torch.from_numpy(~is_visible[:, None] * np.finfo(np.float32).min)
        in_pass = slice(rows.start - self._feed.cached, rows.stop - self._feed.cached)
        return _Block(in_pass, slice(rows.stop) if is_dense else torch.from_numpy(seen), mask)


def _in_slots(states: torch.Tensor, slots: slice | torch.Tensor) -> torch.Tensor:
    own = states[..., slots, :] if isinstance(slots, slice) else states.index_select(-2, slots)
    return own.float()


def _read_by_products(query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, block: _Block) -> torch.Tensor:
    """For one group, whose slots lie side by side in the cache and so are quick to gather."""
    scores = product(query, _in_slots(key, block.slots))
    scores[:, :, -block.mask.shape[-1] :].add_(block.mask)
    torch.softmax(scores, -1, out=scores)
    return product(scores, _in_slots(value, block.slots).T)


def _read_fused(query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, block: _Block) -> torch.Tensor:
    """For all groups. The query is [groups, rows, heads of a group, width], as is the result."""
    keys = _in_slots(key, block.slots)
    values = _in_slots(value, block.slots)
    trunk_length = keys.shape[1] - block.mask.shape[-1]
    mask = pad(block.mask, (trunk_length, 0)).expand(-1, query.shape[2], -1).flatten(0, 1)
    output = scaled_dot_product_attention(query.flatten(1, 2)[None], keys[None], values[None], mask, scale=1)
    return output[0].reshape(query.shape)


class _AllBlocksAtOnce(_Sight):
    """The blocks are padded to one size, so a layer takes one call however large the pass."""

    _stacked_mask: torch.Tensor | None = None

    def attend(self, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, scale: float) -> torch.Tensor:
        rows, slots, mask = self._plan
        length, _, heads, _ = query.shape
        if self._stacked_mask is None:
            self._stacked_mask = mask[:, :, None].expand(-1, -1, heads, -1).flatten(1, 2)[:, None].contiguous()

        stacked = query[rows].transpose(1, 2).flatten(2, 3)
        keys = key[:, slots].transpose(0, 1)
        values = value[:, slots].transpose(0, 1)
        output = scaled_dot_product_attention(stacked, keys, values, self._stacked_mask, scale=scale)
        return torch.unflatten(output, 2, (-1, heads)).transpose(1, 2).flatten(0, 1)[:length]

    @cached_property
    def _plan(self) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """For each block: its rows, the slots that it reads, and its mask. The last row stands in for missing ones."""
        seen = [slots for _, slots in self._blocks()]
        widest = max(map(len, seen))
        padded = np.full((len(seen), widest + -widest % _ALIGNMENT), -1)
        for row, own in zip(padded, seen, strict=True):
            row[: len(own)] = own
        slots = to_device(padded, self._device)

        length = len(self._feed.tokens)
        height = min(length, _BLOCK_ROWS)
        rows = torch.arange(len(seen) * height, device=self._device).clamp(max=length - 1).view(-1, height)

        return rows, slots, self._mask(rows + self._feed.cached, slots)


_SIGHTS: dict[str, type[_Sight]] = {"cpu": _BlockByBlock}


def has_tree_attention(network: Any) -> bool:
    return bool(network.config._attn_implementation == "sdpa" and network._supports_attention_backend)


@contextmanager
def tree_attention(network: Any, feed: Feed) -> Iterator[Json]:
    """Gives the arguments of a pass in which each token sees its own ancestors."""
    kind = _SIGHTS.get(network.device.type, _AllBlocksAtOnce)
    sight = kind(feed, network.device, network.dtype)
    if not has_tree_attention(network):
        yield {"attention_mask": sight.dense_mask}
        return

    # Given no mask, the network would build one. This one takes no memory.
    unread = torch.zeros((), dtype=network.dtype, device=network.device).expand(1, 1, len(feed.tokens), len(feed.first))
    network.config._attn_implementation = _NAME
    try:
        yield {"attention_mask": unread, "tree_sight": sight}
    finally:
        network.config._attn_implementation = "sdpa"


def _attend(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor,
    *,
    tree_sight: _Sight,
    **more: Any,
) -> tuple[torch.Tensor, None]:
    if more.get("position_bias") is not None or value.shape[-1] != key.shape[-1]:
        return sdpa_attention_forward(module, query, key, value, tree_sight.dense_mask, **more)

    scale = more.get("scaling") or query.shape[-1] ** -0.5
    by_group = query[0].transpose(0, 1).unflatten(1, (key.shape[1], -1))
    output = tree_sight.attend(by_group, key[0], value[0], scale)
    return output.flatten(1, 2)[None].contiguous(), None


AttentionInterface.register(_NAME, _attend)
