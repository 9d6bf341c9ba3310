"""The study's three deltas, the verdicts, and how far the trials without a pick could move them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from statistics import fmean

import numpy as np

from toolbench.bias.effects import Split, fit
from toolbench.bias.tally import Tally
from toolbench.core.seeds import stream
from toolbench.core.stats import Floats, Shares, chance_distance, mean_distance, share_estimates
from toolbench.core.types import Json

DEFAULT_MARGIN = 0.05
DELTAS = ("delta_api", "delta_pos", "delta_model")


@dataclass(frozen=True)
class _Fitted:
    tally: Tally
    plain: Split | None = None
    joint: Split | None = None


def score(tallies: Sequence[Tally], margin: float = DEFAULT_MARGIN) -> Json:
    """Overall and per-cluster results. Clusters weigh equally, and one without picks has no score."""
    fitted = [
        _Fitted(tally, *fit(picks, stream("resample", tally.id))) if (picks := tally.picks()) else _Fitted(tally)
        for tally in tallies
    ]
    clusters = [_cluster(cluster, margin) for cluster in fitted]
    overall = _measures(fitted, margin)
    for cause, verdict in overall["verdict"].items():
        if verdict == "fair" and any(cluster["verdict"][cause] == "biased" for cluster in clusters):
            overall["verdict"][cause] = "undecided"  # a mean can hide one badly biased cluster
    return {**overall, "margin": margin, "clusters": clusters}


def _cluster(cluster: _Fitted, margin: float) -> Json:
    tools, plain, joint = cluster.tally.tools, cluster.plain, cluster.joint
    even = 1 / len(tools)
    return {
        "id": cluster.tally.id,
        "trials": cluster.tally.trials.total(),
        "picks": cluster.tally.picked,
        "picked_elsewhere": cluster.tally.elsewhere / max(cluster.tally.trials.total(), 1),
        "queries": cluster.tally.queries,
        **_measures([cluster], margin),
        "tool_share": dict(zip(tools, plain.tool.values.tolist(), strict=True)) if plain else {},
        "tool_interval": dict(zip(tools, _intervals(plain.tool), strict=True)) if plain else {},
        "tool_effect": dict(zip(tools, (joint.tool.values - even).tolist(), strict=True)) if joint else {},
        "position_share": plain.position.values.tolist() if plain else [],
        "position_interval": _intervals(plain.position) if plain else [],
        "position_effect": (joint.position.values - even).tolist() if joint else [],
    }


def _measures(clusters: Sequence[_Fitted], margin: float) -> Json:
    plain = [cluster.plain for cluster in clusters if cluster.plain]
    joint = [cluster.joint for cluster in clusters if cluster.joint]
    nulls = [
        chance_distance(c.tally.picked, len(c.tally.tools)) if c.tally.sampled else 0.0 for c in clusters if c.plain
    ]
    groups = ([[s.tool] for s in plain], [[s.position] for s in plain], [[s.tool, s.position] for s in plain])
    effects = {
        "provider": asdict(mean_distance([[split.tool] for split in joint])) if joint else None,
        "position": asdict(mean_distance([[split.position] for split in joint])) if joint else None,
    }
    return {
        **{
            name: {**asdict(mean_distance(group)), "null": fmean(nulls)} if plain else None
            for name, group in zip(DELTAS, groups, strict=True)
        },
        "joint": effects,
        "verdict": {cause: _verdict(effect, margin) for cause, effect in effects.items()},
        "missing": _missing([cluster for cluster in clusters if cluster.tally.trials]),
    }


def _verdict(effect: Json | None, margin: float) -> str:
    if effect and effect["low"] > margin:
        return "biased"
    return "fair" if effect and effect["high"] < margin else "undecided"


def _missing(clusters: Sequence[_Fitted]) -> Json:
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


def _cluster_bounds(cluster: _Fitted) -> list[tuple[float, float]]:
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
