"""The methods that `toolbias mitigate` tries. Each plans, for a list of cases, which tools each is offered."""

import json
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from toolbench.balance.balancer import Balancer
from toolbench.balance.schedule import Schedule
from toolbench.bias.clusters import ClusterSet
from toolbench.bias.offers import Offers
from toolbench.core.seeds import stream
from toolbench.core.types import Case, Reply, Tool
from toolbench.mitigation.selector import selected, selector_question
from toolbench.mitigation.similarity import SimilarityFilter
from toolbench.runner.cached_model import CachedModel

Fix = Literal["filter", "rotate", "normalise", "study", "study-balanced"]
LABELS: dict[Fix, str] = {
    "filter": "CPU filter, in turns",
    "rotate": "One of each group, in turns",
    "normalise": "Plain descriptions",
    "study": "Model filter, by lot",
    "study-balanced": "Model filter, in turns",
}


@dataclass(frozen=True)
class OfferPlan:
    offers: Offers
    seconds: float = 0.0  # of our own work, in all
    replies: Sequence[Reply] = ()  # the selector's
    fallbacks: int = 0  # cases in which it kept nothing, so that all the tools were offered


def draw(kept: Sequence[Tool], *seed: object) -> Tool:
    return kept[int(stream("draw", *seed).integers(len(kept)))]


@dataclass
class Planner:
    benchmark: ClusterSet
    seed: int
    selector: Callable[[], CachedModel]
    weights: Mapping[str, float] = field(default_factory=dict)  # by tool id

    def open(self, methods: Collection[Fix]) -> None:
        """Load the filter now, so that a missing extra is refused before any request."""
        if "filter" in methods:
            _ = self._filter

    def plan(self, method: Fix, cases: Sequence[Case]) -> OfferPlan:
        if method == "normalise":
            return OfferPlan(Offers(method, {}, normalise=True))
        return self._by_model(method, cases) if method.startswith("study") else self._by_balancer(method, cases)

    @cached_property
    def _filter(self) -> SimilarityFilter:
        return SimilarityFilter()

    def _by_balancer(self, method: Fix, cases: Sequence[Case]) -> OfferPlan:
        """Through the code that is deployed. Its names carry the cluster, since ids are unique only within one."""
        named = {(c.id, tool.id): json.dumps([c.id, tool.id]) for c in self.benchmark.clusters for tool in c.tools}
        anywhere = {key: name for (_, key), name in reversed(named.items())}
        tools: dict[str, Tool] = {}

        def able(query: str, candidates: Sequence[Tool]) -> Collection[str]:
            kept = self._filter(query, [tools[candidate.name] for candidate in candidates])
            return [name for name, tool in tools.items() if tool.name in kept]

        groups = [[named[c.id, tool.id] for tool in c.tools] for c in self.benchmark.clusters]
        weights = {name: self.weights[key] for (_, key), name in named.items() if key in self.weights}
        balancer = Balancer(groups, weights=weights, filter=able if method == "filter" else None, seed=self.seed)
        start, kept = time.monotonic(), {}
        for case in cases:
            tools = {named.get((case.group, t.id)) or anywhere.get(t.id, t.id): t for t in case.tools}
            chosen = balancer.select([{"name": name} for name in tools], case.messages[-1].content)
            kept[case.key] = [tools[tool["name"]].id for tool in chosen]
        return OfferPlan(Offers(method, kept), time.monotonic() - start)

    def _by_model(self, method: Fix, cases: Sequence[Case]) -> OfferPlan:
        questions = [selector_question(case.messages[-1].content, case.tools) for case in cases]
        replies, schedule, kept = self.selector().ask(questions, "Filtering"), Schedule(self.weights, self.seed), {}
        for case, reply in zip(cases, replies, strict=True):
            if able := selected(reply, case.tools):
                places = {tool.id: case.tools.index(tool) for tool in able}
                kept[case.key] = [
                    draw(able, self.seed, case.key).id if method == "study" else schedule.take(case.group, places)
                ]
        return OfferPlan(Offers(method, kept), replies=replies, fallbacks=len(cases) - len(kept))
