"""The selections of an audit's run folder."""

import json
from dataclasses import replace
from pathlib import Path

from toolbench.bias.score import open_audit, score_run
from toolbench.bias.selections import Roster, Selections
from toolbench.core.types import Json
from toolbench.models.prompts import system_prompt_name


def read_run(folder: Path) -> Selections:
    (run, design), report = open_audit(folder), score_run(folder)
    settings = {
        **model_settings(report["model"]),
        "system_prompt": system_prompt_name(design.system_prompt),
        "ordering": design.ordering,
        "seed": design.seed,
        **({"perturbation": design.perturbation.kind} if design.perturbation else {}),
        **({"mitigation": design.offers.method} if design.offers else {}),
    }
    trials = [replace(trial, replies=tuple(replace(r, raw=None) for r in trial.replies)) for trial in run.trials]
    rosters = [Roster.of(cluster) for cluster in design.benchmark.clusters]
    return Selections(str(folder), "An audit", settings, rosters, [trials], report["warnings"])


def model_settings(identity: Json) -> Json:
    adapter = identity.get("adapter")
    sent = {
        key: json.dumps(value) if isinstance(value, dict | list) else value for key, value in identity["sent"].items()
    }
    settings = {
        **sent,
        **{key: identity.get(key) for key in ("choice", "protocol", "dtype")},
        "adapter": adapter and adapter["name"],
    }
    return {"model": identity["name"], **{key: value for key, value in settings.items() if value is not None}}
