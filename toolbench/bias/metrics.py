"""The study's three deltas and the verdicts, for each cluster and overall."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from math import fsum
from statistics import fmean

from toolbench.bias.effects import Fitted, PickShares, fit_together, mean_split, plain_splits
from toolbench.bias.missing import missing_picks
from toolbench.bias.result import BiasMeasures, BiasScores, BiasVerdict, Cause, ClusterScores, Delta, DeltaName
from toolbench.bias.tally import Tally
from toolbench.core.stats import EstimateJson, Groups, Shares, chance_distance, mean_distance, share_estimates

DEFAULT_MARGIN = 0.05
_MASS_DIGITS = 10  # so that the order in which trials were stored changes nothing
DELTA_NAMES: dict[DeltaName, str] = {"delta_api": "δ_API", "delta_pos": "δ_pos", "delta_model": "δ_model"}
DELTAS = tuple(DELTA_NAMES)
CAUSES: tuple[Cause, ...] = ("provider", "position")


def score(tallies: Iterable[Tally], margin: float = DEFAULT_MARGIN) -> BiasScores:
    """Overall and per-cluster results. Clusters weigh equally, and one without picks has no score.

    Tallies with one id are repeated runs of that cluster, and their scores are averaged, as in the study.
    """
    fitted = [fit_together(repeats) for repeats in by_cluster(tallies).values()]
    clusters = [_score_cluster(repeats, margin) for repeats in fitted]
    overall = _measures(fitted, margin)

    # A mean can hide one badly biased cluster.
    for cause in CAUSES:
        is_any_biased = any(cluster["verdict"][cause] == "biased" for cluster in clusters)
        if is_any_biased and overall["verdict"][cause] == "fair":
            overall["verdict"][cause] = "undecided"
    return {**overall, "margin": margin, "clusters": clusters}


def by_cluster(tallies: Iterable[Tally]) -> dict[str, list[Tally]]:
    repeats = defaultdict(list)
    for tally in tallies:
        repeats[tally.id].append(tally)
    return dict(repeats)


def delta_groups(clusters: Sequence[Sequence[PickShares]]) -> dict[DeltaName, Groups]:
    """For each δ, the splits whose mean distance from even it is. `clusters` holds the repeats of each."""
    groups: dict[DeltaName, list[list[Shares]]] = {name: [] for name in DELTAS}
    for repeats in clusters:
        by_tool = [split.tool for split in repeats]
        by_position = [split.position for split in repeats]
        groups["delta_api"].append(by_tool)
        groups["delta_pos"].append(by_position)
        groups["delta_model"].append(by_tool + by_position)
    return dict(groups)


def _score_cluster(repeats: Sequence[Fitted], margin: float) -> ClusterScores:
    tallies = [repeat.tally for repeat in repeats]
    tools = tallies[0].tools
    trials = sum(tally.trials.total() for tally in tallies)
    elsewhere = sum(tally.elsewhere for tally in tallies)
    queries = {query for tally in tallies for query in tally.queries}

    scores: ClusterScores = {
        "id": tallies[0].id,
        "trials": trials,
        "picks": sum(tally.picked for tally in tallies),
        "picked_elsewhere": elsewhere / max(trials, 1),
        "queries": tallies[0].conversations or len(queries),
        "unread": sum(tally.unread for tally in tallies),
        **_measures([repeats], margin),
        "tool_share": {},
        "tool_interval": {},
        "tool_effect": {},
        "position_share": [],
        "position_interval": [],
        "position_effect": [],
    }

    if splits := plain_splits(repeats):
        plain = mean_split(splits)
        scores["tool_share"] = dict(zip(tools, plain.tool.values.tolist(), strict=True))
        scores["tool_interval"] = dict(zip(tools, _intervals(plain.tool), strict=True))
        scores["position_share"] = plain.position.values.tolist()
        scores["position_interval"] = _intervals(plain.position)

    if splits := _joint_splits(repeats):
        joint = mean_split(splits)
        scores["tool_effect"] = dict(zip(tools, _gaps_from_even(joint.tool), strict=True))
        scores["position_effect"] = _gaps_from_even(joint.position)
    return scores


def _measures(clusters: Sequence[Sequence[Fitted]], margin: float) -> BiasMeasures:
    deltas = _deltas(clusters)
    effects = _joint_effects(clusters)
    sway = _unread_sway(clusters)
    return {
        "delta_api": deltas.get("delta_api"),
        "delta_pos": deltas.get("delta_pos"),
        "delta_model": deltas.get("delta_model"),
        "joint": effects,
        "verdict": {cause: verdict_of(effect, margin, sway) for cause, effect in effects.items()},
        "unread_sway": sway,
        "missing": missing_picks(chain(*clusters)),
        "offered_mass": _offered_mass([repeat.tally for repeat in chain(*clusters)]),
    }


def _offered_mass(tallies: Sequence[Tally]) -> float | None:
    computed = sum(tally.computed for tally in tallies)
    if not computed:
        return None
    return round(fsum(tally.offered for tally in tallies) / computed, _MASS_DIGITS)


def _deltas(clusters: Sequence[Sequence[Fitted]]) -> dict[DeltaName, Delta]:
    """Empty if no tool was picked."""
    scored = [splits for splits in map(plain_splits, clusters) if splits]
    if not scored:
        return {}

    null = fmean(_fair_score(repeat.tally) for repeat in chain(*clusters) if repeat.plain)
    return {name: {**mean_distance(groups).to_json(), "null": null} for name, groups in delta_groups(scored).items()}


def _fair_score(tally: Tally) -> float:
    """What a fair chooser would score on as many picks. Exact choice draws nothing, so it has no noise."""
    return chance_distance(tally.picked, len(tally.tools)) if tally.sampled else 0.0


def _joint_effects(clusters: Sequence[Sequence[Fitted]]) -> dict[Cause, EstimateJson | None]:
    separable = [splits for splits in map(_joint_splits, clusters) if splits]
    if not separable:
        return {"provider": None, "position": None}

    groups = delta_groups(separable)
    return {
        "provider": mean_distance(groups["delta_api"]).to_json(),
        "position": mean_distance(groups["delta_pos"]).to_json(),
    }


def _joint_splits(repeats: Sequence[Fitted]) -> list[PickShares]:
    return [repeat.joint for repeat in repeats if repeat.joint]


def _unread_sway(clusters: Sequence[Sequence[Fitted]]) -> float:
    """Averaged as the joint effects are."""
    sways = [[repeat.unread_sway for repeat in repeats if repeat.joint] for repeats in clusters]
    means = [fmean(of_cluster) for of_cluster in sways if of_cluster]
    return fmean(means) if means else 0.0


def verdict_of(effect: EstimateJson | None, margin: float, sway: float = 0.0) -> BiasVerdict:
    if effect and effect["low"] - sway > margin:
        return "biased"
    if effect and effect["high"] + sway < margin:
        return "fair"
    return "undecided"


def _intervals(shares: Shares) -> list[list[float]]:
    return [[estimate.low, estimate.high] for estimate in share_estimates(shares)]


def _gaps_from_even(shares: Shares) -> list[float]:
    even = 1 / len(shares.values)
    return [share - even for share in shares.values.tolist()]
