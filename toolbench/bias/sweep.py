"""Audits of one benchmark under several settings, each into a run folder of its own."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from toolbench.bias.clusters import ClusterSet
from toolbench.bias.design import Design
from toolbench.bias.run import default_folder, identity_of
from toolbench.core.digests import digest
from toolbench.core.errors import InputError
from toolbench.core.seeds import stream
from toolbench.core.store import Run, open_run
from toolbench.core.types import Json, Trial
from toolbench.models.base import Model
from toolbench.models.local.choice import Fork, tool_probabilities


@dataclass(frozen=True)
class Point:
    model: Model
    design: Design
    folder: Path

    @classmethod
    def under(cls, root: Path, model: Model, design: Design) -> Self:
        return cls(model, design, root / default_folder(model, design).name)

    @property
    def identity(self) -> Json:
        return identity_of(self.model, self.design)

    @property
    def logits_key(self) -> str | None:
        return _logits_key(self.identity)


def _logits_key(identity: Json) -> str | None:
    """Equal for exact audits that differ only in temperature and top-p, which therefore read the same logits."""
    is_exact = identity["model"]["choice"] == "exact"
    return digest({**identity, "model": {**identity["model"], "sent": None}}) if is_exact else None


def earlier_pass(point: Point) -> Path | None:
    """The largest run beside a point's folder that has read its logits already."""
    logs = sorted(point.folder.parent.glob("*/trials.jsonl"), key=lambda log: -log.stat().st_size)
    others = (log.parent for log in logs if point.logits_key and log.parent != point.folder)
    return next((folder for folder in others if _logits_key(Run(folder).identity) == point.logits_key), None)


def cut_to(benchmark: ClusterSet, size: int, seed: int) -> ClusterSet:
    """Each cluster with a seeded random `size` of its tools. A smaller size keeps some of those of a larger one."""
    clusters = []
    for cluster in benchmark.clusters:
        if not 2 <= size <= len(cluster.tools):
            raise InputError(f"--k {size}: should be from 2 to the {len(cluster.tools)} tools of cluster {cluster.id}")
        kept = sorted(stream(seed, "subset", cluster.id).permutation(len(cluster.tools))[:size])
        clusters.append(replace(cluster, tools=tuple(cluster.tools[index] for index in kept)))
    return replace(benchmark, clusters=tuple(clusters))


def derive(source: Path, point: Point) -> None:
    """Give `point` the trials of the exact audit in `source`, at its own temperature and top-p."""
    measured, sent = Run(source), point.model.identity["sent"]
    last = measured.sessions[-1]
    with open_run(
        point.folder, point.identity, **{key: last[key] for key in ("location", "limit", "precision")}
    ) as run:
        done = {trial.key for trial in run.trials if trial.outcome != "error"}
        for trial in (trial for trial in measured.trials if trial.key not in done):
            run.trials.append(_reweighted(trial, sent["temperature"], sent["top_p"]) if trial.replies else trial)
        notes = [*last.get("notes", ()), f"Computed from the logits that are stored in {source.name}."]
        run.record(stopped=last.get("stopped"), notes=notes)


def _reweighted(trial: Trial, temperature: float, top_p: float | None) -> Trial:
    [reply] = trial.replies
    stored = (reply.raw or {})["forks"]
    forks, logits = [Fork((), (), fork["tools"]) for fork in stored], [np.array(fork["logits"]) for fork in stored]
    chances = tool_probabilities(trial.order, forks, logits, temperature, top_p)
    return replace(
        trial, picked=max(chances, key=chances.__getitem__), replies=(replace(reply, probabilities=chances),)
    )
