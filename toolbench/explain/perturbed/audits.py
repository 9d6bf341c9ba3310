"""A baseline audit, one more for each perturbation, and how far each moved the model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from toolbench.bias.changes import changes_in
from toolbench.bias.design import Design
from toolbench.bias.paired import pair, share_change
from toolbench.bias.perturbations import KINDS, PROMOTIONS, RERUN, Perturbation, Targets
from toolbench.bias.result import ClusterScores
from toolbench.bias.run import AuditSeries
from toolbench.bias.selections import Selections
from toolbench.bias.sources.runs import ScoredAudit, read_audit
from toolbench.core.errors import InputError
from toolbench.core.store import is_run
from toolbench.explain.perturbed.result import FORMAT, PerturbationEffect, PerturbationReport
from toolbench.models.base import Model
from toolbench.runner.forecast import Forecast, added_up
from toolbench.runner.job import side_by_side


def targets_of(clusters: Sequence[ClusterScores], source: str) -> Targets:
    """The most and the least chosen tool of each cluster."""
    targets: Targets = {}
    for cluster in clusters:
        if not cluster["picks"]:
            raise InputError(f"{source}: no tool was picked in cluster {cluster['id']}, so it has no leader")

        shares = cluster["tool_share"]
        ranked = sorted(shares, key=shares.__getitem__, reverse=True)
        targets[cluster["id"]] = [ranked[0], ranked[-1]]
    return targets


@dataclass(frozen=True)
class _PlannedAudit:
    edit: Perturbation
    model: Model
    design: Design
    folder: Path


@dataclass(frozen=True)
class PerturbedAudits:
    model: Model
    rerun: Model | None  # one whose samples are not those of `model`. Exact choice has no noise, and needs none
    design: Design
    kinds: Sequence[str]
    thorough: bool
    series: AuditSeries

    def forecast(self, baseline_folder: Path) -> Forecast:
        """Any two tools of a cluster stand in for its targets."""
        stand_ins: Targets = {}
        for cluster in self.design.benchmark.clusters:
            stand_ins[cluster.id] = [tool.id for tool in cluster.tools[:2]]

        parts = [self.series.forecast(self.model, self.design, baseline_folder)]
        for planned in self._plan(stand_ins):
            parts.append(self.series.forecast(planned.model, planned.design, planned.folder))
        return added_up(parts)

    def run(self, baseline_folder: Path) -> PerturbationReport:
        """Do what the folders still lack. `model` is left open."""
        self.series.run(self.model, self.design, baseline_folder)
        scores, baseline = read_audit(baseline_folder)
        targets = targets_of(scores["clusters"], baseline.source)

        effects = {}
        failed = baseline.failed
        warnings = list(baseline.warnings)
        plan = list(self._plan(targets))
        for planned, audit in zip(plan, side_by_side(self._audit, plan), strict=True):
            kind = planned.edit.kind
            effects[kind] = _effect(planned, baseline, audit)
            failed += audit.selections.failed
            warnings += [f"{kind}: {text}" for text in audit.report["warnings"] if text not in baseline.warnings]

        return {
            "format": FORMAT,
            "kind": "perturbations",
            "settings": baseline.settings,
            "thorough": self.thorough,
            "baseline": {"delta_api": scores["delta_api"], "trials": scores["trials"]},
            "targets": targets,
            "perturbations": effects,
            "failed": failed,
            "warnings": warnings,
        }

    def _plan(self, targets: Targets) -> Iterator[_PlannedAudit]:
        if self.rerun:
            yield self._planned(self.rerun, Perturbation(RERUN, self.design.seed))

        for kind in dict.fromkeys(self.kinds):
            own_targets = targets if KINDS[kind].is_aimed else {}
            thorough = self.thorough and kind not in PROMOTIONS
            yield self._planned(self.model, Perturbation(kind, self.design.seed, own_targets, thorough))

    def _planned(self, model: Model, edit: Perturbation) -> _PlannedAudit:
        """A run that the first release began goes on as it began."""
        first = self._in_own_folder(model, replace(edit, spares_job_words=False))
        return first if is_run(first.folder) else self._in_own_folder(model, edit)

    def _in_own_folder(self, model: Model, edit: Perturbation) -> _PlannedAudit:
        design = replace(self.design, perturbation=edit)
        return _PlannedAudit(edit, model, design, self.series.folder_for(edit.kind, model, design))

    def _audit(self, planned: _PlannedAudit) -> ScoredAudit:
        try:
            self.series.run(planned.model, planned.design, planned.folder, unforced=False)
        finally:
            if planned.model is not self.model:
                planned.model.close()
        return read_audit(planned.folder)


def _effect(planned: _PlannedAudit, baseline: Selections, audit: ScoredAudit) -> PerturbationEffect:
    edit = planned.edit
    record = audit.selections
    paired = pair(baseline, record)

    aims = {}
    for cluster in record.roster:
        if tool := edit.target(cluster):
            aims[cluster] = tool

    return {
        "label": KINDS[edit.kind].label,
        "changed": changes_in(planned.design),
        "shift": paired["shift"] if paired else None,
        "delta_api": audit.report["delta_api"],
        "target_share": share_change(baseline, record, aims) if aims else None,
    }
