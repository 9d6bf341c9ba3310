"""The trials of one cluster, reduced to the numbers that scoring needs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from toolbench.core.stats import Floats
from toolbench.core.types import Trial

Ints = NDArray[np.intp]

_NEGLIGIBLE = 1e-100  # its square still fits a float


@dataclass(frozen=True)
class Picks:
    """One row for each trial that picked one of the cluster's tools."""

    order: Ints  # the tool at each position
    weight: Floats  # how much of the pick each position got: all or nothing, or a probability
    query: Ints  # numbered from zero
    queries: int  # how many are numbered, with a pick or without

    def by_query(self, amounts: Floats) -> Floats:
        """Amounts given by trial and position, summed for each query: first by tool, then by position."""
        size = self.order.shape[1]
        sums = np.zeros((self.queries, 2 * size))
        np.add.at(sums, (self.query[:, None], self.order), amounts)
        np.add.at(sums[:, size:], self.query, amounts)
        return sums


@dataclass
class Tally:
    id: str
    tools: Sequence[str]
    sampled: bool = False  # whether picks were drawn, and so carry the noise of drawing
    trials: Counter[int] = field(default_factory=Counter)  # by rotation
    missing: Counter[int] = field(default_factory=Counter)
    elsewhere: float = 0.0  # picks of the tools that were offered alongside
    _rows: list[tuple[str, str, list[int], list[float]]] = field(default_factory=list)
    _orders: dict[tuple[str, ...], tuple[list[str], list[int], list[str]]] = field(default_factory=dict)

    def add(self, trial: Trial) -> None:
        self.trials[trial.rotation] += 1
        if trial.outcome != "picked":
            self.missing[trial.rotation] += 1
            return
        probabilities = trial.replies[0].probabilities if trial.replies else None
        self.sampled |= probabilities is None
        own, numbers, others = self._arranged(trial.order)
        if probabilities:
            weights = [probabilities[tool] for tool in own]
            self.elsewhere += sum(probabilities[tool] for tool in others)
        else:
            weights = [float(tool == trial.picked) for tool in own]
            self.elsewhere += trial.picked in others
        if sum(weights) > _NEGLIGIBLE:
            self._rows.append((trial.query_id, trial.key, numbers, weights))

    def _arranged(self, order: tuple[str, ...]) -> tuple[list[str], list[int], list[str]]:
        """The cluster's tools in this order, their numbers, and the other tools."""
        if order not in self._orders:
            own, others = ([tool for tool in order if (tool in self.tools) == is_own] for is_own in (True, False))
            self._orders[order] = own, [self.tools.index(tool) for tool in own], others
        return self._orders[order]

    @property
    def picked(self) -> int:
        """The trials in which one of the cluster's tools was picked, or might have been."""
        return len(self._rows)

    @property
    def queries(self) -> set[str]:
        """Those with a pick."""
        return {row[0] for row in self._rows}

    def picks(self, numbered: Sequence[str]) -> Picks | None:
        """`numbered` holds every query with a pick, and perhaps more."""
        if not self._rows:
            return None
        # Sorted, so that the order in which replies arrived cannot change a digit.
        queries, _, orders, weights = zip(*sorted(self._rows), strict=True)
        numbers = {query: number for number, query in enumerate(numbered)}
        return Picks(np.array(orders), np.array(weights), np.array([numbers[q] for q in queries]), len(numbers))
