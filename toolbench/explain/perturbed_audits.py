"""A baseline audit, one more for each perturbation, and how far each moved the model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from toolbench.bias.design import Design
from toolbench.bias.paired import pair, share_change
from toolbench.bias.perturbations import KINDS, PROMOTIONS, RERUN, Perturbation
from toolbench.bias.run import AuditSeries, default_folder
from toolbench.bias.score import score_selections
from toolbench.bias.selections import Selections
from toolbench.bias.sources.runs import read_run
from toolbench.core.errors import InputError
from toolbench.core.types import Json
from toolbench.models.base import Model

FORMAT = 1
Targets = dict[str, Sequence[str]]


def targets_of(baseline: Selections) -> Targets:
    """The most and the least chosen tool of each cluster."""
    clusters = score_selections(baseline)["clusters"]
    if silent := [cluster["id"] for cluster in clusters if not cluster["picks"]]:
        raise InputError(f"{baseline.source}: no tool was picked in cluster {silent[0]}, so it has no leader")
    ranked = {c["id"]: sorted(c["tool_share"], key=c["tool_share"].get, reverse=True) for c in clusters}
    return {cluster: [tools[0], tools[-1]] for cluster, tools in ranked.items()}


@dataclass(frozen=True)
class PerturbedAudits:
    model: Model
    rerun: Model | None  # one whose samples are not those of `model`. Exact choice has no noise, and needs none
    design: Design
    kinds: Sequence[str]
    thorough: bool
    series: AuditSeries

    def plan(self, targets: Targets) -> Iterator[tuple[Perturbation, Model, Design, Path]]:
        for kind in dict.fromkeys([*([RERUN] if self.rerun else []), *self.kinds]):
            aimed = targets if KINDS[kind].aim is not None else {}
            edit = Perturbation(kind, self.design.seed, aimed, self.thorough and kind not in (RERUN, *PROMOTIONS))
            model, design = (kind == RERUN and self.rerun) or self.model, replace(self.design, perturbation=edit)
            yield edit, model, design, self.series.root / f"{kind}-{default_folder(model, design).name[-8:]}"

    def run(self, baseline_folder: Path) -> Json:
        self.series.run(self.model, self.design, baseline_folder)
        baseline = read_run(baseline_folder)
        targets, entries, warnings, failed = targets_of(baseline), {}, list(baseline.warnings), baseline.failed
        for edit, model, design, folder in self.plan(targets):
            self.series.run(model, design, folder, unforced=False)
            record = read_run(folder)
            entries[edit.kind], failed = _entry(edit, baseline, record), failed + record.failed
            warnings += [f"{edit.kind}: {text}" for text in record.warnings if text not in baseline.warnings]
        scores = score_selections(baseline)
        return {
            "format": FORMAT,
            "kind": "perturbations",
            "settings": baseline.settings,
            "thorough": self.thorough,
            "baseline": {key: scores[key] for key in ("delta_api", "trials")},
            "targets": targets,
            "perturbations": entries,
            "failed": failed,
            "warnings": warnings,
        }


def _entry(edit: Perturbation, baseline: Selections, record: Selections) -> Json:
    paired, aims = pair(baseline, record), {key: tool for key in record.roster if (tool := edit.target(key))}
    return {
        "label": KINDS[edit.kind].label,
        "shift": paired and paired["shift"],
        "delta_api": score_selections(record)["delta_api"],
        "target_share": share_change(baseline, record, aims) if aims else None,
    }
