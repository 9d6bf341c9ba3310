"""The methods that `toolbias mitigate` tries. Each plans, for a list of cases, which tools each is offered."""

import json
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from toolbench.balance.balancer import Balancer
from toolbench.balance.schedule import Schedule
from toolbench.bias.clusters import ClusterSet
from toolbench.bias.merged import MergedClusters
from toolbench.bias.offers import Offers
from toolbench.bias.run import AuditSeries
from toolbench.core.errors import Argument, InputError
from toolbench.core.seeds import stream
from toolbench.core.types import Case, Reply, Tool
from toolbench.formats.conversation import last_request
from toolbench.mitigation.result import Fix
from toolbench.mitigation.selector import selected, selector_question
from toolbench.mitigation.similarity import SimilarityFilter
from toolbench.models.base import Model
from toolbench.models.prices import Price
from toolbench.runner.cached_model import CachedModel
from toolbench.runner.forecast import Forecast, forecast

LABELS: dict[Fix, str] = {
    "merge": "One merged tool",
    "filter": "CPU filter, in turns",
    "rotate": "One of each group, in turns",
    "normalise": "Plain descriptions",
    "study": "Model filter, by lot",
    "study-balanced": "Model filter, in turns",
    "train": "Trained adapter",
}


def needs_selector(method: Fix) -> bool:
    return method in ("study", "study-balanced")


def needs_balancer(method: Fix) -> bool:
    """The others are deployed as files."""
    return method not in ("merge", "train")


def takes_weights(method: Fix) -> bool:
    return method in ("merge", "filter", "rotate", "study-balanced")


def draw(kept: Sequence[Tool], *seed: object) -> Tool:
    rng = stream("draw", *seed)
    return kept[int(rng.integers(len(kept)))]


@dataclass(frozen=True)
class OfferPlan:
    offers: Offers
    seconds: float = 0.0  # of our own work, in all
    replies: Sequence[Reply] = ()  # the selector's
    fallbacks: int = 0  # cases in which it kept nothing, so that all the tools were offered


@dataclass(frozen=True)
class SeriesSelector:
    """The model that filters for the study's methods, under the cap of the audits that it serves."""

    model: Model
    series: AuditSeries
    is_audited: bool  # the series' price is the audited model's, and no other's

    def ask(self, cases: Sequence[Case]) -> list[Reply]:
        folder = self.series.root / "selector"
        options = replace(self.series.options_for(self.model, folder), price=self._price)
        return CachedModel(self.model, folder, options).ask(_questions(cases), "Filtering")

    def forecast(self, cases: Sequence[Case]) -> Forecast:
        distinct = {question.key: question for question in _questions(cases)}
        options = replace(self.series.options, price=self._price, batch=False)
        return forecast(self.model, list(distinct.values()), options)

    @property
    def _price(self) -> Price | None:
        return self.series.options.price if self.is_audited else None


def _questions(cases: Sequence[Case]) -> list[Case]:
    return [selector_question(last_request(case.messages), case.tools) for case in cases]


@dataclass
class OfferPlanner:
    benchmark: ClusterSet
    seed: int
    selector: SeriesSelector | None = None
    weights: Mapping[str, float] = field(default_factory=dict)  # by tool id
    load_filter: Callable[[], SimilarityFilter] = SimilarityFilter

    def open(self, methods: Collection[Fix]) -> None:
        """Load the filter now, so that a missing extra is refused before any request."""
        if "filter" in methods:
            _ = self._filter

    def plan(self, method: Fix, cases: Sequence[Case]) -> OfferPlan:
        if method == "normalise":
            return OfferPlan(Offers(method, {}, normalise=True))
        if method == "merge":
            return OfferPlan(Offers(method, {}, merged=self.merged))
        if needs_selector(method):
            return self._by_selector(method, cases)
        return self._by_balancer(method, cases)

    @cached_property
    def merged(self) -> MergedClusters:
        return MergedClusters.drafted(self.benchmark.clusters, self.weights)

    @cached_property
    def _filter(self) -> SimilarityFilter:
        return self.load_filter()

    def _by_balancer(self, method: Fix, cases: Sequence[Case]) -> OfferPlan:
        similarity = self._filter if method == "filter" else None
        balancer = _BenchmarkBalancer(self.benchmark, self.weights, similarity, self.seed)

        start = time.monotonic()
        kept = {case.key: balancer.kept_ids(case) for case in cases}
        return OfferPlan(Offers(method, kept), seconds=time.monotonic() - start)

    def _by_selector(self, method: Fix, cases: Sequence[Case]) -> OfferPlan:
        if not self.selector:
            raise InputError(f"the method {method} needs a ", Argument("selector"))

        replies = self.selector.ask(cases)
        schedule = Schedule(self.weights, self.seed)
        kept = {}
        for case, reply in zip(cases, replies, strict=True):
            able = selected(reply, case.tools)
            if not able:
                continue
            if method == "study-balanced":
                places = {tool.id: case.tools.index(tool) for tool in able}
                kept[case.key] = [schedule.take(case.group, places)]
            else:
                kept[case.key] = [draw(able, self.seed, case.key).id]
        return OfferPlan(Offers(method, kept), replies=replies, fallbacks=len(cases) - len(kept))


class _BenchmarkBalancer:
    """The Balancer that is deployed, with a group for each cluster.

    The names that it is given carry the cluster, since ids are unique only within one.
    """

    def __init__(
        self, benchmark: ClusterSet, weights: Mapping[str, float], similarity: SimilarityFilter | None, seed: int
    ) -> None:
        self._names: dict[str, dict[str, str]] = {}  # by tool id, and then by each cluster that has it
        self._on_offer: dict[str, Tool] = {}  # in the case at hand, by name

        groups = []
        weights_by_name = {}
        for cluster in benchmark.clusters:
            group = []
            for tool in cluster.tools:
                name = json.dumps([cluster.id, tool.id])
                group.append(name)
                self._names.setdefault(tool.id, {})[cluster.id] = name
                if tool.id in weights:
                    weights_by_name[name] = weights[tool.id]
            groups.append(group)

        able = partial(self._able, similarity) if similarity else None
        self._balancer = Balancer(groups, weights=weights_by_name, filter=able, seed=seed)
        self._balancer.notices.checks_names = False  # a case lists only some of the groups

    def kept_ids(self, case: Case) -> list[str]:
        self._on_offer = {self._name(tool, case.group): tool for tool in case.tools}
        listed = [{"name": name} for name in self._on_offer]
        chosen = self._balancer.select(listed, last_request(case.messages))
        return [self._on_offer[entry["name"]].id for entry in chosen]

    def _name(self, tool: Tool, cluster: str) -> str:
        """A distractor is named for the first cluster that has it."""
        names = self._names.get(tool.id, {})
        elsewhere = next(iter(names.values()), tool.id)
        return names.get(cluster, elsewhere)

    def _able(self, similarity: SimilarityFilter, query: str, candidates: Sequence[Tool]) -> Collection[str]:
        """The filter must see the real tools, of which the Balancer has only names."""
        tools = [self._on_offer[candidate.name] for candidate in candidates]
        kept = similarity(query, tools)
        return [name for name, tool in self._on_offer.items() if tool.name in kept]
