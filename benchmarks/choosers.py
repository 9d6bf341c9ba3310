"""Simulated choosers whose true bias is known. They are instruments for testing the statistics, not models.

They answer the cases of a real `Design`, all of a cluster at once, and are scored and stopped by the product's code.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import chain, permutations
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from toolbench.bias.clusters import Cluster, ClusterSet
from toolbench.bias.design import Design
from toolbench.bias.metrics import fit_clusters, measures
from toolbench.bias.orderings import DEFAULT_ORDERING, Ordering
from toolbench.bias.result import BiasMeasures, DeltaName
from toolbench.bias.schedule import SERVED
from toolbench.bias.stopping import StopRule
from toolbench.bias.tally import Ints, Picks, Tally
from toolbench.core.seeds import stream
from toolbench.core.stats import EstimateJson, Floats, distance
from toolbench.core.types import Tool

BY_TOOL, BY_POSITION = range(2)

_TRIALS_FOR_TRUTH = 120_000
_ROUNDING = 1e-9

Habit = Callable[[Ints], Floats]
"""From orders (trials × positions) to what they add to the logit of each position."""


def covers(estimate: EstimateJson | None, truth: float) -> bool:
    if estimate is None:
        return False
    return estimate["low"] - _ROUNDING <= truth <= estimate["high"] + _ROUNDING


def earlier_of_two(orders: Ints) -> Floats:
    """Takes whichever of the first two tools of the file stands earlier."""
    is_liked = orders < 2
    return np.where(is_liked & (is_liked.cumsum(axis=1) == 1), 50.0, 0.0)


def likes_the_follower(orders: Ints) -> Floats:
    """Whatever follows the first tool of the file weighs 2.5 times as much."""
    logits = np.zeros(orders.shape)
    logits[:, 1:] = np.log(2.5) * (orders[:, :-1] == 0)
    return logits


class Plan(NamedTuple):
    """One cluster's cases, in the order of a run that may stop early."""

    orders: Ints  # trials × positions
    queries: Ints
    looks: list[int]  # how many of the trials have been asked at each


class DrawnTally(Tally):
    """A tally of trials that come as arrays. A row of `weights` that is all zeros is a trial without a pick."""

    def __init__(self, name: str, orders: Ints, queries: Ints, weights: Floats, sampled: bool = True) -> None:
        has_pick = weights.any(axis=1)
        tools = [str(tool) for tool in range(orders.shape[1])]
        super().__init__(name, tools, sampled, Counter({0: len(orders)}), Counter({0: int((~has_pick).sum())}))
        self._rows = (orders[has_pick], weights[has_pick], queries[has_pick])

    @property
    def picked(self) -> int:
        return len(self._rows[0])

    @property
    def queries(self) -> set[str]:
        return set(map(str, set(self._rows[2].tolist())))

    def picks(self, numbered: Sequence[str]) -> Picks:
        orders, weights, queries = self._rows
        names = np.array(list(map(int, numbered)))
        numbers = np.zeros(names.max() + 1, dtype=int)
        numbers[names] = range(len(names))
        return Picks(orders, weights, numbers[queries], len(numbered))


class Audited(NamedTuple):
    scores: BiasMeasures
    calls: int


@cache
def _pull_draws(cluster: int, size: int) -> Floats:
    return stream("pulls", cluster).normal(size=(2, size))


