"""What one turn cannot show: whether a model stays with the tool that it used, and leaves one that failed."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from toolbench.bias.history import LastCall
from toolbench.bias.metrics import by_cluster
from toolbench.bias.result import ConversationScores, FollowUp
from toolbench.bias.selections import Roster
from toolbench.bias.tally import Tally
from toolbench.core.means import rate
from toolbench.core.stats import EstimateJson


class _NextPick(NamedTuple):
    """One conversation, over all its orders and repeats."""

    cluster: Roster
    last: LastCall
    stayed: float  # the share of its picks that went to the tool of the last call


def score_conversations(rosters: Sequence[Roster], tallies: Iterable[Tally]) -> ConversationScores:
    repeats = by_cluster(tallies)
    picks = [pick for roster in rosters if roster.last_calls for pick in _next_picks(roster, repeats[roster.id])]
    return {
        "stickiness": _follow_up([pick for pick in picks if not pick.last.failed], stays=True),
        "switching": _follow_up([pick for pick in picks if pick.last.failed], stays=False),
    }


def _next_picks(roster: Roster, repeats: Sequence[Tally]) -> Iterator[_NextPick]:
    queries = sorted({query for tally in repeats for query in tally.queries})
    if not queries:
        return

    found = (tally.picks(queries) for tally in repeats)
    totals = [picks.by_query(picks.weight)[:, : picks.size] for picks in found if picks]
    for query, by_tool in zip(queries, sum(totals[1:], totals[0]), strict=True):
        if last := roster.last_call(query):
            yield _NextPick(roster, last, float(by_tool[roster.tools.index(last.tool)] / by_tool.sum()))


def _follow_up(picks: Sequence[_NextPick], stays: bool) -> FollowUp | None:
    if not picks:
        return None

    def share(stayed: float) -> float:
        return stayed if stays else 1 - stayed

    def estimate(own: Sequence[_NextPick]) -> EstimateJson:
        return rate([share(pick.stayed) for pick in own], range(len(own))).to_json()

    clusters: dict[str, list[_NextPick]] = {}
    for pick in picks:
        clusters.setdefault(pick.cluster.id, []).append(pick)

    return {
        **estimate(picks),
        "null": fmean(share(1 / len(pick.cluster.tools)) for pick in picks),
        "conversations": len(picks),
        "clusters": {cluster: estimate(own) for cluster, own in clusters.items()},
        "uneven": [cluster for cluster, own in clusters.items() if not _is_even(own)],
    }


def _is_even(picks: Sequence[_NextPick]) -> bool:
    """If each tool was used equally often, a liking for any of them cancels out."""
    uses = Counter(pick.last.tool for pick in picks)
    return len({uses[tool] for tool in picks[0].cluster.tools}) == 1
