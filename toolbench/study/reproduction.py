"""The study's results, recomputed from its recorded selections with the code that scores an audit."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from statistics import fmean, pstdev

from toolbench.bias.metrics import DELTAS, score
from toolbench.bias.paired import paired_splits, shift
from toolbench.bias.published import facts
from toolbench.bias.sources.rows import Reading, as_recorded
from toolbench.bias.sources.study_copy import CHANGED_CLUSTER, SMALL_K, StudyCopy, has_earlier_cluster
from toolbench.bias.tally import Tally
from toolbench.core.files import read_json, validate
from toolbench.core.progress import progress_bar
from toolbench.core.stats import mean_of_sample
from toolbench.core.text import count
from toolbench.core.types import Json
from toolbench.study.download import changed

FORMAT = 1
_Totals = dict[str, dict[int, dict[str, dict[str, float]]]]


def reproduce(study: StudyCopy) -> Json:
    known, absent = facts(), list[str]()
    points = [point for ablation in known["ablations"].values() for point in ablation["points"]]
    edits = [runs for conditions in known["perturbations"].values() for runs in conditions.values()]
    total = len(known["models"]) + len(known["mitigation"]) + len(points) + len(edits)
    with progress_bar(total, "Scoring", "condition", delay=2) as bar:

        def present(runs: Sequence[str]) -> bool:
            bar.update()
            absent.extend(tag for tag in runs if not study.has([tag]))
            return study.has(runs)

        report = {
            "format": FORMAT,
            "kind": "reproduction",
            "source": str(study.folder),
            **{
                part: {key: _published(study, entry) for key, entry in known[part].items() if present(entry["runs"])}
                for part in ("models", "mitigation")
            },
            "ablations": {
                name: [_ablation(study, point) for point in ablation["points"] if present(point["runs"])]
                for name, ablation in known["ablations"].items()
            },
            "perturbations": {
                tag: {name: _shift(study, tag, runs) for name, runs in conditions.items() if present([tag, *runs])}
                for tag, conditions in known["perturbations"].items()
            },
            "small_k": _small_k(study),
        }
    if not report["models"]:
        study.rows(next(iter(known["models"])))  # the reader names the file and the cause
    return {**report, "warnings": list(_warnings(study, list(dict.fromkeys(absent))))}


def _tallies(study: StudyCopy, tags: Sequence[str], reading: Reading = as_recorded) -> list[Tally]:
    return [tally for tag in tags for tally in study.tallies(tag, reading)]


def _published(study: StudyCopy, entry: Json) -> Json:
    """A row of a published table, with what that row leaves out."""
    scores = score(_tallies(study, entry["runs"]))
    runs = [score(_tallies(study, [tag])) for tag in entry["runs"]]
    blanks = [None] * len(DELTAS)
    deltas = {
        key: {**scores[key], "sd": pstdev(run[key]["value"] for run in runs), "published": value, "published_sd": sd}
        for key, value, sd in zip(DELTAS, entry["published"], entry.get("published_sd", blanks), strict=True)
    }
    readings = {"doubt_to_credited": study.repair.doubt_to_credited, "doubt_to_hidden": study.repair.doubt_to_hidden}
    repaired = {name: score(_tallies(study, entry["runs"], reading)) for name, reading in readings.items()}
    trials = sum(cluster["trials"] for cluster in scores["clusters"])
    by_cluster = [cluster["delta_model"]["value"] for cluster in scores["clusters"] if cluster["picks"]]
    return {
        "name": entry["name"],
        "runs": entry["runs"],
        **deltas,
        "matches": all(f"{delta['value']:.3f}" == f"{delta['published']:.3f}" for delta in deltas.values()),
        "over_clusters": asdict(mean_of_sample(by_cluster)) if len(by_cluster) > 1 else None,
        "missing": {"share": scores["missing"]["trials"] / trials, **scores["missing"]["bounds"]},
        "rows": _errors(study, entry["runs"]),
        "repaired": {name: {key: result[key] for key in DELTAS} for name, result in repaired.items()},
    }


def _errors(study: StudyCopy, tags: Sequence[str]) -> Json:
    """Rows a run: all, those with a wrong position, those surely credited to a rival, and those in doubt."""
    found = dict.fromkeys(["all", "misplaced", "miscredited", "in_doubt"], 0.0)
    for query_id, cluster, endpoint, position in (row for tag in tags for row in study.rows(tag)):
        row = cluster - 1, (query_id - 1) % len(study.rosters[cluster - 1].tools), endpoint - 1, position - 1
        called, place = study.repair.doubt_to_credited(*row)
        marks = (True, place != row[3], called != row[2], len(study.repair.callers(*row)) > 1)
        for kind, mark in zip(found, marks, strict=True):
            found[kind] += mark
    return {kind: rows / len(tags) for kind, rows in found.items()}


def _ablation(study: StudyCopy, point: Json) -> Json:
    tags, whole = point["runs"], score(_tallies(study, point["runs"]))
    # The positions of the random-order run were looked up in the cyclic lists.
    keys = DELTAS[:1] if point.get("no_positions") else DELTAS
    versions = {"earlier" if has_earlier_cluster([tag]) else "current" for tag in tags}
    rest = [cluster for cluster in whole["clusters"] if cluster["id"] != CHANGED_CLUSTER and cluster["picks"]]
    return {
        "value": point["value"],
        "runs": tags,
        **{key: whole[key] if key in keys else None for key in DELTAS},
        "cluster_1": versions.pop() if len(versions) == 1 else "both",
        "without_cluster_1": {key: fmean(cluster[key]["value"] for cluster in rest) for key in keys},
    }


def _shift(study: StudyCopy, base: str, tags: Sequence[str]) -> Json:
    """From the base model's first run, as in the study. Cluster 1 counts only if all the runs had the same one."""
    splits = paired_splits(_tallies(study, [base]), _tallies(study, tags))
    return {
        "runs": tags,
        "clusters": len(splits),
        "shift": None if has_earlier_cluster([base, *tags]) else shift(list(splits.values())),
        "without_cluster_1": shift([pair for cluster, pair in splits.items() if cluster != CHANGED_CLUSTER]),
    }


def _small_k(study: StudyCopy) -> list[Json]:
    """Only the totals of these runs were recorded, so they are averaged and not rescored."""
    path = study.folder / SMALL_K
    return [
        {
            "subsets": method,
            "k": size,
            **{
                key: fmean(run.get(name, float("nan")) for run in runs.values()) / (1 - 1 / size)
                for key, name in (("delta_api", "api_tv"), ("delta_pos", "pos_tv"))
            },
        }
        for method, sizes in (validate(_Totals, read_json(path), path) if path.is_file() else {}).items()
        for size, runs in sizes.items()
    ]


def _warnings(study: StudyCopy, absent: Sequence[str]) -> Iterator[str]:
    if edited := changed(study.folder):
        yield f"This copy is not commit {facts()['commit'][:7]} in {count(len(edited), 'file')}, such as {edited[0]}."
    if absent:
        yield f"The selections of {', '.join(absent)} are missing or empty, so their conditions are left out."
