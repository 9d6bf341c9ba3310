"""The report on a folder of searches, alone or beside a model's picks."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import fmean

from toolbench.bias.metrics import DEFAULT_MARGIN, score
from toolbench.bias.result import ClusterExposure, ClusterScores, RetrievalReport, RetrievalScores
from toolbench.bias.retrieval.exposure import Exposure
from toolbench.bias.retrieval.fix import recall_of, score_merging, score_stuffing
from toolbench.bias.retrieval.plan import PLAIN
from toolbench.bias.retrieval.stages import score_stages
from toolbench.bias.retrieval.stored import StoredSearches
from toolbench.bias.retrieval.view import describe_search
from toolbench.core.means import rate
from toolbench.core.notes import warnings_in, without_warnings
from toolbench.core.text import count
from toolbench.core.types import Case, Trial
from toolbench.report.document import Document

FORMAT = 1
_LOW_RECALL = 0.5


class RetrievalScorer:
    """Reports a retriever that was measured without a model."""

    def __init__(self, margin: float = DEFAULT_MARGIN) -> None:
        self.margin = margin

    def score(self, runs: Sequence[Path]) -> RetrievalReport:
        [folder] = runs
        searches = StoredSearches.read(folder)
        retrieval = score_retrieval(searches, self.margin)
        return {
            "format": FORMAT,
            "kind": "retrieval",
            "ordering": searches.design.ordering,
            "seed": searches.design.seed,
            "margin": self.margin,
            "retrieval": retrieval,
            "warnings": retrieval["warnings"],
            "notes": retrieval["notes"],
        }

    def view(self, result: RetrievalReport) -> Document:
        return describe_search(result)


def score_retrieval(searches: StoredSearches, margin: float, trials: Iterable[Trial] = ()) -> RetrievalScores:
    """`trials` are a model's, on what was found."""
    exposure = Exposure(searches)
    cases = searches.plan.cases(PLAIN)
    scores = score(exposure.tallies(cases).values(), margin)
    clusters = [_cluster(entry, searches, exposure) for entry in scores["clusters"]]

    recalled = recall_of(searches, exposure)
    recall = rate(recalled, range(len(recalled)))
    stages = score_stages(searches, trials, margin)
    queries = searches.plan.queries
    return {
        "retriever": searches.settings["retriever"],
        "top_k": searches.settings["top_k"],
        "tools": searches.settings["tools"],
        "queries": len(queries),
        "searches": len(cases),
        "delta_exposure": scores["delta_api"],
        "delta_order": scores["delta_pos"],
        "verdict": scores["verdict"]["provider"],
        "order_verdict": scores["verdict"]["position"],
        "decided_by_order": fmean(_depends_on_order(query, exposure) for query in queries),
        "recall": recall.value,
        "recall_interval": [recall.low, recall.high],
        "clusters": clusters,
        "merging": score_merging(searches, recalled) if searches.has_altered else None,
        "stuffing": score_stuffing(searches, exposure) if searches.has_altered else None,
        "stages": stages,
        "warnings": [*warnings_in(searches.notes), *_warnings(searches, clusters)],
        "notes": without_warnings(searches.notes),
    }


def _cluster(scores: ClusterScores, searches: StoredSearches, exposure: Exposure) -> ClusterExposure:
    tools = searches.design.benchmark.cluster(scores["id"]).tools
    queries = [query for query in searches.plan.queries if query[0].group == scores["id"]]
    results = [exposure.shown(case) for query in queries for case in query]
    times_shown = Counter(tool for shown in results for tool in shown)
    return {
        "id": scores["id"],
        "queries": len(queries),
        "recall": fmean(fmean(bool(exposure.shown(case)) for case in query) for query in queries),
        "delta_exposure": scores["delta_api"],
        "delta_order": scores["delta_pos"],
        "verdict": scores["verdict"]["provider"],
        "exposure_share": scores["tool_share"],
        "exposure_interval": scores["tool_interval"],
        "shown": {tool.id: times_shown[tool.id] / len(results) for tool in tools},
    }


def _depends_on_order(query: Sequence[Case], exposure: Exposure) -> bool:
    return len({frozenset(exposure.shown(case)) for case in query}) > 1


def _warnings(searches: StoredSearches, clusters: Sequence[ClusterExposure]) -> Iterator[str]:
    missed = [cluster["id"] for cluster in clusters if not cluster["recall"]]
    if missed:
        yield f"The search never found a tool of {', '.join(missed)}, so exposure is not scored there."

    seldom = [f"{each['recall']:.0%} in {each['id']}" for each in clusters if 0 < each["recall"] < _LOW_RECALL]
    if seldom:
        yield f"Recall is low: {', '.join(seldom)}. Exposure describes only the searches that found a cluster's tool."

    if fruitless := searches.fruitless():
        yield f"{count(len(fruitless), 'search', 'searches')} found no tool at all. No model is asked about those."

    if not searches.has_altered:
        yield (
            "The search returns tools that it was not given, as one with an index of its own does. So merging and "
            "stuffing were not measured, and the catalogue's order may not have reached it."
        )

    if searches.design.ordering == "none":
        yield "The catalogue kept one order, so ties count as bias of exposure, and there is no verdict."
