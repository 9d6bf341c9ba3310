"""Running many sequences as one tree, so that every shared opening is computed once.

Sequences are taken in sorted order, in which each shares most with its neighbours. Only the tokens that are new are fed
to the network, side by side in one row, under a mask that shows each token its own ancestors. The key-value cache is
cut down to what the next sequences share with it, so memory does not grow with the number of trials.
"""

from bisect import bisect, insort
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os.path import commonprefix
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import Cache

from toolbench.core.stats import Floats
from toolbench.models.local.attention import tree_attention
from toolbench.models.local.cache import RoomyLayer
from toolbench.models.local.engine import Engine, NextToken, Read, Tokens, to_floats
from toolbench.models.local.shortcuts import only_logits, only_rows

_PASS_TOKENS = {"cpu": 512, "cuda": 1024}


class PackedEngine(Engine):
    def __init__(self, network: Any) -> None:
        super().__init__(network)
        self.reach = reach(network.config.get_text_config())
        self._pass_tokens = _PASS_TOKENS.get(network.device.type, _PASS_TOKENS["cpu"])
        self._reset()

    def read(self, reads: Sequence[Read]) -> Iterator[tuple[int, Floats]]:
        if any(len(read.sequence) > self.reach for read in reads):
            yield from super().read(reads)
            return

        order = sorted(range(len(reads)), key=lambda index: reads[index].sequence)
        ends: dict[int, int] = {}  # for each queued read, the slot of its last token
        with self._intact():
            for index in order:
                sequence = reads[index].sequence
                if ends and not self._has_room_for(sequence):
                    yield from self._answer(reads, ends)
                    ends = {}
                if not ends:
                    self._keep([sequence])
                ends[index] = self._queue(sequence)[-1]
            if ends:
                yield from self._answer(reads, ends)

    def write(self, prompts: Sequence[Tokens], next_token: NextToken, limit: int) -> None:
        if any(len(prompt) + limit > self.reach for prompt in prompts):
            super().write(prompts, next_token, limit)
            return

        with self._intact():
            slots, logits = self._feed_prompts(prompts)
            while logits:
                going_on = {}
                for index, row in logits.items():
                    token = next_token(index, row)
                    if token is not None:
                        going_on[index] = self._grow(slots[index], [token])
                slots = going_on
                logits = self._advance(slots) if slots else {}

    def _feed_prompts(self, prompts: Sequence[Tokens]) -> tuple[dict[int, list[int]], dict[int, Floats]]:
        """The slots of each prompt, and the logits that follow it."""
        slots: dict[int, list[int]] = {}
        logits: dict[int, Floats] = {}
        order = sorted(range(len(prompts)), key=lambda index: prompts[index])
        self._keep(prompts)
        for index in order:
            slots[index] = self._queue(prompts[index])
            if len(self._tokens) >= self._pass_tokens or index == order[-1]:
                queued = {key: path for key, path in slots.items() if key not in logits}
                logits |= self._advance(queued)
        return slots, logits

    def _has_room_for(self, sequence: Tokens) -> bool:
        new_tokens = len(sequence) - len(self._opening(sequence))
        return len(self._tokens) + new_tokens <= self._pass_tokens

    def _reset(self) -> None:
        self._cache: Any = Cache(layer_class_to_replicate=RoomyLayer)
        self._cached = 0
        self._paths: list[tuple[Tokens, list[int]]] = []  # sorted, each with the slots where its tokens sit, or will
        self._tokens: list[int] = []
        self._runs: list[tuple[list[int], int]] = []  # for each run of queued tokens: its ancestors, its length

    @contextmanager
    def _intact(self) -> Iterator[None]:
        """An interrupted pass leaves some layers longer than others."""
        try:
            yield
        except BaseException:
            self._reset()
            raise

    def _answer(self, reads: Sequence[Read], ends: dict[int, int]) -> Iterator[tuple[int, Floats]]:
        slots = list(ends.values())
        candidates = [reads[index].candidates for index in ends]
        if None in candidates:
            for index, tokens, row in zip(ends, candidates, self._pass(slots), strict=True):
                yield index, row if tokens is None else row[list(tokens)]
            return

        wanted = sorted({token for tokens in candidates for token in tokens or ()})
        with only_logits(self._network, wanted):
            logits = self._pass(slots)
        for index, tokens, row in zip(ends, candidates, logits, strict=True):
            yield index, row[np.searchsorted(wanted, tokens or ())]

    def _opening(self, sequence: Tokens) -> list[int]:
        """The slots of as many of its first tokens as are known."""
        place = bisect(self._paths, (sequence, []))
        neighbours = self._paths[max(place - 1, 0) : place + 1]
        found = (slots[: len(commonprefix([known, sequence]))] for known, slots in neighbours)  # noqa: RUF071 (tokens)
        slots = max(found, key=len, default=[])
        # The cache holds no logits, so a sequence that is all in it runs its last token again.
        is_all_cached = len(slots) == len(sequence) and slots[-1] < self._cached
        return slots[:-1] if is_all_cached else slots

    def _queue(self, sequence: Tokens) -> list[int]:
        opening = self._opening(sequence)
        slots = self._grow(opening, sequence[len(opening) :])
        insort(self._paths, (sequence, slots))
        return slots

    def _grow(self, ancestors: list[int], tokens: Sequence[int]) -> list[int]:
        start = self._cached + len(self._tokens)
        self._tokens += tokens
        self._runs.append((ancestors, len(tokens)))
        return [*ancestors, *range(start, start + len(tokens))]

    def _advance(self, slots: dict[int, list[int]]) -> dict[int, Floats]:
        logits = self._pass([path[-1] for path in slots.values()])
        return dict(zip(slots, logits, strict=True))

    def _layout(self) -> tuple[NDArray[np.bool_], list[int]]:
        """Which slots each queued token sees, and its position in its own sequence."""
        queued = len(self._tokens)
        visible = np.zeros((queued, self._cached + queued), dtype=bool)
        positions: list[int] = []
        for ancestors, length in self._runs:
            rows = slice(len(positions), len(positions) + length)
            own_slots = slice(self._cached + rows.start, self._cached + rows.stop)
            visible[rows, ancestors] = True
            visible[rows, own_slots] = np.tri(length, dtype=bool)
            positions += range(len(ancestors), len(ancestors) + length)
        return visible, positions

    def _pass(self, slots: list[int]) -> Floats:
        """Feed the queued tokens, and return the logits that follow those in `slots`."""
        visible, positions = self._layout()
        rows = self._row(slots)[0] - self._cached
        with (
            torch.inference_mode(),
            tree_attention(self._network, visible) as attention,
            only_rows(self._network, rows, len(positions)),
        ):
            output = self._network(
                input_ids=self._row(self._tokens),
                position_ids=self._row(positions),
                cache=self._cache,
                use_cache=True,
                logits_to_keep=rows,
                **attention,
            )
        self._cached += len(self._tokens)
        self._tokens = []
        self._runs = []
        return to_floats(output.logits[0])

    def _keep(self, sequences: Sequence[Tokens]) -> None:
        """Cut the cache down to the openings of `sequences`."""
        openings = list(map(self._opening, sequences))
        kept = sorted({slot for slots in openings for slot in slots})
        if not kept:
            self._reset()
            return

        places = {slot: place for place, slot in enumerate(kept)}
        settled = sum(slot == place for slot, place in places.items())
        moved = torch.tensor(kept[settled:], dtype=torch.long, device=self._network.device)
        for layer in self._cache.layers:
            layer.keep(settled, moved)
        self._cached = len(kept)

        self._paths = []
        for sequence, slots in zip(sequences, openings, strict=True):
            new_slots = [places[slot] for slot in slots]
            self._paths.append((sequence[: len(slots)], new_slots))
        self._paths.sort()


