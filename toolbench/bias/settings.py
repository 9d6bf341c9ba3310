"""What tells records apart: labels for them, and the families in which one setting varies."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from statistics import mode

from toolbench.bias.result import ComparedRun
from toolbench.bias.selections import Selections
from toolbench.core.names import distinct
from toolbench.core.types import Json

AXES = {
    "model": "model",
    "size": "model size",
    "temperature": "temperature",
    "top_p": "top-p",
    "system_prompt": "system prompt",
    "ordering": "ordering",
    "protocol": "protocol",
    "k": "cluster size",
}
_SIZE = re.compile(r"(?<![\w.])(?P<number>\d+(?:\.\d+)?)(?P<unit>[MB])(?![a-z])", re.IGNORECASE)
_DEFAULTS = {"top_p": 1.0}


def labels(records: Sequence[Selections]) -> list[str]:
    """The settings in which they differ, or the names of their sources where those are not enough."""
    settings = []
    for record in records:
        sizes = [len(roster.tools) for roster in record.rosters]
        settings.append(_with_cluster_size(record.settings, sizes))

    differences = describe_differences(settings)
    names = []
    for difference, record in zip(differences, records, strict=True):
        is_unique = differences.count(difference) == 1
        names.append(difference if is_unique else record.name)
    return distinct(names)


def describe_differences(settings: Sequence[Json]) -> list[str]:
    """For each, its model if the models vary, and what else sets it apart from the others with that model."""
    names = _model_names([own["model"] for own in settings])

    described = []
    for own in settings:
        siblings = [other for other in settings if other["model"] == own["model"]]
        parts = [_describe_setting(key, own) for key in _telling_keys(own, siblings)]
        if len(names) > 1 or not parts:
            parts.insert(0, names[own["model"]])
        described.append(", ".join(parts))
    return described


def _model_names(models: Sequence[str]) -> dict[str, str]:
    """The last part of each model's path, if that is enough to tell them apart."""
    short = {model: model.rstrip("/").rpartition("/")[2] for model in models}
    if len(set(short.values())) == len(short):
        return short
    return {model: model for model in models}


def _telling_keys(own: Json, siblings: Sequence[Json]) -> list[str]:
    """The settings that a label has to state. `own` is one of `siblings`."""
    varied = {}
    for key in dict.fromkeys(key for sibling in siblings for key in sibling):
        values = [sibling.get(key) for sibling in siblings]
        if len(set(values)) > 1:
            varied[key] = values

    combinations = prod(len(set(values)) for values in varied.values())
    if len(varied) <= 2 or combinations <= len(siblings):
        return list(varied)

    # Not a grid, but several sweeps around one baseline.
    return [key for key, values in varied.items() if own.get(key) != mode(values)]


def _describe_setting(key: str, settings: Json) -> str:
    name = AXES.get(key, key)
    value = settings.get(key, _DEFAULTS.get(key))
    if key == "perturbation" and value is None:
        return "unperturbed"
    if value is None:
        return f"{name} not set"
    if isinstance(value, float):
        return f"{name} {value:g}"
    return f"{name} {value}"


@dataclass(frozen=True)
class RunFamily:
    """Scored runs that differ in one setting alone."""

    shared: Json  # the other settings
    members: dict[float | str, ComparedRun] = field(default_factory=dict)  # by the value of that one


def families(runs: Sequence[ComparedRun], axis: str) -> list[RunFamily]:
    """Those in which `axis` varies. The largest comes first."""
    found: dict[str, RunFamily] = {}
    for run in runs:
        sizes = [len(cluster["tool_share"]) for cluster in run["clusters"] if cluster["picks"]]
        settings = _with_cluster_size(_DEFAULTS | run["settings"], sizes)
        value, shared = _take_axis(settings, axis)
        if value is None or not run["delta_model"]:
            continue

        # Cutting its clusters makes another benchmark, so only their ids have to agree.
        cluster_ids = [cluster["id"] for cluster in run["clusters"]]
        benchmark = cluster_ids if axis == "k" else run["benchmark"]
        key = repr((sorted(shared.items()), benchmark))
        family = found.setdefault(key, RunFamily(shared))
        family.members.setdefault(value, run)

    varied = [family for family in found.values() if len(family.members) > 1]
    return sorted(varied, key=lambda family: len(family.members), reverse=True)


def _with_cluster_size(settings: Mapping[str, object], sizes: Sequence[int]) -> Json:
    """With `k`, if all the clusters have one size."""
    if len(set(sizes)) == 1:
        return {**settings, "k": sizes[0]}
    return dict(settings)


def _take_axis(settings: Json, axis: str) -> tuple[float | str | None, Json]:
    """The value on this axis, and the other settings. These always have a `model`, for their label."""
    others = {key: value for key, value in settings.items() if key != axis}
    if axis == "model":
        return settings["model"], {**others, "model": ""}
    if axis == "size":
        billions, series = _take_size(settings["model"])
        return billions, {**others, "model": series}
    return settings.get(axis), others


def _take_size(model: str) -> tuple[float | None, str]:
    """The billions of parameters that a model's name states, and the part of the name that all its sizes share."""
    match = _SIZE.search(model.replace("_", "-"))
    if not match:
        return None, model

    units_a_billion = 1000 if match["unit"].upper() == "M" else 1
    series = model[: match.start()].rstrip("-_: ")
    return float(match["number"]) / units_a_billion, series
