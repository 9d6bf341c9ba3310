"""Whose turn it is. Counting turns reaches the target shares at once, where independent draws only approach them."""

import random
import threading
from collections import Counter, OrderedDict
from collections.abc import Hashable, Mapping, Sequence

_LONGEST_RUN = 100  # turns that a tool may take in a row to catch up
_CONVERSATIONS = 100_000


class Schedule:
    """Each turn moves a tool's clock on by 1 / its weight, and the earliest clock goes next.

    So a tool that is seldom eligible goes first whenever it is.
    """

    def __init__(self, weights: Mapping[str, float], seed: int | None) -> None:
        self._weights, self._random, self._lock = weights, random.Random(seed), threading.Lock()
        self._clocks: dict[str, float] = {}
        self._places = Counter[tuple[Hashable, int]]()
        self._held = OrderedDict[tuple[Hashable, Hashable], str]()
        self.turns = Counter[str]()

    def take(self, group: Hashable, places: Mapping[str, int], conversation: Hashable | None = None) -> str:
        """One of the eligible tools, which are given with their places in the list. A conversation keeps its tool."""
        with self._lock:
            if conversation is None:
                return self._next(group, places)
            if self._held.get(key := (group, conversation)) not in places:
                self._held[key] = self._next(group, places)
            self._held.move_to_end(key)
            if len(self._held) > _CONVERSATIONS:
                self._held.popitem(last=False)
            return self._held[key]

    def counts(self) -> dict[str, int]:
        with self._lock:
            return dict(self.turns)

    def _next(self, group: Hashable, places: Mapping[str, int]) -> str:
        strides = {name: 1 / weight for name in places if (weight := self._weights.get(name, 1)) > 0}
        strides = strides or dict.fromkeys(places, 1.0)  # a tool of weight zero stands in when no other can
        self._wind(strides)
        due = {name: self._clocks[name] + stride / 2 for name, stride in strides.items()}
        first = min(due.values()) + 1e-9 * min(strides.values())
        tied: Sequence[str] = [name for name in due if due[name] <= first]
        # Then to the place that has had the fewest, and then by lot, so that no rhythm in the traffic favours a tool.
        name = min(tied, key=lambda name: (self._places[group, places[name]], self._random.random()))
        self._clocks[name] += strides[name]
        self._places[group, places[name]] += 1
        self.turns[name] += 1
        return name

    def _wind(self, strides: Mapping[str, float]) -> None:
        """A newcomer is owed nothing, and a tool that was away only so much."""
        latest = max((self._clocks[name] - s for name, s in strides.items() if name in self._clocks), default=0.0)
        earliest = min((self._clocks[name] for name in strides if name in self._clocks), default=0.0)
        for name, stride in strides.items():
            self._clocks[name] = max(self._clocks.get(name, max(earliest, latest)), latest - _LONGEST_RUN * stride)
