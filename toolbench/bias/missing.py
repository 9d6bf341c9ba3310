"""The trials without a pick, and how far they could have moved each δ."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from toolbench.bias.effects import Fitted
from toolbench.bias.result import DeltaBounds, DeltaName, MissingInRotation, MissingPicks
from toolbench.core.stats import Floats


def missing_picks(clusters: Iterable[Fitted]) -> MissingPicks:
    tried = [cluster for cluster in clusters if cluster.tally.trials]

    trials = Counter[int]()
    missing = Counter[int]()
    for cluster in tried:
        trials += cluster.tally.trials
        missing += cluster.tally.missing

    by_rotation = [
        MissingInRotation(rotation=rotation, trials=trials[rotation], missing=missing[rotation])
        for rotation in sorted(trials)
    ]
    return {"trials": missing.total(), "by_rotation": by_rotation, "bounds": _mean_bounds(tried) if tried else None}


def _mean_bounds(clusters: Sequence[Fitted]) -> dict[DeltaName, DeltaBounds]:
    by_tool, by_position = np.mean([_cluster_bounds(cluster) for cluster in clusters], axis=0)
    ends: dict[DeltaName, Floats] = {
        "delta_api": by_tool,
        "delta_pos": by_position,
        "delta_model": (by_tool + by_position) / 2,
    }
    return {name: {"low": float(low), "high": float(high)} for name, (low, high) in ends.items()}


def _cluster_bounds(cluster: Fitted) -> list[tuple[float, float]]:
    """By tool, and then by position."""
    tally = cluster.tally
    if not cluster.plain:
        nothing_known = _distance_bounds(np.zeros(len(tally.tools)))
        return [nothing_known, nothing_known]

    known = 1.0
    if missing := tally.missing.total() + tally.unoffered:
        known -= missing / (tally.trials.total() - tally.elsewhere)
    return [_distance_bounds(shares.values * known) for shares in (cluster.plain.tool, cluster.plain.position)]


def _distance_bounds(known: Floats) -> tuple[float, float]:
    """The least and greatest distance from even, given shares that add up to less than one.

    The least has the rest all go to the laggards, and the greatest has it all go to the leader.
    """
    excess = known - 1 / len(known)
    least = float(np.maximum(excess, 0).sum())

    leader = excess.argmax()
    excess[leader] += 1 - known.sum()
    greatest = float(np.maximum(excess, 0).sum())
    return least, max(greatest, least)
