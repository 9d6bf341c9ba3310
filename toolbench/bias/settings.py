"""What tells records apart: labels for them, and the families in which one setting varies."""

import re
from collections import defaultdict
from collections.abc import Sequence
from math import prod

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
_SIZE = re.compile(r"(?<![\w.])(\d+(?:\.\d+)?)([MB])(?![a-z])", re.IGNORECASE)
_DEFAULTS = {"top_p": 1.0}


def labels(records: Sequence[Selections]) -> list[str]:
    """The settings in which they differ, or the names of their sources where those are not enough."""
    settings = [_with_k(record.settings, [len(roster.tools) for roster in record.rosters]) for record in records]
    found = describe_differences(settings)
    return distinct(label if found.count(label) == 1 else r.name for label, r in zip(found, records, strict=True))


def describe_differences(settings: Sequence[Json]) -> list[str]:
    """For each, its model if the models vary, and what else sets it apart from the first with that model."""
    first = {each["model"]: each for each in reversed(settings)}
    short = {model: model.rstrip("/").rpartition("/")[2] for model in first}
    names = short if len(set(short.values())) == len(short) else {model: model for model in first}
    found = []
    for each in settings:
        siblings = [other for other in settings if other["model"] == each["model"]]
        keys = [key for key in dict.fromkeys(k for s in siblings for k in s) if len({s.get(key) for s in siblings}) > 1]
        if len(keys) > 2 and prod(len({s.get(key) for s in siblings}) for key in keys) > len(siblings):
            # Not a grid, but several sweeps around one baseline.
            usual = {key: max((s.get(key) for s in siblings), key=[s.get(key) for s in siblings].count) for key in keys}
            keys = [key for key in keys if each.get(key) != usual[key]]
        words = [f"{AXES.get(key, key)} {_word(each.get(key, _DEFAULTS.get(key)))}" for key in keys]
        found.append(", ".join([names[each["model"]], *words] if len(first) > 1 or not words else words))
    return found


def families(runs: Sequence[Json], axis: str) -> list[tuple[Json, dict[float | str, Json]]]:
    """Scored runs that differ in `axis` alone: what they share, and each by its value. The largest comes first."""
    found = defaultdict[str, tuple[Json, dict[float | str, Json]]](lambda: ({}, {}))
    for run in runs:
        clusters = run["clusters"]
        rest = _with_k(_DEFAULTS | run["settings"], [len(c["tool_share"]) for c in clusters if c["picks"]])
        value = _take_size(rest) if axis == "size" else rest.get(axis)
        rest = {**rest, "model": ""} if axis == "model" else {key: v for key, v in rest.items() if key != axis}
        if value is not None and run["delta_model"]:
            benchmark = [cluster["id"] for cluster in clusters] if axis == "k" else run["benchmark"]
            shared, members = found[repr((sorted(rest.items()), benchmark))]
            shared |= rest
            members.setdefault(value, run)
    return sorted((family for family in found.values() if len(family[1]) > 1), key=lambda family: -len(family[1]))


def _with_k(settings: Json, sizes: Sequence[int]) -> Json:
    return {**settings, "k": sizes[0]} if len(set(sizes)) == 1 else dict(settings)


def _take_size(settings: Json) -> float | None:
    """The billions of parameters that the model's name states. The name is cut to what its sizes share."""
    if not (match := _SIZE.search(settings["model"].replace("_", "-"))):
        return None
    settings["model"] = settings["model"][: match.start()].rstrip("-_: ")
    return float(match[1]) / (1000 if match[2] in "Mm" else 1)


def _word(value: object) -> str:
    return "not set" if value is None else f"{value:g}" if isinstance(value, float) else str(value)
