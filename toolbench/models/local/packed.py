"""Running many sequences as one tree, so that every shared opening is computed once.

Only the tokens that are new are fed to the network, side by side in one row, under an attention that shows each token
its own ancestors. The key-value cache is cut down to what the next sequences share with it, so memory does not grow
with the number of trials. Nothing in a pass waits for the device, so a GPU computes one while the next is made.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any

import numpy as np
import torch
from transformers import Cache

from toolbench.core.stats import Floats
from toolbench.models.base import Sampling
from toolbench.models.exact.choice import Fork
from toolbench.models.exact.tokenizer import Tokens
from toolbench.models.local.attention import has_tree_attention, tree_attention
from toolbench.models.local.cache import RoomyLayer
from toolbench.models.local.engine import Engine, NextToken, Read, Trie, scores_of
from toolbench.models.local.shortcuts import only_logits, only_rows
from toolbench.models.local.transfer import Download, to_device, to_floats
from toolbench.models.local.tree import Slots, SlotTree

_SMALL_PASS = 1024  # tokens; a CPU gains nothing from more
_LARGE_PASS = 8192


@dataclass(frozen=True)
class _Queued:
    trie: Trie
    root: int  # the slot at which its tail begins


@dataclass(frozen=True)
class _Launched:
    """A pass that the device has been given."""

    queued: Sequence[_Queued]
    scores: Download

    def by_read(self) -> Iterator[Floats]:
        scores = self.scores.wait()
        bounds = np.cumsum([0, *(len(entry.trie.tokens) for entry in self.queued)])
        for start, end in pairwise(bounds.tolist()):
            yield scores[:, start:end]


class PackedEngine(Engine):
    def __init__(self, network: Any) -> None:
        super().__init__(network)
        self.reach = reach(network.config.get_text_config())
        self._device = network.device
        self._pass_tokens = pass_tokens(network)
        self._reset()

    def read(self, reads: Iterable[Read], samplings: Sequence[Sampling] | None) -> Iterator[Floats]:
        """Each read shares what it can with the one before, so they are fastest in sorted order."""
        for fits, alike in groupby(reads, key=lambda read: len(read.prompt) + read.trie.depth <= self.reach):
            read_them = self._read_packed if fits else super().read
            yield from read_them(alike, samplings)

    def write(self, prompts: Sequence[Tokens], next_token: NextToken, limit: int) -> None:
        if any(len(prompt) + limit > self.reach for prompt in prompts):
            super().write(prompts, next_token, limit)
            return

        with self._intact():
            ends, logits = self._feed_prompts(prompts)
            while logits:
                going_on = {}
                for index, row in logits.items():
                    token = next_token(index, row)
                    if token is not None:
                        going_on[index] = self._tree.grow(ends[index], token)
                ends = going_on
                logits = self._advance(ends) if ends else {}

    def _read_packed(self, reads: Iterable[Read], samplings: Sequence[Sampling] | None) -> Iterator[Floats]:
        running: deque[_Launched] = deque()
        with self._intact():
            for queued in self._fill_passes(reads):
                running.append(self._launch(queued, samplings))
                # The last pass stays with a busy device, while its caller stores the one before and prepares the next.
                while len(running) > 1 or (running and running[0].scores.is_ready()):
                    yield from running.popleft().by_read()
            for launched in running:
                yield from launched.by_read()

    def _fill_passes(self, reads: Iterable[Read]) -> Iterator[list[_Queued]]:
        """Each pass must be launched before the next is asked for."""
        queued: list[_Queued] = []
        for read in reads:
            sequence = read.prompt + read.trie.trunk
            opening = self._tree.shared_with_last(sequence)
            new_tokens = len(sequence) - 1 - len(opening) + len(read.trie.tail.nodes)
            if queued and self._tree.queued + new_tokens > self._pass_tokens:
                yield queued
                queued = []
            if not queued:
                [opening] = self._keep([sequence])
            queued.append(_Queued(read.trie, self._tree.add(sequence, opening, read.trie.tail)))
        if queued:
            yield queued

    def _launch(self, queued: Sequence[_Queued], samplings: Sequence[Sampling] | None) -> _Launched:
        slots = np.concatenate([entry.root + entry.trie.nodes for entry in queued])
        widths = np.concatenate([entry.trie.widths for entry in queued])
        tokens = np.concatenate([entry.trie.tokens for entry in queued])

        if samplings is None:
            wanted, tokens = np.unique(tokens, return_inverse=True)
            with only_logits(self._network, to_device(wanted, self._device)):
                logits = self._pass(slots)
        else:
            logits = self._pass(slots)
        return _Launched(queued, Download(scores_of(logits, widths, tokens, samplings)))

    def _feed_prompts(self, prompts: Sequence[Tokens]) -> tuple[dict[int, int], dict[int, Floats]]:
        """The slot of each prompt's last token, and the logits that follow it."""
        ends: dict[int, int] = {}
        logits: dict[int, Floats] = {}
        cached = self._keep(prompts)
        order = sorted(range(len(prompts)), key=lambda index: prompts[index][:-1])
        for index in order:
            opening = max(cached[index], self._tree.shared_with_last(prompts[index]), key=len)
            ends[index] = self._tree.add(prompts[index], opening)
            if self._tree.queued >= self._pass_tokens or index == order[-1]:
                logits |= self._advance({key: slot for key, slot in ends.items() if key not in logits})
        return ends, logits

    def _advance(self, ends: dict[int, int]) -> dict[int, Floats]:
        logits = self._pass(np.array(list(ends.values()), dtype=np.int64))
        return dict(zip(ends, to_floats(logits), strict=True))

    def _pass(self, slots: Slots) -> torch.Tensor:
        """Feed the queued tokens, and return the logits that follow those in `slots`."""
        feed = self._tree.feed()
        rows = to_device(slots - feed.cached, self._device)
        with (
            torch.inference_mode(),
            tree_attention(self._network, feed) as attention,
            only_rows(self._network, rows, len(feed.tokens)),
        ):
            output = self._network(
                input_ids=to_device(feed.tokens, self._device)[None],
                position_ids=to_device(feed.positions, self._device)[None],
                cache=self._cache,
                use_cache=True,
                logits_to_keep=rows,
                **attention,
            )
        logits: torch.Tensor = output.logits[0]
        return logits

    def _keep(self, sequences: Sequence[Tokens]) -> list[Slots]:
        """Cut the cache down to the openings of `sequences`, and give the slots of each."""
        kept, openings = self._tree.keep(sequences)
        settled = int(np.count_nonzero(kept == np.arange(len(kept))))
        moved = to_device(kept[settled:], self._device)
        for layer in self._cache.layers:
            layer.keep(settled, moved)
        return openings

    def _reset(self) -> None:
        self._cache: Any = Cache(layer_class_to_replicate=RoomyLayer)
        self._tree = SlotTree()

    @contextmanager
    def _intact(self) -> Iterator[None]:
        """An interrupted pass leaves some layers longer than others."""
        try:
            yield
        except BaseException:
            self._reset()
            raise


