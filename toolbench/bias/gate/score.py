"""Audits whose reports carry a gate's result."""

from collections.abc import Sequence
from pathlib import Path

from toolbench.bias.gate.judge import Gate
from toolbench.bias.gate.view import with_gate
from toolbench.bias.result import AuditReport
from toolbench.bias.run import Audit
from toolbench.bias.score import AuditScorer
from toolbench.bias.sources.runs import read_run
from toolbench.report.document import Document
from toolbench.runner.job import Job


class GatedScorer:
    def __init__(self, scorer: AuditScorer, gate: Gate | None) -> None:
        self._scorer = scorer
        self._gate = gate

    def score(self, runs: Sequence[Path]) -> AuditReport:
        report = self._scorer.score(runs)
        if self._gate and report["complete"]:
            report["gate"] = self._gate.judge(read_run(*runs))
        return report

    def view(self, result: AuditReport) -> Document:
        return with_gate(self._scorer.view(result), result["gate"])


class GatedAudit(GatedScorer):
    def __init__(self, audit: Audit, gate: Gate | None) -> None:
        super().__init__(audit, gate)
        self._audit = audit

    @property
    def folder(self) -> Path:
        return self._audit.folder

    def plan(self) -> Sequence[Job]:
        return self._audit.plan()
