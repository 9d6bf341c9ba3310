"""The clusters that a record shares with its baseline, and what keeps the two from being alike."""

from collections.abc import Iterator
from typing import NamedTuple

from toolbench.bias.matching import match_clusters
from toolbench.bias.metrics import by_cluster
from toolbench.bias.selections import Selections
from toolbench.bias.shared_trials import shared_trials
from toolbench.bias.tally import Tally
from toolbench.core.errors import Argument, InputError


class BaselinePair(NamedTuple):
    """The repeats of one cluster on each side."""

    before: list[Tally]
    after: list[Tally]
    ids: dict[str, str]  # what the record calls each tool of those tallies


def paired_clusters(baseline: Selections, record: Selections) -> dict[str, BaselinePair]:
    """By the record's ids."""
    if _is_log(baseline) or _is_log(record):
        return _whole_clusters(baseline, record)

    shared = shared_trials(baseline, record)
    before = by_cluster(shared.before)
    after = by_cluster(shared.after)

    pairs = {}
    for match in match_clusters(baseline, record):
        ids = {earlier: later for later, earlier in match.earlier.tools.items()}
        pairs[match.after.id] = BaselinePair(before[match.before.id], after.get(match.before.id, []), ids)
    return pairs


def refuse_unrelated(baseline: Selections, record: Selections) -> None:
    """The record needs no trials yet."""
    if not paired_clusters(baseline, record):
        raise InputError(Argument("baseline", baseline.source), " has no cluster with the same tools and queries")


def differences(baseline: Selections, record: Selections) -> Iterator[str]:
    for setting in baseline.settings | record.settings:
        was = baseline.settings.get(setting, "not set")
        now = record.settings.get(setting, "not set")
        if was != now:
            yield f"The baseline differs in {setting}: it has {was}, and this run {now}."


def _is_log(record: Selections) -> bool:
    return not any(roster.queries for roster in record.rosters)


def _whole_clusters(baseline: Selections, record: Selections) -> dict[str, BaselinePair]:
    """Two periods of traffic share few queries, so all their picks count. A cluster goes by its tools."""
    before = {frozenset(repeats[0].tools): repeats for repeats in by_cluster(baseline.tallies()).values()}

    pairs = {}
    for cluster, after in by_cluster(record.tallies()).items():
        tools = after[0].tools
        if earlier := before.get(frozenset(tools)):
            pairs[cluster] = BaselinePair(earlier, after, {tool: tool for tool in tools})
    return pairs
