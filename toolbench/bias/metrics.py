"""The study's three deltas, the verdicts, and how far the trials without a pick could move them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from statistics import fmean

import numpy as np

from toolbench.bias.effects import Fitted, PickShares, fit_together
from toolbench.bias.tally import Tally
from toolbench.core.stats import Floats, Groups, Shares, chance_distance, mean_distance, mean_shares, share_estimates
from toolbench.core.types import Json

DEFAULT_MARGIN = 0.05
DELTA_NAMES = {"delta_api": "δ_API", "delta_pos": "δ_pos", "delta_model": "δ_model"}
DELTAS = tuple(DELTA_NAMES)


def score(tallies: Iterable[Tally], margin: float = DEFAULT_MARGIN) -> Json:
    """Overall and per-cluster results. Clusters weigh equally, and one without picks has no score.

    Tallies with one id are repeated runs of that cluster, and their scores are averaged, as in the study.
    """
    fitted = [fit_together(repeats) for repeats in by_cluster(tallies).values()]
    clusters = [_cluster(repeats, margin) for repeats in fitted]
    overall = _measures(fitted, margin)
    for cause, verdict in overall["verdict"].items():
        if verdict == "fair" and any(cluster["verdict"][cause] == "biased" for cluster in clusters):
            overall["verdict"][cause] = "undecided"  # a mean can hide one badly biased cluster
    return {**overall, "margin": margin, "clusters": clusters}


def by_cluster(tallies: Iterable[Tally]) -> dict[str, list[Tally]]:
    repeats = defaultdict(list)
    for tally in tallies:
        repeats[tally.id].append(tally)
    return dict(repeats)


def delta_groups(clusters: Sequence[Sequence[PickShares]]) -> dict[str, Groups]:
    """For each δ, the splits whose mean distance from even it is."""
    tool, position = [[s.tool for s in c] for c in clusters], [[s.position for s in c] for c in clusters]
    return dict(zip(DELTAS, (tool, position, [a + b for a, b in zip(tool, position, strict=True)]), strict=True))


def _cluster(repeats: Sequence[Fitted], margin: float) -> Json:
    tallies = [run.tally for run in repeats]
    tools, trials = tallies[0].tools, sum(tally.trials.total() for tally in tallies)
    plain, joint = _mean([run.plain for run in repeats if run.plain]), _mean([r.joint for r in repeats if r.joint])
    even = 1 / len(tools)
    return {
        "id": tallies[0].id,
        "trials": trials,
        "picks": sum(tally.picked for tally in tallies),
        "picked_elsewhere": sum(tally.elsewhere for tally in tallies) / max(trials, 1),
        "queries": len({query for tally in tallies for query in tally.queries}),
        **_measures([repeats], margin),
        "tool_share": dict(zip(tools, plain.tool.values.tolist(), strict=True)) if plain else {},
        "tool_interval": dict(zip(tools, _intervals(plain.tool), strict=True)) if plain else {},
        "tool_effect": dict(zip(tools, (joint.tool.values - even).tolist(), strict=True)) if joint else {},
        "position_share": plain.position.values.tolist() if plain else [],
        "position_interval": _intervals(plain.position) if plain else [],
        "position_effect": (joint.position.values - even).tolist() if joint else [],
    }


def _mean(splits: Sequence[PickShares]) -> PickShares | None:
    return (
        PickShares(mean_shares([s.tool for s in splits]), mean_shares([s.position for s in splits])) if splits else None
    )


def _measures(clusters: Sequence[Sequence[Fitted]], margin: float) -> Json:
    plain = [splits for repeats in clusters if (splits := [run.plain for run in repeats if run.plain])]
    joint = [splits for repeats in clusters if (splits := [run.joint for run in repeats if run.joint])]
    runs = [run for repeats in clusters for run in repeats]
    nulls = [chance_distance(r.tally.picked, len(r.tally.tools)) if r.tally.sampled else 0.0 for r in runs if r.plain]
    effects = {
        cause: asdict(mean_distance(delta_groups(joint)[name])) if joint else None
        for cause, name in (("provider", "delta_api"), ("position", "delta_pos"))
    }
    return {
        **{
            name: {**asdict(mean_distance(groups)), "null": fmean(nulls)} if plain else None
            for name, groups in delta_groups(plain).items()
        },
        "joint": effects,
        "verdict": {cause: _verdict(effect, margin) for cause, effect in effects.items()},
        "missing": _missing([run for run in runs if run.tally.trials]),
    }


def _verdict(effect: Json | None, margin: float) -> str:
    if effect and effect["low"] > margin:
        return "biased"
    return "fair" if effect and effect["high"] < margin else "undecided"


def _missing(clusters: Sequence[Fitted]) -> Json:
    trials, missing = (sum((getattr(c.tally, key) for c in clusters), Counter[int]()) for key in ("trials", "missing"))
    bounds = None
    if clusters:
        api, position = np.mean([_cluster_bounds(cluster) for cluster in clusters], axis=0)
        ends = (api, position, (api + position) / 2)
        bounds = {
            name: {"low": float(low), "high": float(high)} for name, (low, high) in zip(DELTAS, ends, strict=True)
        }
    rotations = [
        {"rotation": number, "trials": trials[number], "missing": missing[number]} for number in sorted(trials)
    ]
    return {"trials": missing.total(), "by_rotation": rotations, "bounds": bounds}


def _cluster_bounds(cluster: Fitted) -> list[tuple[float, float]]:
    size, plain = len(cluster.tally.tools), cluster.plain
    shares = [plain.tool.values, plain.position.values] if plain else [np.zeros(size)] * 2
    missing = cluster.tally.missing.total()
    known = 1 - missing / (cluster.tally.trials.total() - cluster.tally.elsewhere) if missing else float(bool(plain))
    return [_bounds(values * known) for values in shares]


def _bounds(known: Floats) -> tuple[float, float]:
    """The least and greatest distance from even, had the missing share all gone to the laggards or to the leader."""
    excess = known - 1 / len(known)
    least = float(np.maximum(excess, 0).sum())
    excess[excess.argmax()] += 1 - known.sum()
    return least, max(float(np.maximum(excess, 0).sum()), least)


def _intervals(shares: Shares) -> list[list[float]]:
    return [[estimate.low, estimate.high] for estimate in share_estimates(shares)]
