"""An exact audit stores its logits, so one at another temperature or top-p is computed from it with no model."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from toolbench.bias.manifest import AuditIdentity, AuditSession
from toolbench.core.digests import digest
from toolbench.core.store import Run, open_run
from toolbench.core.types import Trial
from toolbench.models.local.choice import Fork, tool_probabilities


def logits_key(identity: AuditIdentity) -> str | None:
    """Equal for exact audits that differ only in temperature and top-p. None for one that samples."""
    model = identity["model"]
    if model.get("choice") != "exact":
        return None
    return digest({**identity, "model": {**model, "sent": None}})


def earlier_pass(folder: Path, identity: AuditIdentity) -> Path | None:
    """The largest run beside `folder` that has read the logits of this audit already."""
    key = logits_key(identity)
    if key is None:
        return None

    logs = [log for log in folder.parent.glob("*/trials.jsonl") if log.parent != folder]
    for log in sorted(logs, key=lambda log: log.stat().st_size, reverse=True):
        other = Run(log.parent)
        if other.kind == "bias" and logits_key(other.identity_as(AuditIdentity)) == key:
            return other.folder
    return None


def derive(source: Path, folder: Path, identity: AuditIdentity) -> None:
    """Give `folder` the trials of the exact audit in `source`, at the temperature and top-p of `identity`."""
    measured = Run(source)
    latest = measured.sessions_as(AuditSession)[-1]
    sent = identity["model"]["sent"]

    facts = {"location": latest["location"], "limit": latest["limit"], "precision": latest["precision"]}
    with open_run(folder, identity, **facts) as run:
        done = {trial.key for trial in run.trials if trial.outcome != "error"}
        for trial in measured.trials:
            if trial.key not in done:
                run.trials.append(_reweighted(trial, sent["temperature"], sent["top_p"]))

        note = f"Computed from the logits that are stored in {source.name}."
        run.record(stopped=latest.get("stopped"), notes=[*latest.get("notes", ()), note])


def _reweighted(trial: Trial, temperature: float, top_p: float | None) -> Trial:
    if not trial.replies:
        return trial
    [reply] = trial.replies
    stored = (reply.raw or {})["forks"]
    forks = [Fork(path=(), tokens=(), tools=fork["tools"]) for fork in stored]
    logits = [np.array(fork["logits"]) for fork in stored]

    chances = tool_probabilities(trial.order, forks, logits, temperature, top_p)
    likeliest = max(chances, key=lambda tool: chances[tool])
    return replace(trial, picked=likeliest, replies=(replace(reply, probabilities=chances),))
