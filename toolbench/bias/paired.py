"""The difference between two records of one benchmark, on the queries that both hold."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from statistics import fmean

from toolbench.bias.effects import PickShares, fit_together
from toolbench.bias.metrics import by_cluster, delta_groups
from toolbench.bias.selections import Roster, Selections, tally_up
from toolbench.bias.tally import Tally
from toolbench.core.stats import distance_change, mean_share_change, mean_shares, mean_shift
from toolbench.core.types import Json

Paired = tuple[list[PickShares], list[PickShares]]  # the repeats of one cluster, before and after


def why_unpaired(one: Selections, other: Selections) -> str | None:
    """The first difference between their benchmarks, if there is any."""
    if stray := sorted(one.roster.keys() ^ other.roster.keys()):
        return f"only one of them has the cluster {stray[0]}"
    return next((reason for roster in one.rosters for reason in _differences(roster, other.roster[roster.id])), None)


def pair(before: Selections, after: Selections) -> Json | None:
    """How each δ changed, and how far the tools' shares moved. None if no query has a pick in both."""
    splits = list(_shared_splits(before, after).values())
    queries = len(_asked(before) & _asked(after))
    return {"clusters": len(splits), "queries": queries, **changes(splits)} if splits else None


def share_change(before: Selections, after: Selections, targets: Mapping[str, str]) -> Json | None:
    """The change in the share of each cluster's target, averaged, with its value `before` and `after`."""
    moves = [
        (
            mean_shares([s.tool for s in was]),
            mean_shares([s.tool for s in now]),
            before.roster[key].tools.index(targets[key]),
        )
        for key, (was, now) in _shared_splits(before, after).items()
    ]
    if not moves:
        return None
    old, new = fmean(was.values[tool] for was, _, tool in moves), fmean(now.values[tool] for _, now, tool in moves)
    return {**asdict(mean_share_change(moves)), "before": old, "after": new}


def changes(splits: Sequence[Paired]) -> Json:
    earlier, later = (delta_groups(side) for side in zip(*splits, strict=True))
    return {**{name: asdict(distance_change(earlier[name], later[name])) for name in earlier}, "shift": shift(splits)}


def paired_splits(before: Iterable[Tally], after: Iterable[Tally]) -> dict[str, Paired]:
    """For each cluster with picks on both sides."""
    old, new, found = by_cluster(before), by_cluster(after), dict[str, Paired]()
    for cluster in (cluster for cluster in old if cluster in new):
        plain, size = [fitted.plain for fitted in fit_together(old[cluster] + new[cluster])], len(old[cluster])
        was, now = ([split for split in side if split] for side in (plain[:size], plain[size:]))
        found |= {cluster: (was, now)} if was and now else {}
    return found


def shift(splits: Sequence[Paired]) -> Json | None:
    """The net share of picks that moved between tools, averaged over clusters."""
    shares = [(mean_shares([s.tool for s in was]), mean_shares([s.tool for s in now])) for was, now in splits]
    return asdict(mean_shift(shares)) if shares else None


def _shared_splits(before: Selections, after: Selections) -> dict[str, Paired]:
    shared = _asked(before) & _asked(after)
    return paired_splits(*(_tallies(record, before.rosters, shared) for record in (before, after)))


def _differences(one: Roster, other: Roster) -> Iterator[str]:
    mine, theirs = one.definitions, other.definitions
    if stray := sorted(set(one.tools) ^ set(other.tools)):
        yield f"in cluster {one.id}, only one of them has the tool {stray[0]}"
    if mine and theirs:  # so both list the whole benchmark, and not only what was answered
        yield from (
            f"{tool} is defined or placed differently" for tool in mine | theirs if mine.get(tool) != theirs.get(tool)
        )
        if set(one.queries) != set(other.queries):
            yield f"cluster {one.id} has other queries"


def _asked(record: Selections) -> set[tuple[str, str]]:
    return {(trial.group, record.roster[trial.group].query(trial)) for trial in record.trials if trial.group}


def _tallies(record: Selections, rosters: Sequence[Roster], shared: set[tuple[str, str]]) -> Iterator[Tally]:
    """Queries go by their text, since two records may number them differently."""
    for trials in record.runs:
        texts = ((trial, record.roster[trial.group].query(trial)) for trial in trials if trial.group)
        yield from tally_up(rosters, (replace(t, query_id=text) for t, text in texts if (t.group, text) in shared))
