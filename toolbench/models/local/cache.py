"""A key-value cache that suits a tree of sequences."""

from typing import Any

import torch
from transformers import DynamicLayer


class RoomyLayer(DynamicLayer):
    """A layer of the cache that grows in place, where the usual one copies itself for every token."""

    _room: tuple[torch.Tensor, torch.Tensor] | None = None  # for keys and for values

    def update(self, key_states: Any, value_states: Any, *_: Any, **__: Any) -> tuple[torch.Tensor, torch.Tensor]:
        if not self.is_initialized:
            self.lazy_initialization(key_states, value_states)
        start = self.get_seq_length()
        end = start + key_states.shape[2]

        old_keys, old_values = self._room or (None, None)
        keys = _written(old_keys, start, key_states)
        values = _written(old_values, start, value_states)
        self._room = (keys, values)

        self.keys = keys[:, :, :end]
        self.values = values[:, :, :end]
        return self.keys, self.values

    @torch.inference_mode()
    def keep(self, settled: int, slots: torch.Tensor) -> None:
        """Keep the first `settled` slots, and after them those in `slots`."""
        kept = [part[:, :, slots] for part in self._room or ()]
        if self.keys is not None:
            self.keys = self.keys[:, :, :settled]
        self.update(*kept)


def _written(room: torch.Tensor | None, start: int, states: torch.Tensor) -> torch.Tensor:
    """The room with `states` from slot `start` on, or a larger copy if they do not fit."""
    batch, heads, length, width = states.shape
    end = start + length
    if room is None or end > room.shape[2]:
        larger = states.new_empty((batch, heads, end + end // 2 + 256, width))
        if room is not None:
            larger[:, :, :start] = room[:, :, :start]
        room = larger

    room[:, :, start:end] = states
    return room
