"""Whose turn it is. Counting turns reaches the target shares at once, where independent draws only approach them."""

import random
from collections import Counter
from collections.abc import Hashable, Mapping

_LONGEST_RUN = 100  # turns that a tool may take in a row to catch up
_ROUNDING = 1e-9  # of a stride: clocks this close are tied


class Schedule:
    """Each turn moves a tool's clock on by its stride, 1 / its weight, and the earliest clock goes next.

    So a tool that is seldom eligible goes first whenever it is.
    """

    def __init__(self, weights: Mapping[str, float], seed: int | None) -> None:
        self._weights = weights
        self._random = random.Random(seed)
        self._draws_first_turn = seed is None
        self._clocks: dict[str, float] = {}
        self._turns_by_place = Counter[tuple[Hashable, int]]()  # by group and place

    def take(self, group: Hashable, places: Mapping[str, int]) -> str:
        """One of the eligible tools, which are given with their places in the list."""

        def tie_break(name: str) -> tuple[int, float]:
            """The place with the fewest turns, and then by lot, so that no rhythm in the traffic favours a tool."""
            turns = self._turns_by_place[group, places[name]]
            return turns, self._random.random()

        strides = self._strides(places)
        is_first_turn = self._clocks.keys().isdisjoint(strides)
        self._limit_arrears(strides)
        if is_first_turn and self._draws_first_turn:
            # Otherwise processes that serve one request each would all give it to the heaviest tool.
            [chosen] = self._random.choices(list(strides), [1 / stride for stride in strides.values()])
        else:
            chosen = min(self._earliest(strides), key=tie_break)

        self._clocks[chosen] += strides[chosen]
        self._turns_by_place[group, places[chosen]] += 1
        return chosen

    def _strides(self, places: Mapping[str, int]) -> dict[str, float]:
        strides = {}
        for name in places:
            weight = self._weights.get(name, 1)
            if weight > 0:
                strides[name] = 1 / weight

        # A tool of weight zero stands in when no other can.
        return strides or dict.fromkeys(places, 1.0)

    def _limit_arrears(self, strides: Mapping[str, float]) -> None:
        """A newcomer is owed nothing, and a tool that was away only so much."""
        clocks = self._clocks
        known = [name for name in strides if name in clocks]
        latest_turn = max((clocks[name] - strides[name] for name in known), default=0.0)
        earliest_clock = min((clocks[name] for name in known), default=0.0)
        newcomers_clock = max(earliest_clock, latest_turn)

        for name, stride in strides.items():
            furthest_behind = latest_turn - _LONGEST_RUN * stride
            clock = clocks.get(name, newcomers_clock)
            clocks[name] = max(clock, furthest_behind)

    def _earliest(self, strides: Mapping[str, float]) -> list[str]:
        """The tools that are due first. Each is due halfway through its next stride."""
        due = {name: self._clocks[name] + stride / 2 for name, stride in strides.items()}
        tolerance = _ROUNDING * min(strides.values())
        cutoff = min(due.values()) + tolerance
        return [name for name, time in due.items() if time <= cutoff]
