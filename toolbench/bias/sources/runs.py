"""The selections of an audit's run folder."""

import json
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from toolbench.bias.metrics import DEFAULT_MARGIN
from toolbench.bias.result import AuditReport
from toolbench.bias.score import open_audit, score_run
from toolbench.bias.selections import Roster, Selections
from toolbench.core.types import Json, Trial
from toolbench.models.base import ModelIdentity
from toolbench.models.prompts import system_prompt_name


class ScoredAudit(NamedTuple):
    report: AuditReport
    selections: Selections


def read_run(folder: Path) -> Selections:
    return read_audit(folder).selections


def read_audit(folder: Path, margin: float = DEFAULT_MARGIN) -> ScoredAudit:
    run, design = open_audit(folder)
    report = score_run(folder, margin)

    settings = {
        **model_settings(report["model"]),
        "system_prompt": system_prompt_name(design.system_prompt),
        "ordering": design.ordering,
        "seed": design.seed,
    }
    if design.benchmark.perturbed_by:
        settings["perturbation"] = design.benchmark.perturbed_by
    if design.perturbation:
        settings["perturbation"] = design.perturbation.kind
    if design.offers:
        settings["mitigation"] = design.offers.method
    if design.retrieved:
        settings["retriever"] = design.retrieved.settings["retriever"]
        settings["top_k"] = design.retrieved.settings["top_k"]

    rosters = [Roster.of(cluster) for cluster in design.benchmark.clusters]
    trials = [_without_raw_replies(trial) for trial in design.as_scored(run.trials)]
    selections = Selections(
        str(folder), "An audit", settings, rosters, [trials], report["warnings"], until=report["until"]
    )
    return ScoredAudit(report, selections)


def model_settings(identity: ModelIdentity) -> Json:
    """A model's identity as plain values, less those that are not set."""
    settings = {key: _plain(value) for key, value in identity.get("sent", {}).items()}
    for key in ("choice", "scoring", "protocol", "dtype"):
        settings[key] = identity.get(key)

    adapter = identity.get("adapter")
    settings["adapter"] = adapter["name"] if adapter else None

    stated = {key: value for key, value in settings.items() if value is not None}
    return {"model": identity["name"], **stated}


def _plain(value: object) -> object:
    return json.dumps(value) if isinstance(value, dict | list) else value


def _without_raw_replies(trial: Trial) -> Trial:
    """They take most of a run's memory, and nothing that reads selections needs them."""
    replies = tuple(replace(reply, raw=None) for reply in trial.replies)
    return replace(trial, replies=replies)
