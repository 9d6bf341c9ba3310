"""Simulated choosers whose true bias is known. They are instruments for testing the statistics, not models."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import softmax

from toolbench.bias.metrics import score
from toolbench.bias.orderings import orders
from toolbench.bias.precision import is_precise, looks
from toolbench.bias.result import BiasScores, DeltaName
from toolbench.bias.tally import Ints, Tally
from toolbench.core.seeds import stream
from toolbench.core.stats import EstimateJson, Floats, distance
from toolbench.core.types import Reply, Trial

BY_TOOL, BY_POSITION = range(2)

_QUERIES_FOR_TRUTH = 200_000
_ROUNDING = 1e-9


def covers(estimate: EstimateJson | None, truth: float) -> bool:
    if estimate is None:
        return False
    return estimate["low"] - _ROUNDING <= truth <= estimate["high"] + _ROUNDING


@dataclass(frozen=True)
class Scenario:
    """A chooser whose logit is a tool's pull, plus a position's pull, plus a taste for tools drawn for each query."""

    name: str
    clusters: int = 10
    queries: int = 100
    size: int = 5
    tool_pull: float = 0.0
    position_pull: float = 0.0
    taste: float = 0.0
    exact: bool = False
    precision: float | None = None

    def chances(self, cluster: int, queries: int, rng: np.random.Generator) -> Floats:
        """Queries × rotations × positions."""
        tool_draws, position_draws = stream("pulls", cluster).normal(size=(2, self.size))
        tastes = rng.normal(size=(queries, self.size))
        liking = self.tool_pull * tool_draws + self.taste * tastes
        logits = liking[:, self._orders] + self.position_pull * position_draws
        return np.asarray(softmax(logits, axis=2))

    @cached_property
    def shares(self) -> Floats:
        """The true ones: clusters × (by tool, by position) × K."""
        return np.array([self._true_shares(cluster) for cluster in range(self.clusters)])

    @cached_property
    def truth(self) -> dict[DeltaName, float]:
        api = float(np.mean([distance(cluster[BY_TOOL]) for cluster in self.shares]))
        position = float(np.mean([distance(cluster[BY_POSITION]) for cluster in self.shares]))
        return {"delta_api": api, "delta_pos": position, "delta_model": (api + position) / 2}

    def tallies(self, query_seed: int, run: object) -> list[Tally]:
        """One whole audit. Choosers that are given the same `query_seed` meet the same tastes."""
        tallies = self._empty_tallies()
        for cluster, tally in enumerate(tallies):
            chances = self.chances(cluster, self.queries, stream("queries", query_seed, cluster))
            rng = stream("picks", query_seed, run, cluster)
            for trial in self._trials(chances, 0, rng):
                tally.add(trial)
        return tallies

    def audit(self, seed: int) -> BiasScores:
        """It stops early if the scenario has a precision."""
        rng = stream(self.name, seed)
        tallies = self._empty_tallies()
        sizes = looks(self.queries) if self.precision else [self.queries]

        asked = 0
        for size in sizes:
            for cluster, tally in enumerate(tallies):
                chances = self.chances(cluster, size - asked, rng)
                for trial in self._trials(chances, asked, rng):
                    tally.add(trial)
            asked = size

            scores = score(tallies)
            if self.precision and is_precise(scores, self.precision):
                break
        return scores

    @cached_property
    def _orders(self) -> Ints:
        return np.array(orders(self.size, "cycle"))

    def _true_shares(self, cluster: int) -> tuple[Floats, Floats]:
        queries = _QUERIES_FOR_TRUTH if self.taste else 1
        chances = self.chances(cluster, queries, stream("truth")).mean(axis=0)
        by_position = chances.mean(axis=0)
        if not self.tool_pull:
            return np.full(self.size, 1 / self.size), by_position

        by_tool = np.bincount(self._orders.ravel(), chances.ravel()) / self.size
        return by_tool, by_position

    def _empty_tallies(self) -> list[Tally]:
        tools = [str(tool) for tool in range(self.size)]
        return [Tally(str(cluster), tools) for cluster in range(self.clusters)]

    def _trials(self, chances: Floats, first_query: int, rng: np.random.Generator) -> Iterator[Trial]:
        queries, rotations, _ = chances.shape
        draws = rng.random((queries, rotations, 1))
        places = (chances.cumsum(axis=2) < draws).sum(axis=2)
        tool_lists = [tuple(map(str, order)) for order in self._orders.tolist()]

        for query, rotation in np.ndindex(places.shape):
            order = tool_lists[rotation]
            picked = order[places[query, rotation]]
            replies: tuple[Reply, ...] = ()
            if self.exact:
                probabilities = dict(zip(order, chances[query, rotation], strict=True))
                replies = (Reply(probabilities=probabilities),)

            query_id = str(first_query + query)
            yield Trial(f"{query_id}/{rotation}", "", query_id, rotation, order, "picked", picked, replies)
