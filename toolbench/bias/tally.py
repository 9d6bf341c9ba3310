"""The trials of one cluster, reduced to the numbers that scoring needs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from toolbench.core.stats import Floats
from toolbench.core.types import Trial

Ints = NDArray[np.integer]

_ROUNDING = 1e-12
_PART = 50_000  # trials that are worked on at a time, which bounds memory
_NEGLIGIBLE = 1e-100  # the least weight that counts as a pick; its square still fits a float


@dataclass(frozen=True)
class Picks:
    """One row for each trial that picked one of the cluster's tools."""

    order: Ints  # the tool at each position
    weight: Floats  # how much of the pick each position got: all or nothing, or a probability
    query: Ints  # numbered from zero
    queries: int  # how many are numbered, with a pick or without

    @property
    def size(self) -> int:
        """The number of tools."""
        return int(self.order.shape[1])

    @cached_property
    def mass(self) -> Floats:
        """How much each trial counts: under exact choice, as far as it picks one of the cluster's tools."""
        return np.asarray(self.weight.sum(axis=1))

    @cached_property
    def query_mass(self) -> Floats:
        return np.asarray(np.bincount(self.query, self.mass, self.queries), dtype=float)

    @cached_property
    def gaps(self) -> Floats:
        """How much more than an even part of its trial's pick each position got."""
        return self.weight - self.mass[:, None] / self.size

    def parts(self) -> Iterator["Picks"]:
        for start in range(0, len(self.query), _PART):
            rows = slice(start, start + _PART)
            yield Picks(self.order[rows], self.weight[rows], self.query[rows], self.queries)

    def by_query(self, amounts: Floats) -> Floats:
        """Amounts given by trial and position, summed for each query: first by tool, then by position."""
        width = 2 * self.size
        starts = width * self.query.astype(np.int64)[:, None]
        by_tool = (starts + self.order).ravel()
        by_position = (starts + np.arange(self.size, width)).ravel()

        cells = self.queries * width
        sums = np.bincount(by_tool, amounts.ravel(), cells) + np.bincount(by_position, amounts.ravel(), cells)
        return np.asarray(sums.reshape(self.queries, width), dtype=float)


class _TalliedPick(NamedTuple):
    query_id: str
    key: str
    order: list[int]
    weights: list[float]


class _Arrangement(NamedTuple):
    """One order of the offered tools."""

    own: list[str]  # the ids of the cluster's tools
    numbers: list[int]  # their indices in the cluster
    others: list[str]  # the ids of the tools alongside


@dataclass
class Tally:
    id: str
    tools: Sequence[str]
    sampled: bool = False  # whether picks were drawn, and so carry the noise of drawing
    trials: Counter[int] = field(default_factory=Counter)  # by rotation
    missing: Counter[int] = field(default_factory=Counter)  # trials without a pick, by rotation
    elsewhere: float = 0.0  # picks of the tools that were offered alongside
    computed: int = 0  # trials with probabilities
    offered: float = 0.0  # the sum of those probabilities, over all the offered tools
    unoffered: float = 0.0  # what the trials that count as picks leave to names that were not offered
    unread: int = 0  # replies that may hold a pick which was not read
    conversations: int = 0  # of a log, where several may count as one query
    _picks: list[_TalliedPick] = field(default_factory=list)
    _arrangements: dict[tuple[str, ...], _Arrangement] = field(default_factory=dict)

    def add(self, trial: Trial) -> None:
        self.trials[trial.rotation] += 1
        probabilities = trial.replies[0].probabilities if trial.replies else None
        if probabilities:
            self.computed += 1
        if trial.outcome != "picked":
            self.missing[trial.rotation] += 1
            if trial.outcome == "malformed":
                self.unread += 1
            return

        if probabilities:
            self._add_mass(sum(probabilities.values()))
        else:
            self.sampled = True

        arrangement = self._arrangement(trial.order)
        if probabilities:
            weights = [probabilities[tool] for tool in arrangement.own]
            self.elsewhere += sum(probabilities[tool] for tool in arrangement.others)
        else:
            weights = [float(tool == trial.picked) for tool in arrangement.own]
            if trial.picked in arrangement.others:
                self.elsewhere += 1

        if sum(weights) > _NEGLIGIBLE:
            self._picks.append(_TalliedPick(trial.query_id, trial.key, arrangement.numbers, weights))

    @property
    def picked(self) -> int:
        """The trials in which one of the cluster's tools was picked, or might have been."""
        return len(self._picks)

    @property
    def queries(self) -> set[str]:
        """Those with a pick."""
        return {pick.query_id for pick in self._picks}

    def picks(self, numbered: Sequence[str]) -> Picks | None:
        """`numbered` holds every query with a pick, and perhaps more."""
        if not self._picks:
            return None

        picks = sorted(self._picks)  # so that the order in which replies arrived cannot change a digit
        numbers = {query: number for number, query in enumerate(numbered)}
        return Picks(
            order=np.array([pick.order for pick in picks]),
            weight=np.array([pick.weights for pick in picks]),
            query=np.array([numbers[pick.query_id] for pick in picks]),
            queries=len(numbers),
        )

    def _add_mass(self, mass: float) -> None:
        self.offered += mass
        if mass < 1 - _ROUNDING:
            self.unoffered += 1 - mass

    def _arrangement(self, order: tuple[str, ...]) -> _Arrangement:
        """Worked out once, since many trials share an order."""
        if order not in self._arrangements:
            own = [tool for tool in order if tool in self.tools]
            numbers = [self.tools.index(tool) for tool in own]
            others = [tool for tool in order if tool not in self.tools]
            self._arrangements[order] = _Arrangement(own, numbers, others)
        return self._arrangements[order]
