"""Scoring one condition of the study from its recorded selections, with the code that scores an audit."""

from collections.abc import Sequence
from statistics import fmean, pstdev

from toolbench.bias.metrics import DELTAS, score
from toolbench.bias.paired import paired_splits, shift
from toolbench.bias.result import BiasMeasures, BiasScores, Delta, DeltaName
from toolbench.bias.sources.rows import Reading, as_recorded
from toolbench.bias.sources.study_copy import CHANGED_CLUSTER, StudyCopy, has_earlier_cluster
from toolbench.bias.study_facts import AblationPoint, PublishedRow
from toolbench.bias.tally import Tally
from toolbench.core.stats import EstimateJson, mean_of_sample
from toolbench.formats.study_files import SmallKCondition
from toolbench.study.result import (
    AblationScores,
    ClusterVersion,
    ExtractionErrors,
    PerturbationShift,
    RecomputedDelta,
    RecomputedRow,
    SmallClusterScores,
    UnrecordedPicks,
)


def recompute_row(study: StudyCopy, row: PublishedRow) -> RecomputedRow:
    tags = row["runs"]
    scores = score(_tallies(study, tags))
    runs = [score(_tallies(study, [tag])) for tag in tags]
    deltas = {name: _beside_published(name, scores, runs, row) for name in DELTAS}

    return {
        "name": row["name"],
        "runs": tags,
        "delta_api": deltas["delta_api"],
        "delta_pos": deltas["delta_pos"],
        "delta_model": deltas["delta_model"],
        "matches": all(map(_matches, deltas.values())),
        "over_clusters": _over_clusters(scores),
        "missing": _unrecorded_picks(scores),
        "rows": _extraction_errors(study, tags),
        "repaired": {
            "doubt_to_credited": _deltas_under(study.repair.doubt_to_credited, study, tags),
            "doubt_to_hidden": _deltas_under(study.repair.doubt_to_hidden, study, tags),
        },
    }


def score_ablation(study: StudyCopy, point: AblationPoint) -> AblationScores:
    scores = score(_tallies(study, point["runs"]))
    unchanged = [cluster for cluster in scores["clusters"] if cluster["id"] != CHANGED_CLUSTER and cluster["picks"]]

    # The positions of the random-order run were looked up in the cyclic lists.
    has_positions = not point.get("no_positions")
    valid = DELTAS if has_positions else DELTAS[:1]

    return {
        "value": point["value"],
        "runs": point["runs"],
        "delta_api": scores["delta_api"],
        "delta_pos": scores["delta_pos"] if has_positions else None,
        "delta_model": scores["delta_model"] if has_positions else None,
        "cluster_1": _cluster_version(point["runs"]),
        "without_cluster_1": {name: fmean(_values(name, unchanged)) for name in valid},
    }


def score_perturbation(study: StudyCopy, plain_run: str, tags: list[str]) -> PerturbationShift:
    """Cluster 1 counts only if all the runs had the same one."""
    splits = paired_splits(_tallies(study, [plain_run]), _tallies(study, tags))
    unchanged = [pair for cluster, pair in splits.items() if cluster != CHANGED_CLUSTER]
    is_comparable = not has_earlier_cluster([plain_run, *tags])

    return {
        "runs": tags,
        "clusters": len(splits),
        "shift": shift(list(splits.values())) if is_comparable else None,
        "without_cluster_1": shift(unchanged),
    }


def average_small_k(condition: SmallKCondition) -> SmallClusterScores:
    """Only the totals of these runs were recorded, so they are averaged and not rescored."""
    mean = condition.mean_of_greatest()
    return {
        "subsets": condition.method,
        "k": condition.size,
        "delta_api": mean.by_tool,
        "delta_pos": mean.by_position,
    }


def _tallies(study: StudyCopy, tags: Sequence[str], reading: Reading = as_recorded) -> list[Tally]:
    return [tally for tag in tags for tally in study.tallies(tag, reading)]


def _delta(name: DeltaName, scores: BiasMeasures) -> Delta:
    delta = scores[name]
    assert delta, "every row is a pick, and a run without rows is left out"
    return delta


def _values(name: DeltaName, scores: Sequence[BiasMeasures]) -> list[float]:
    return [_delta(name, each)["value"] for each in scores]


def _deltas_under(reading: Reading, study: StudyCopy, tags: Sequence[str]) -> dict[DeltaName, Delta]:
    scores = score(_tallies(study, tags, reading))
    return {name: _delta(name, scores) for name in DELTAS}


def _beside_published(
    name: DeltaName, scores: BiasScores, runs: Sequence[BiasScores], row: PublishedRow
) -> RecomputedDelta:
    column = DELTAS.index(name)
    return {
        **_delta(name, scores),
        "sd": pstdev(_values(name, runs)),
        "published": row["published"][column],
        "published_sd": row["published_sd"][column] if "published_sd" in row else None,
    }


def _matches(delta: RecomputedDelta) -> bool:
    return f"{delta['value']:.3f}" == f"{delta['published']:.3f}"


def _over_clusters(scores: BiasScores) -> EstimateJson | None:
    scored = [cluster for cluster in scores["clusters"] if cluster["picks"]]
    if len(scored) < 2:
        return None
    return mean_of_sample(_values("delta_model", scored)).to_json()


def _unrecorded_picks(scores: BiasScores) -> UnrecordedPicks:
    trials = sum(cluster["trials"] for cluster in scores["clusters"])
    bounds = scores["missing"]["bounds"]
    assert bounds, "a run without rows is left out"

    return {
        "share": scores["missing"]["trials"] / trials,
        "delta_api": bounds["delta_api"],
        "delta_pos": bounds["delta_pos"],
        "delta_model": bounds["delta_model"],
    }


def _extraction_errors(study: StudyCopy, tags: Sequence[str]) -> ExtractionErrors:
    picks = [pick for tag in tags for pick in study.picks(tag)]
    pairs = [(pick, study.repair.doubt_to_credited(pick)) for pick in picks]

    misplaced = sum(recorded.position != repaired.position for recorded, repaired in pairs)
    miscredited = sum(recorded.endpoint != repaired.endpoint for recorded, repaired in pairs)
    in_doubt = sum(len(study.repair.possible_calls(pick)) > 1 for pick in picks)

    runs = len(tags)
    return {
        "all": len(picks) / runs,
        "misplaced": misplaced / runs,
        "miscredited": miscredited / runs,
        "in_doubt": in_doubt / runs,
    }


def _cluster_version(tags: Sequence[str]) -> ClusterVersion:
    is_earlier = [has_earlier_cluster([tag]) for tag in tags]
    if all(is_earlier):
        return "earlier"
    return "both" if any(is_earlier) else "current"
