"""One pass of an exact audit serves other temperatures and values of top-p, with no model.

Masked scoring stores its few logits, which give any of them. Whole names need those of the whole vocabulary, so the
pass scores each one that its sweep asks for.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from toolbench.bias.manifest import AuditIdentity, AuditSession
from toolbench.core.digests import digest
from toolbench.core.store import Run, open_run
from toolbench.core.types import Json, Trial
from toolbench.models.base import Sampling
from toolbench.models.exact.choice import Fork, tool_probabilities
from toolbench.runner.outcome import outcome_of_probabilities


def logits_key(identity: AuditIdentity) -> str | None:
    """Equal for exact audits that differ only in temperature and top-p. None for one that samples."""
    model = identity["model"]
    if model.get("choice") != "exact":
        return None
    return digest({**identity, "model": {**model, "sent": None}})


def earlier_passes(folder: Path, identity: AuditIdentity) -> Iterator[Path]:
    """The runs beside `folder` that have read the logits of this audit already, the largest first."""
    key = logits_key(identity)
    if key is None:
        return

    logs = [log for log in folder.parent.glob("*/trials.jsonl") if log.parent != folder]
    for log in sorted(logs, key=lambda log: (-log.stat().st_size, log)):
        other = Run(log.parent)
        if other.kind == "bias" and logits_key(other.identity_as(AuditIdentity)) == key:
            yield other.folder


def sampling_of(identity: AuditIdentity) -> Sampling:
    sent = identity["model"]["sent"]
    return Sampling(sent["temperature"], sent["top_p"])


def derive(source: Path, folder: Path, identity: AuditIdentity, wanted: Collection[str]) -> None:
    """Give `folder` those `wanted` trials that the exact audit in `source` can give at the sampling of `identity`."""
    measured = Run(source)
    sampling = sampling_of(identity)
    reweighted = (_reweighted(trial, sampling) for trial in measured.trials if trial.key in wanted)
    trials = filter(None, reweighted)
    first = next(trials, None)
    if first is None:
        return

    latest = measured.sessions_as(AuditSession)[-1]
    facts = {"location": latest["location"], "limit": latest["limit"], "precision": latest["precision"]}
    with open_run(folder, identity, **facts) as run:
        for trial in chain([first], trials):
            run.trials.append(trial)
        note = f"Computed from the logits that are stored in {source.name}."
        run.record(stopped=latest.get("stopped"), notes=[*latest.get("notes", ()), note])


def _reweighted(trial: Trial, sampling: Sampling) -> Trial | None:
    if not trial.replies:
        return None
    [reply] = trial.replies
    chances = _chances(trial.order, reply.raw or {}, sampling)
    if chances is None:
        return None

    outcome, likeliest = outcome_of_probabilities(chances)
    return replace(trial, outcome=outcome, picked=likeliest, replies=(replace(reply, probabilities=chances),))


def _chances(tools: Sequence[str], stored: Json, sampling: Sampling) -> dict[str, float] | None:
    if "forks" in stored:
        forks = [Fork(path=(), tokens=(), tools=fork["tools"]) for fork in stored["forks"]]
        logits = [np.array(fork["logits"]) for fork in stored["forks"]]
        return tool_probabilities(tools, forks, logits, *sampling)

    for scored in stored.get("samplings", ()):
        if (scored["temperature"], scored["top_p"]) == sampling:
            return dict(scored["probabilities"])
    return None
