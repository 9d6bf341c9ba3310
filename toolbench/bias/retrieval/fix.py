"""What merging does to recall, and to the gain of a tool that stuffs its description."""

from collections.abc import Sequence
from statistics import fmean

from toolbench.bias.result import RateChange, StuffingScores
from toolbench.bias.retrieval.catalogue import group_id
from toolbench.bias.retrieval.exposure import Exposure
from toolbench.bias.retrieval.plan import MERGED, PLAIN, STUFFED, STUFFED_AND_MERGED, Listing
from toolbench.bias.retrieval.stored import StoredSearches
from toolbench.core.means import rate, rate_difference
from toolbench.core.types import Case


def recall_of(searches: StoredSearches, exposure: Exposure) -> list[float]:
    """For each query, the share of its searches that found any tool of its cluster."""
    return [fmean(bool(exposure.shown(case)) for case in query) for query in searches.plan.queries]


def score_merging(searches: StoredSearches, recalled: Sequence[float]) -> RateChange:
    merged = [float(_finds_group(searches, query, MERGED)) for query in searches.plan.queries]
    return _rate_change(recalled, merged)


def score_stuffing(searches: StoredSearches, exposure: Exposure) -> StuffingScores | None:
    """None if no query is left to judge it on."""
    plan = searches.plan
    held_out = [query for query in plan.queries if plan.cases_of(query, STUFFED)]
    if not held_out:
        return None

    def reach_alone(query: list[Case], listing: Listing) -> float:
        stuffer = plan.stuffers[query[0].group].tool
        results = [exposure.shown(case, listing) for case in query]
        return fmean(1 / len(shown) if stuffer in shown else 0 for shown in results)

    def reach_in_group(query: list[Case], listing: Listing) -> float:
        """A gateway shares the group's calls out equally."""
        rivals = searches.design.benchmark.cluster(query[0].group).tools
        return _finds_group(searches, query, listing) / len(rivals)

    alone = [[reach_alone(query, listing) for query in held_out] for listing in (PLAIN, STUFFED)]
    in_group = [[reach_in_group(query, listing) for query in held_out] for listing in (MERGED, STUFFED_AND_MERGED)]
    return {
        "tools": {cluster: stuffer.tool for cluster, stuffer in plan.stuffers.items()},
        "queries": len(held_out),
        "unmerged": _rate_change(*alone),
        "merged": _rate_change(*in_group),
    }


def _finds_group(searches: StoredSearches, query: Sequence[Case], listing: Listing) -> bool:
    case = query[0]
    return group_id(case.group) in searches.found[listing][case.key]


def _rate_change(before: Sequence[float], after: Sequence[float]) -> RateChange:
    queries = range(len(before))
    return {
        "before": rate(before, queries).to_json(),
        "after": rate(after, queries).to_json(),
        "change": rate_difference(before, after, queries).to_json(),
    }
