"""The trials of two records that can be set against each other, under the earlier record's names."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from toolbench.bias.matching import Counterparts, match_clusters
from toolbench.bias.selections import NOT_ASKED, Roster, Selections, tally_up
from toolbench.bias.tally import Tally
from toolbench.core.types import Trial

_Order = tuple[str, ...]


class SharedTrials(NamedTuple):
    """A tally for each shared cluster and repeat. Both sides use the earlier record's ids and texts."""

    before: list[Tally]
    after: list[Tally]
    queries: int  # that both sides ran


class _Asked(NamedTuple):
    """The trials of one cluster on one side."""

    roster: Roster
    repeats: list[list[Trial]]  # a trial's query id is its query's text, since records may number them differently

    def by_query(self) -> dict[str, list[Trial]]:
        trials = defaultdict(list)
        for repeat in self.repeats:
            for trial in repeat:
                trials[trial.query_id].append(trial)
        return trials

    def tallies(self, orders: Mapping[str, set[_Order] | None]) -> Iterator[Tally]:
        """On these queries, each in these orders or else in all."""
        for repeat in self.repeats:
            kept = [
                trial for trial in repeat if trial.query_id in orders and self._is_in(trial, orders[trial.query_id])
            ]
            yield from tally_up([self.roster], kept)

    def orders(self, trials: Iterable[Trial]) -> set[_Order]:
        return {tuple(self.roster.rivals(trial)) for trial in trials}

    def _is_in(self, trial: Trial, orders: set[_Order] | None) -> bool:
        return orders is None or tuple(self.roster.rivals(trial)) in orders


def shared_trials(before: Selections, after: Selections) -> SharedTrials:
    earlier_trials = _by_cluster(before)
    later_trials = _by_cluster(after)
    both_rotate = _rotates(before) and _rotates(after)

    earlier_tallies: list[Tally] = []
    later_tallies: list[Tally] = []
    queries = 0
    for match in match_clusters(before, after):
        cluster = match.before
        unchanged = Counterparts({}, {query: query for query in match.earlier.queries.values()})
        earlier = _renamed(earlier_trials[cluster.id], before.roster[cluster.id], cluster, unchanged)
        later = _renamed(later_trials[match.after.id], after.roster[match.after.id], cluster, match.earlier)

        orders = _shared_queries(earlier, later, both_rotate)
        earlier_tallies += earlier.tallies(orders)
        later_tallies += later.tallies(orders)
        queries += len(orders)
    return SharedTrials(earlier_tallies, later_tallies, queries)


def _by_cluster(record: Selections) -> dict[str, list[list[Trial]]]:
    """The trials that were run, by repeat."""
    clusters: dict[str, list[list[Trial]]] = {roster.id: [[] for _ in record.runs] for roster in record.rosters}
    for repeat, trials in enumerate(record.runs):
        for trial in trials:
            if trial.group and trial.error != NOT_ASKED:
                clusters[trial.group][repeat].append(trial)
    return clusters


def _rotates(record: Selections) -> bool:
    return len({trial.rotation for trial in record.trials}) > 1


def _shared_queries(earlier: _Asked, later: _Asked, both_rotate: bool) -> dict[str, set[_Order] | None]:
    """Where a pilot ran only some of a query's orders, those orders. Both sides then have the same noise."""
    later_queries = later.by_query()
    shared: dict[str, set[_Order] | None] = {}
    for query, trials in earlier.by_query().items():
        if query not in later_queries:
            continue

        fewer, more = sorted([trials, later_queries[query]], key=len)
        is_partial = both_rotate and len(fewer) < len(earlier.roster.tools)
        orders = earlier.orders(fewer)
        shared[query] = orders if is_partial and orders < earlier.orders(more) else None
    return shared


def _renamed(repeats: Iterable[list[Trial]], own: Roster, cluster: Roster, earlier: Counterparts) -> _Asked:
    """The trials whose queries both records have, as trials of `cluster`."""
    renamed: list[list[Trial]] = []
    for trials in repeats:
        renamed.append([])
        for trial in trials:
            if query := earlier.queries.get(own.query(trial)):
                renamed[-1].append(_with_earlier_tools(replace(trial, group=cluster.id, query_id=query), earlier))
    return _Asked(cluster, renamed)


def _with_earlier_tools(trial: Trial, earlier: Counterparts) -> Trial:
    if all(later == tool for later, tool in earlier.tools.items()):
        return trial

    def known_as(tool: str) -> str:
        return earlier.tools.get(tool, f"alongside: {tool}")  # which may have an id that a rival had before

    replies = []
    for reply in trial.replies:
        chances = reply.probabilities and {known_as(tool): chance for tool, chance in reply.probabilities.items()}
        replies.append(replace(reply, probabilities=chances))

    picked = trial.picked and known_as(trial.picked)
    return replace(trial, order=tuple(map(known_as, trial.order)), picked=picked, replies=tuple(replies))
