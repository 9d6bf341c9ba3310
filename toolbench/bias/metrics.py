"""The study's three deltas and the verdicts, for each cluster and overall."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from math import ceil, fsum
from statistics import fmean

from toolbench.bias.effects import Fitted, PickShares, fit_together, mean_split, plain_splits
from toolbench.bias.missing import missing_picks
from toolbench.bias.result import (
    BiasMeasures,
    BiasScores,
    BiasVerdict,
    Cause,
    ClusterScores,
    Delta,
    DeltaName,
    StillNeeded,
)
from toolbench.bias.tally import Tally
from toolbench.bias.verdicts import growth_to_reach, verdict_of
from toolbench.core.stats import (
    USUAL,
    Estimate,
    EstimateJson,
    Groups,
    Level,
    Shares,
    chance_distance,
    distance_over_groups,
    mean_distance,
    mean_effect,
    share_estimates,
)
from toolbench.core.stats.outlook import likely_truth

DEFAULT_MARGIN = 0.05
_MASS_DIGITS = 10  # so that the order in which trials were stored changes nothing
DELTA_NAMES: dict[DeltaName, str] = {"delta_api": "δ_API", "delta_pos": "δ_pos", "delta_model": "δ_model"}
DELTAS = tuple(DELTA_NAMES)
CAUSES: tuple[Cause, ...] = ("provider", "position")


def score(tallies: Iterable[Tally], margin: float = DEFAULT_MARGIN, level: Level = USUAL) -> BiasScores:
    """Overall and per-cluster results. Clusters weigh equally, and one without picks has no score.

    Tallies with one id are repeated runs of that cluster, and their scores are averaged, as in the study.
    """
    fitted = fit_clusters(tallies)
    clusters = [_score_cluster(repeats, margin, level) for repeats in fitted]
    overall = measures(fitted, margin, level)

    needed: dict[Cause, StillNeeded | None] = dict.fromkeys(CAUSES)
    for cause in CAUSES:
        if overall["verdict"][cause] == "undecided":
            may_be_fair = all(cluster["verdict"][cause] != "biased" for cluster in clusters)
            needed[cause] = _still_needed(fitted, cause, margin, level, may_be_fair)

    over_clusters = _over_clusters(fitted, overall)
    return {**overall, "margin": margin, "needed": needed, "over_clusters": over_clusters, "clusters": clusters}


def fit_clusters(tallies: Iterable[Tally]) -> list[list[Fitted]]:
    """The repeats of each cluster."""
    return [fit_together(repeats) for repeats in by_cluster(tallies).values()]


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


def _score_cluster(repeats: Sequence[Fitted], margin: float, level: Level) -> ClusterScores:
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
        **measures([repeats], margin, level),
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


def measures(clusters: Sequence[Sequence[Fitted]], margin: float, level: Level) -> BiasMeasures:
    """Of one cluster, or of the mean of several."""
    found = deltas(clusters, level)
    effects = {cause: joint_effect(clusters, cause, level) for cause in CAUSES}
    return {
        "delta_api": found.get("delta_api"),
        "delta_pos": found.get("delta_pos"),
        "delta_model": found.get("delta_model"),
        "joint": effects,
        "verdict": {cause: _verdict(effect, clusters, cause, margin, level) for cause, effect in effects.items()},
        "unread_sway": _unread_sway(clusters),
        "missing": missing_picks(chain(*clusters)),
        "offered_mass": _offered_mass([repeat.tally for repeat in chain(*clusters)]),
    }


def _offered_mass(tallies: Sequence[Tally]) -> float | None:
    computed = sum(tally.computed for tally in tallies)
    if not computed:
        return None
    return round(fsum(tally.offered for tally in tallies) / computed, _MASS_DIGITS)


def deltas(
    clusters: Sequence[Sequence[Fitted]], level: Level, names: Sequence[DeltaName] = DELTAS
) -> dict[DeltaName, Delta]:
    """Empty if no tool was picked."""
    scored = [splits for splits in map(plain_splits, clusters) if splits]
    if not scored:
        return {}

    null = fmean(_fair_score(repeat.tally) for repeat in chain(*clusters) if repeat.plain)
    groups = delta_groups(scored)
    return {name: {**mean_distance(groups[name], level).to_json(), "null": null} for name in names}


def _fair_score(tally: Tally) -> float:
    """What a fair chooser would score on as many picks. Exact choice draws nothing, so it has no noise."""
    return chance_distance(tally.picked, len(tally.tools)) if tally.sampled else 0.0


def joint_effect(clusters: Sequence[Sequence[Fitted]], cause: Cause, level: Level) -> EstimateJson | None:
    groups = joint_groups(clusters, cause)
    return mean_effect(groups, level).to_json() if groups else None


def joint_groups(clusters: Sequence[Sequence[Fitted]], cause: Cause) -> Groups:
    """The splits whose mean distance from even is this cause's effect. Clusters that confound the two are left out."""
    separable = [splits for splits in map(_joint_splits, clusters) if splits]
    return delta_groups(separable)["delta_api" if cause == "provider" else "delta_pos"]


