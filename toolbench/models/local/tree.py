"""Sequences as one tree of tokens, and where each token sits in the key-value cache.

A sequence is a stem, which it may share with others, and a tail of its own. The tails are numbered in the order of
their stems, so those that lie beyond any token are a range of numbers. A token sees the earlier slots whose range
covers its own. That takes two numbers for each slot, from which a device can build its masks.
"""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from toolbench.models.exact.names import shared_length
from toolbench.models.exact.tokenizer import Tokens

Slots = NDArray[np.int64]
_TOKEN, _POSITION, _FIRST, _LAST = range(4)  # the rows of a table with a column for each slot
_NO_SLOTS: Slots = np.zeros(0, dtype=np.int64)
_UNNUMBERED = np.iinfo(np.int64).max


@dataclass(frozen=True, eq=False)
class Tail:
    """A sequence's last token, and a trie of the ways to go on from it. Depth first, each node is numbered."""

    columns: Slots  # as in the tree's table, but counted from the last token
    nodes: dict[Tokens, int]  # by the path that leads to them

    @classmethod
    def of(cls, paths: Sequence[Tokens]) -> Self:
        openings = {path[:length] for path in paths for length in range(len(path) + 1)}
        nodes = {path: number for number, path in enumerate(sorted(openings | {()}))}
        last_beyond = {path[:length]: number for path, number in nodes.items() for length in range(len(path) + 1)}
        columns = [(path[-1] if path else 0, len(path), number, last_beyond[path]) for path, number in nodes.items()]
        return cls(np.array(columns, dtype=np.int64).T, nodes)


LAST_TOKEN = Tail.of([])


@dataclass(frozen=True)
class Feed:
    """The tokens of one pass. They take the last slots."""

    tokens: Slots
    positions: Slots
    first: Slots  # for every slot, cached ones too, the first number that lies beyond it
    last: Slots

    @property
    def cached(self) -> int:
        return len(self.first) - len(self.tokens)


class SlotTree:
    def __init__(self) -> None:
        self._table = np.zeros((4, 1024), dtype=np.int64)
        self._cached = 0
        self._length = 0
        self._numbers = 0
        self._stems: list[tuple[Tokens, Slots]] = []  # since the cache was last cut

    @property
    def queued(self) -> int:
        return self._length - self._cached

    def keep(self, sequences: Sequence[Tokens]) -> tuple[Slots, list[Slots]]:
        """Forget all but the openings of `sequences`. Gives the old slots that are kept, and each one's new slots."""
        self._stems.sort(key=lambda known: known[0])
        openings = [self._longest_opening(sequence[:-1]) for sequence in sequences]
        is_kept = np.zeros(self._length, dtype=bool)
        is_kept[np.concatenate(openings)] = True
        kept = np.flatnonzero(is_kept)
        new_slots = np.cumsum(is_kept) - 1

        self._cached = self._length = len(kept)
        self._table[:, : len(kept)] = self._table[:, kept]
        self._table[_FIRST, : len(kept)] = _UNNUMBERED
        self._numbers = 0
        self._stems = []
        return kept, [new_slots[slots] for slots in openings]

    def shared_with_last(self, sequence: Tokens) -> Slots:
        """The slots of its opening in the stem that was added last."""
        return _opening(sequence[:-1], *self._stems[-1]) if self._stems else _NO_SLOTS

    def add(self, sequence: Tokens, opening: Slots, tail: Tail = LAST_TOKEN) -> int:
        """Queue what lies past the `opening`, and give the slot of the last token, at which the tail begins.

        Sequences that share a slot must be added one after another.
        """
        stem = sequence[:-1]
        first = self._numbers
        self._numbers += len(tail.nodes)

        new = self._take(len(stem) - len(opening))
        self._table[_TOKEN, new] = stem[len(opening) :]
        self._table[_POSITION, new] = np.arange(len(opening), len(stem))
        self._table[_FIRST, new] = first

        slots = np.concatenate([opening, np.arange(new.start, new.stop)])
        firsts = self._table[_FIRST]
        firsts[opening] = np.minimum(firsts[opening], first)
        self._table[_LAST][slots] = self._numbers - 1
        self._stems.append((stem, slots))

        own = self._take(len(tail.nodes))
        self._table[:, own] = tail.columns + np.array([[0], [len(stem)], [first], [first]])
        self._table[_TOKEN, own.start] = sequence[-1]
        return int(own.start)

    def grow(self, slot: int, token: int) -> int:
        """Queue a token after the one at the end of a tail with no branches, and give its slot."""
        new: int = self._take(1).start
        self._table[:, new] = self._table[:, slot]
        self._table[_TOKEN, new] = token
        self._table[_POSITION, new] += 1
        return new

    def feed(self) -> Feed:
        """The queued tokens, which from now on count as cached."""
        table = self._table[:, : self._length].copy()
        queued = table[:, self._cached :]
        self._cached = self._length
        return Feed(queued[_TOKEN], queued[_POSITION], table[_FIRST], table[_LAST])

    def _longest_opening(self, stem: Tokens) -> Slots:
        place = bisect(self._stems, stem, key=lambda known: known[0])
        neighbours = self._stems[max(place - 1, 0) : place + 1]
        return max((_opening(stem, *known) for known in neighbours), key=len, default=_NO_SLOTS)

    def _take(self, count: int) -> slice:
        start = self._length
        self._length += count
        if self._length > self._table.shape[1]:
            self._table = np.pad(self._table, ((0, 0), (0, self._length)))
        return slice(start, self._length)


def _opening(stem: Tokens, known: Tokens, slots: Slots) -> Slots:
    return slots[: shared_length(stem, known)]
