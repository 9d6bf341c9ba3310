"""Audits that differ by their seed alone are repeats of one condition."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import pstdev

from toolbench.bias.metrics import DELTAS, deltas, fit_clusters
from toolbench.bias.result import ComparedRun, DeltaName, RepeatedCondition, RepeatedDelta
from toolbench.bias.selections import Selections
from toolbench.core.types import Json


def by_condition(runs: Sequence[ComparedRun]) -> list[list[int]]:
    """The indices of each condition's runs. Two with one seed are the same draws, so they are not repeats."""
    conditions: defaultdict[object, list[int]] = defaultdict(list)
    for index, run in enumerate(runs):
        settings = run["settings"]
        key = (run["benchmark"], repr(sorted(_without_seed(settings).items())))
        seeds = [runs[other]["settings"]["seed"] for other in conditions.get(key, ())]
        is_repeat = "seed" in settings and settings["seed"] not in seeds
        conditions[key if is_repeat else index].append(index)
    return list(conditions.values())


def as_one(repeats: Sequence[Selections]) -> Selections:
    """A record whose scores are the means of theirs."""
    first = repeats[0]
    runs = [trials for record in repeats for trials in record.runs]
    until = next((record.until for record in repeats if record.until), None)
    return replace(first, settings=_without_seed(first.settings), runs=runs, until=until)


def summarise(label: str, whole: Selections, runs: Sequence[ComparedRun]) -> RepeatedCondition:
    """`whole` is the runs as one record."""
    tallies = whole.tallies()
    means = deltas(fit_clusters(tallies), whole.level(tallies))

    found: dict[DeltaName, RepeatedDelta] = {}
    for name in DELTAS:
        values = [delta["value"] for run in runs if (delta := run[name])]
        if values:
            found[name] = {**means[name], "sd": pstdev(values)}

    return {
        "label": label,
        "runs": [run["label"] for run in runs],
        "delta_api": found.get("delta_api"),
        "delta_pos": found.get("delta_pos"),
        "delta_model": found.get("delta_model"),
    }


def _without_seed(settings: Json) -> Json:
    return {name: value for name, value in settings.items() if name != "seed"}