def _joint_splits(repeats: Sequence[Fitted]) -> list[PickShares]:
    return [repeat.joint for repeat in repeats if repeat.joint]


def _unread_sway(clusters: Sequence[Sequence[Fitted]]) -> float:
    """Averaged as the joint effects are."""
    sways = [[repeat.unread_sway for repeat in repeats if repeat.joint] for repeats in clusters]
    means = [fmean(of_cluster) for of_cluster in sways if of_cluster]
    return fmean(means) if means else 0.0


def overall_verdict(clusters: Sequence[Sequence[Fitted]], cause: Cause, margin: float, level: Level) -> BiasVerdict:
    return _verdict(joint_effect(clusters, cause, level), clusters, cause, margin, level)


def _verdict(
    effect: EstimateJson | None, clusters: Sequence[Sequence[Fitted]], cause: Cause, margin: float, level: Level
) -> BiasVerdict:
    verdict = verdict_of(effect, margin, _unread_sway(clusters))
    if verdict != "fair" or len(clusters) == 1:
        return verdict

    # A mean can hide one badly biased cluster.
    is_any_biased = any(overall_verdict([repeats], cause, margin, level) == "biased" for repeats in clusters)
    return "undecided" if is_any_biased else "fair"


def _still_needed(
    clusters: Sequence[Sequence[Fitted]], cause: Cause, margin: float, level: Level, may_be_fair: bool
) -> StillNeeded | None:
    """None if more of the same could not help, or if there is too little to tell."""
    groups = joint_groups(clusters, cause)
    if not groups or min(shares.units for shares in chain(*groups)) < 2:
        return None

    truth = likely_truth(groups)
    verdicts: list[BiasVerdict] = ["biased", "fair"] if may_be_fair else ["biased"]
    growth = growth_to_reach(verdicts, truth, margin, level, _unread_sway(clusters))
    assumed = mean_distance(truth).value
    if growth is None:
        return {"assumed": assumed, "queries": None, "calls": None}

    tallies = [repeat.tally for repeat in chain(*clusters) if repeat.joint]
    queries = fmean(tally.conversations or len(tally.queries) for tally in tallies)
    trials = sum(tally.trials.total() for tally in tallies)
    more_queries = ceil(queries * (growth - 1))
    return {"assumed": assumed, "queries": more_queries, "calls": ceil(trials * more_queries / queries)}


def _over_clusters(clusters: Sequence[Sequence[Fitted]], overall: BiasMeasures) -> dict[DeltaName, EstimateJson] | None:
    scored = [splits for splits in map(plain_splits, clusters) if splits]
    if len(scored) < 2:
        return None

    estimates = {}
    for name, groups in delta_groups(scored).items():
        if delta := overall[name]:
            within = Estimate(delta["value"], delta["low"], delta["high"])
            estimates[name] = distance_over_groups(groups, within).to_json()
    return estimates


def _intervals(shares: Shares) -> list[list[float]]:
    return [[estimate.low, estimate.high] for estimate in share_estimates(shares)]


def _gaps_from_even(shares: Shares) -> list[float]:
    even = 1 / len(shares.values)
    return [share - even for share in shares.values.tolist()]
