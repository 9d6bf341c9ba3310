"""The difference between two records of one benchmark, on the queries that both hold."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

from toolbench.bias.effects import PickShares, fit_together, plain_splits
from toolbench.bias.metrics import by_cluster, delta_groups
from toolbench.bias.result import DeltaChanges, DeltaName, PairedChange, ShareChange
from toolbench.bias.selections import Roster, Selections, tally_up
from toolbench.bias.tally import Tally
from toolbench.core.stats import EstimateJson, Shares, distance_change, mean_share_change, mean_shares, mean_shift
from toolbench.core.types import Trial


class PairedSplits(NamedTuple):
    """The repeats of one cluster on each side, with errors from the same draws."""

    before: list[PickShares]
    after: list[PickShares]

    def tool_shares(self) -> tuple[Shares, Shares]:
        """Before and after, each averaged over its repeats."""
        before = mean_shares([split.tool for split in self.before])
        after = mean_shares([split.tool for split in self.after])
        return before, after


class _AskedQuery(NamedTuple):
    """Queries go by their text, since two records may number them differently."""

    cluster: str
    text: str


def why_unpaired(one: Selections, other: Selections) -> str | None:
    """The first difference between their benchmarks, if there is any."""
    if unshared := one.roster.keys() ^ other.roster.keys():
        return f"only one of them has the cluster {min(unshared)}"

    for roster in one.rosters:
        if difference := _first_difference(roster, other.roster[roster.id]):
            return difference
    return None


def pair(before: Selections, after: Selections) -> PairedChange | None:
    """How each δ changed, and how far the tools' shares moved. None if no query has a pick in both."""
    queries = _shared_queries(before, after)
    splits = list(_splits_on(queries, before, after).values())
    if not splits:
        return None
    return {"clusters": len(splits), "queries": len(queries), **changes(splits)}


def share_change(before: Selections, after: Selections, targets: Mapping[str, str]) -> ShareChange | None:
    """The change in the share of each cluster's target, averaged. None if no query has a pick in both."""
    queries = _shared_queries(before, after)
    moves = []
    for cluster, splits in _splits_on(queries, before, after).items():
        earlier, later = splits.tool_shares()
        target = before.roster[cluster].tools.index(targets[cluster])
        moves.append((earlier, later, target))
    if not moves:
        return None

    return {
        **mean_share_change(moves).to_json(),
        "before": fmean(earlier.values[target] for earlier, _, target in moves),
        "after": fmean(later.values[target] for _, later, target in moves),
    }


def paired_splits(before: Iterable[Tally], after: Iterable[Tally]) -> dict[str, PairedSplits]:
    """For each cluster with picks on both sides."""
    later = by_cluster(after)
    paired = {}
    for cluster, earlier in by_cluster(before).items():
        if cluster not in later:
            continue

        fitted = fit_together(earlier + later[cluster])
        splits = PairedSplits(before=plain_splits(fitted[: len(earlier)]), after=plain_splits(fitted[len(earlier) :]))
        if splits.before and splits.after:
            paired[cluster] = splits
    return paired


def changes(clusters: Sequence[PairedSplits]) -> DeltaChanges:
    """Averaged over one cluster or more."""
    earlier = delta_groups([cluster.before for cluster in clusters])
    later = delta_groups([cluster.after for cluster in clusters])

    def change_in(name: DeltaName) -> EstimateJson:
        return distance_change(earlier[name], later[name]).to_json()

    return {
        "delta_api": change_in("delta_api"),
        "delta_pos": change_in("delta_pos"),
        "delta_model": change_in("delta_model"),
        "shift": _mean_shift(clusters),
    }


def shift(clusters: Sequence[PairedSplits]) -> EstimateJson | None:
    """The net share of picks that moved between tools, averaged over clusters."""
    return _mean_shift(clusters) if clusters else None


def _mean_shift(clusters: Sequence[PairedSplits]) -> EstimateJson:
    return mean_shift([cluster.tool_shares() for cluster in clusters]).to_json()


def _first_difference(one: Roster, other: Roster) -> str | None:
    if unshared := set(one.tools) ^ set(other.tools):
        return f"in cluster {one.id}, only one of them has the tool {min(unshared)}"

    # A roster without definitions lists only the queries that were answered, so there is no more to compare.
    if not (one.definitions and other.definitions):
        return None

    for tool in one.definitions | other.definitions:
        if one.definitions.get(tool) != other.definitions.get(tool):
            return f"{tool} is defined or placed differently"
    if set(one.queries) != set(other.queries):
        return f"cluster {one.id} has other queries"
    return None


def _shared_queries(before: Selections, after: Selections) -> set[_AskedQuery]:
    return _asked_queries(before) & _asked_queries(after)


def _asked_queries(record: Selections) -> set[_AskedQuery]:
    return {_query_of(trial, record) for trial in record.trials if trial.group}


def _query_of(trial: Trial, record: Selections) -> _AskedQuery:
    return _AskedQuery(trial.group, record.roster[trial.group].query(trial))


def _splits_on(queries: set[_AskedQuery], before: Selections, after: Selections) -> dict[str, PairedSplits]:
    rosters = before.rosters  # for both sides, so that they number the tools alike
    return paired_splits(_tallies_on(queries, before, rosters), _tallies_on(queries, after, rosters))


def _tallies_on(queries: set[_AskedQuery], record: Selections, rosters: Sequence[Roster]) -> Iterator[Tally]:
    for trials in record.runs:
        kept = []
        for trial in trials:
            query = _query_of(trial, record) if trial.group else None
            if query and query in queries:
                kept.append(replace(trial, query_id=query.text))
        yield from tally_up(rosters, kept)
