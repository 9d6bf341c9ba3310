"""The difference between two records, on the clusters and queries that both hold."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from toolbench.bias.effects import PickShares, fit_together, plain_splits
from toolbench.bias.metrics import by_cluster, delta_groups
from toolbench.bias.result import DeltaChanges, DeltaName, PairedChange, ShareChange
from toolbench.bias.selections import Selections
from toolbench.bias.shared_trials import shared_trials
from toolbench.bias.tally import Tally
from toolbench.core.stats import (
    TAIL,
    USUAL,
    EstimateJson,
    Level,
    Shares,
    distance_change,
    mean_share_change,
    mean_shares,
    mean_shift,
)


class PairedSplits(NamedTuple):
    """The repeats of one cluster on each side, with errors from the same queries."""

    before: list[PickShares]
    after: list[PickShares]

    def tool_shares(self) -> tuple[Shares, Shares]:
        """Before and after, each averaged over its repeats."""
        before = mean_shares([split.tool for split in self.before])
        after = mean_shares([split.tool for split in self.after])
        return before, after


def pair(before: Selections, after: Selections, among: int = 1) -> PairedChange | None:
    """How each δ changed, and how far the tools' shares moved. None if no query has a pick in both.

    The intervals are corrected for `among` pairs.
    """
    shared = shared_trials(before, after)
    splits = list(paired_splits(shared.before, shared.after).values())
    if not splits:
        return None

    level = before.level(shared.before) if before.until else after.level(shared.after)
    return {"clusters": len(splits), "queries": shared.queries, **changes(splits, level.among(among))}


def share_change(
    before: Selections, after: Selections, targets: Mapping[str, str], unseen_tail: float = TAIL
) -> ShareChange | None:
    """The change in the share of each cluster's target, averaged. None if no query has a pick in both."""
    shared = shared_trials(before, after)
    moves = []
    for cluster, splits in paired_splits(shared.before, shared.after).items():
        earlier, later = splits.tool_shares()
        target = before.roster[cluster].tools.index(targets[cluster])
        moves.append((earlier, later, target))
    if not moves:
        return None

    return {
        **mean_share_change(moves, unseen_tail).to_json(),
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


def changes(clusters: Sequence[PairedSplits], level: Level = USUAL) -> DeltaChanges:
    """Averaged over one cluster or more."""
    earlier = delta_groups([cluster.before for cluster in clusters])
    later = delta_groups([cluster.after for cluster in clusters])

    def change_in(name: DeltaName) -> EstimateJson:
        return distance_change(earlier[name], later[name], level).to_json()

    return {
        "delta_api": change_in("delta_api"),
        "delta_pos": change_in("delta_pos"),
        "delta_model": change_in("delta_model"),
        "shift": _mean_shift(clusters, level),
    }


def shift(clusters: Sequence[PairedSplits]) -> EstimateJson | None:
    """The net share of picks that moved between tools, averaged over clusters."""
    return _mean_shift(clusters, USUAL) if clusters else None


def _mean_shift(clusters: Sequence[PairedSplits], level: Level) -> EstimateJson:
    return mean_shift([cluster.tool_shares() for cluster in clusters], level).to_json()