def pass_tokens(network: Any) -> int:
    """On a GPU, as many as half of its free memory holds: a pass takes as long to launch whatever its size."""
    if network.device.type != "cuda" or not has_tree_attention(network):  # a dense mask grows with the square
        return _SMALL_PASS

    config = network.config.get_text_config()
    logits = 2 * config.vocab_size
    cache = 3 * config.num_hidden_layers * config.hidden_size
    activations = 64 * config.hidden_size
    bytes_a_token = (logits + cache + activations) * network.dtype.itemsize

    free, _ = torch.cuda.mem_get_info(network.device)
    return int(np.clip(free // 2 // bytes_a_token, _SMALL_PASS, _LARGE_PASS))


def can_pack(network: Any) -> bool:
    """Whether packing gives this network's own answers, on a small tree that spans two passes."""
    prompt = tuple(range(10, 22))
    forks = [Fork(path, tuple(range(40, 56)), ()) for path in [(30, 31, 32, 33), (30, 34, 35), (36, 37), (38,)]]
    reads = [Read(prompt, Trie(forks[:3])), Read(prompt, Trie(forks[3:]))]
    expected = np.hstack(list(Engine(network).read(reads, None)))
    try:
        packed = PackedEngine(network)
        found = np.hstack([scores for read in reads for scores in packed.read([read], None)])
    except Exception:  # architectures reject a tree mask or a shared cache in many ways
        return False

    tolerance = 1e-4 if network.dtype == torch.float32 else 16 * torch.finfo(network.dtype).eps
    errors = np.abs(found - expected).reshape(len(forks), -1).max(axis=1)
    sizes = np.abs(expected).reshape(len(forks), -1).max(axis=1)
    return bool((errors <= tolerance * sizes).all())  # also false for NaN


def reach(config: Any) -> int:
    """The longest sequence in which every token sees all before it, at a position that means one thing."""
    limits = [getattr(config, name, None) for name in ("sliding_window", "attention_chunk_size")]
    if "local" in getattr(config, "attention_layers", ()):
        return 0  # this window counts cache slots, not positions
    rope = getattr(config, "rope_parameters", None) or {}
    if rope.get("rope_type") in ("dynamic", "longrope"):
        limits.append(rope.get("original_max_position_embeddings", config.max_position_embeddings))
    return min((limit for limit in limits if limit), default=2**62)