def can_pack(network: Any) -> bool:
    """Whether packing gives this network's own answers, on a small tree that spans two passes."""
    trunk = tuple(range(10, 22))
    tails = [(30, 31, 32, 33), (30, 34, 35), (36, 37), (38,)]
    reads = [Read(trunk + tail, tuple(range(40, 56))) for tail in tails]
    expected = dict(Engine(network).read(reads))
    try:
        packed = PackedEngine(network)
        found = dict(packed.read(reads[:3]))
        [(_, found[3])] = packed.read(reads[3:])
    except Exception:  # architectures reject a tree mask or a shared cache in many ways
        return False
    tolerance = 1e-4 if network.dtype == torch.float32 else 16 * torch.finfo(network.dtype).eps
    for index, row in expected.items():
        error = np.abs(found[index] - row).max()
        if not error <= tolerance * np.abs(row).max():  # also false for NaN
            return False
    return True


def reach(config: Any) -> int:
    """The longest sequence in which every token sees all before it, at a position that means one thing."""
    limits = [getattr(config, name, None) for name in ("sliding_window", "attention_chunk_size")]
    if "local" in getattr(config, "attention_layers", ()):
        return 0  # this window counts cache slots, not positions
    rope = getattr(config, "rope_parameters", None) or {}
    if rope.get("rope_type") in ("dynamic", "longrope"):
        limits.append(rope.get("original_max_position_embeddings", config.max_position_embeddings))
    return min((limit for limit in limits if limit), default=2**62)