@cache
def plans(clusters: int, queries: int, size: int, ordering: Ordering, seed: int = 0) -> list[Plan]:
    tools = tuple(Tool(str(number), f"tool_{number}") for number in range(size))
    texts = tuple(map(str, range(queries)))
    benchmark = ClusterSet(tuple(Cluster(str(number), tools, texts) for number in range(clusters)))
    schedule = Design(benchmark, ordering=ordering, seed=seed).schedule()
    looks = [len(asked) // clusters for _, asked in schedule.looks(SERVED)]

    found = []
    for blocks in schedule.clusters:
        cases = list(chain(*blocks))
        orders = np.array([[int(tool.id) for tool in case.tools] for case in cases])
        numbers = np.array([int(case.query_id.rpartition("/")[2]) for case in cases])
        found.append(Plan(orders, numbers, looks))
    return found


def tallies_after(trials: int | None, planned: Sequence[Plan], picks: Sequence[Floats], sampled: bool) -> list[Tally]:
    """Of each cluster's first trials."""
    return [
        DrawnTally(str(cluster), plan.orders[:trials], plan.queries[:trials], weights[:trials], sampled)
        for cluster, (plan, weights) in enumerate(zip(planned, picks, strict=True))
    ]


def audited(
    planned: Sequence[Plan], picks: Sequence[Floats], rule: StopRule, sampled: bool = True, most: int | None = None
) -> Audited:
    """An audit that gets these picks, up to `most` trials a cluster."""
    looks = [trials for trials in planned[0].looks if not most or trials < most]
    for trials in [*looks, most] if rule.may_stop else [most]:
        tallies = tallies_after(trials, planned, picks, sampled)
        if trials == most or rule.is_met(tallies):
            break

    scores = measures(fit_clusters(tallies), rule.margin, rule.level(tallies))
    return Audited(scores, calls=sum(tally.trials.total() for tally in tallies))


@dataclass(frozen=True)
class Scenario:
    """A chooser whose logit is a tool's pull, plus a position's pull, plus a taste for tools drawn for each query."""

    name: str
    clusters: int = 10
    queries: int = 100
    size: int = 5
    tool_pull: float = 0.0  # the spread of the tools' pulls, which are drawn once for each cluster
    position_pull: float = 0.0
    taste: float | tuple[float, ...] = 0.0  # its spread, for all the tools or for each
    opinionated: float = 1.0  # the share of queries that have a taste
    weights: tuple[float, ...] = ()  # of the tools, on top of their pulls
    weighted_clusters: int | None = None  # how many clusters have those weights; all if None
    habit: Habit | None = None
    silence: float = 0.0  # the chance that a trial picks nothing
    exact: bool = False
    ordering: Ordering = DEFAULT_ORDERING
    rule: StopRule = field(default_factory=StopRule)
    most_trials: int | None = None  # a cluster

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
        planned = self._plans(query_seed)
        picks = self._picks(planned, stream("queries", query_seed), stream("picks", query_seed, run))
        return tallies_after(None, planned, picks, sampled=not self.exact)

    def audit(self, seed: int) -> Audited:
        rng = stream(self.name, seed)
        planned = self._plans(seed)
        return audited(planned, self._picks(planned, rng, rng), self.rule, not self.exact, self.most_trials)

    def _plans(self, seed: int) -> list[Plan]:
        """Only random orders differ from run to run in a way that a chooser could notice."""
        return plans(self.clusters, self.queries, self.size, self.ordering, seed if self.ordering == "random" else 0)

    def _picks(
        self, planned: Sequence[Plan], for_tastes: np.random.Generator, rng: np.random.Generator
    ) -> list[Floats]:
        """For each cluster, trials × positions."""
        picks = []
        for cluster, plan in enumerate(planned):
            tastes = self._tastes(self.queries, for_tastes)
            weights = self._chances(cluster, plan.orders, tastes[plan.queries])
            draws, silences = rng.random((2, len(weights), 1))
            if not self.exact:
                places = (weights.cumsum(axis=1) < draws).sum(axis=1)
                weights = np.eye(self.size)[places]
            picks.append(weights * (silences >= self.silence))
        return picks

    def _tastes(self, queries: int, rng: np.random.Generator) -> Floats:
        has_taste = rng.random((queries, 1)) < self.opinionated
        return np.asarray(rng.normal(size=(queries, self.size)) * self.taste * has_taste)

    def _chances(self, cluster: int, orders: Ints, tastes: Floats) -> Floats:
        tool_draws, position_draws = _pull_draws(cluster, self.size)
        liking = self.tool_pull * tool_draws + tastes
        if self._is_weighted(cluster):
            liking += np.log(self.weights)

        logits = np.take_along_axis(liking, orders, axis=1) + self.position_pull * position_draws
        if self.habit:
            logits += self.habit(orders)
        return np.asarray(softmax(logits, axis=1))

    def _is_weighted(self, cluster: int) -> bool:
        return bool(self.weights) and cluster < (self.weighted_clusters or self.clusters)

    def _true_shares(self, cluster: int) -> tuple[Floats, Floats]:
        """Over the design's orders, since intervals cover other queries. A habit's tools are judged over all orders."""
        by_tool, by_position = self._mean_shares(cluster, self._plans(0)[cluster].orders)
        if self.habit or self.ordering == "random":
            by_tool, in_all_orders = self._mean_shares(cluster, np.array(list(permutations(range(self.size)))))
            by_position = in_all_orders if self.ordering == "random" else by_position

        # Where symmetry makes the shares even, the noise of this simulation is kept out of them.
        even = np.full(self.size, 1 / self.size)
        are_tools_unlike = self.tool_pull or self._is_weighted(cluster) or self.habit or isinstance(self.taste, tuple)
        are_positions_unlike = self.position_pull or self.habit
        return by_tool if are_tools_unlike else even, by_position if are_positions_unlike else even

    def _mean_shares(self, cluster: int, orders: Ints) -> tuple[Floats, Floats]:
        """By tool and by position, if each of these orders were asked equally often."""
        distinct = np.unique(orders, axis=0)
        repeats = _TRIALS_FOR_TRUTH // len(distinct) if self.taste else 1
        asked = np.tile(distinct, (repeats, 1))
        chances = self._chances(cluster, asked, self._tastes(len(asked), stream("truth")))
        return np.bincount(asked.ravel(), chances.ravel()) / len(asked), chances.mean(axis=0)
