"""An audit before and after each method, with its price beside its effect."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path

from toolbench.bias.design import Design
from toolbench.bias.offers import Offers
from toolbench.bias.paired import pair
from toolbench.bias.run import AuditSeries
from toolbench.bias.sources.runs import read_audit
from toolbench.catalogue.merging.writing import write_gateway_file
from toolbench.core.types import Case
from toolbench.mitigation.adapter import AdapterTraining
from toolbench.mitigation.adapter_checks import AdapterChecks
from toolbench.mitigation.calls import call_chances
from toolbench.mitigation.methods import LABELS, OfferPlanner
from toolbench.mitigation.price import Measured, call_changes, request_price
from toolbench.mitigation.probes import Probes
from toolbench.mitigation.result import (
    FORMAT,
    DraftedGateway,
    Fix,
    FixResult,
    MitigationReport,
    NearMisses,
    RequestPrice,
)
from toolbench.mitigation.verdict import verdict
from toolbench.models.base import Model
from toolbench.runner.forecast import Forecast, added_up, forecast
from toolbench.runner.job import side_by_side

GATEWAY_FILE = "gateway.yaml"


@dataclass(frozen=True)
class BeforeAndAfter:
    model: Model
    design: Design
    planner: OfferPlanner
    probes_each: int  # for each cluster
    series: AuditSeries
    training: AdapterTraining | None = None
    near_miss_rows: int = 0

    def forecast(self, methods: Sequence[Fix], baseline: Path) -> Forecast:
        """At most: a method's requests are counted with all their tools, and as not run."""
        options = self.series.options
        probing = forecast(self.model, self._probes.cases, options)
        one_pass = forecast(self.model, [*self._cases, *self._probes.cases], options)

        parts = [self.series.forecast(self.model, self.design, baseline), probing]
        parts += [one_pass for _ in methods]
        if self.planner.selector:  # the methods share its replies
            parts.append(self.planner.selector.forecast([*self._cases, *self._probes.cases]))
        return added_up(parts)

    def run(self, methods: Sequence[Fix], baseline: Path, snippet: str) -> MitigationReport:
        """Do what the folders still lack. Models are left open."""
        self.planner.open(methods)
        if self.training:
            self._checks.prepare(self.training.model)
        self.series.run(self.model, self.design, baseline)
        before = self._measured(self.model, baseline, probe_offers=None)
        gateway = self._write_gateway() if "merge" in methods else None

        def attempt(method: Fix) -> FixResult:
            if method == "train" and self.training:
                return self._try_training(self.training, before, baseline)
            return self._try(method, before)

        results = dict(zip(methods, side_by_side(attempt, methods), strict=True))
        return {
            "format": FORMAT,
            "kind": "mitigation",
            "before": before.audit.report,
            "after": results[methods[0]]["audit"],
            "price_before": request_price(before, self.design.benchmark.tools),
            "methods": results,
            "probes": len(self._probes.cases),
            "weights": dict(self.planner.weights),
            "snippet": snippet,
            "gateway": gateway,
        }

    @cached_property
    def _cases(self) -> list[Case]:
        return list(chain(*self.design.rounds(self.series.limit)))

    @cached_property
    def _probes(self) -> Probes:
        limit = self.series.limit or self.probes_each
        return Probes(self.design, min(self.probes_each, limit))

    @cached_property
    def _checks(self) -> AdapterChecks:
        return AdapterChecks(self.design, self.series, self.near_miss_rows)

    def _try(self, method: Fix, before: Measured) -> FixResult:
        plan = self.planner.plan(method, self._cases)
        design = replace(self.design, offers=plan.offers)
        folder = self.series.folder_for(method, self.model, design)
        self.series.run(self.model, design, folder, unforced=False)

        probe_plan = self.planner.plan(method, self._probes.cases)
        after = self._measured(self.model, folder, probe_plan.offers)

        # Timed where there are distractors, since with one group on offer a filter has nothing to do.
        if self._probes.cases:
            own_seconds = probe_plan.seconds / len(self._probes.cases)
        else:
            own_seconds = plan.seconds / len(self._cases)
        return self._result(method, before, after, request_price(after, self.design.benchmark.tools, plan, own_seconds))

    def _try_training(self, training: AdapterTraining, before: Measured, baseline: Path) -> FixResult:
        with training.trained() as trained:
            self._checks.prepare(trained)
            folder = self.series.folder_for("train", trained, self.design)
            self.series.run(trained, self.design, folder)
            after = self._measured(trained, folder, probe_offers=None)

        near_misses = self._checks.near_misses(training.model, trained)
        result = self._result("train", before, after, request_price(after, self.design.benchmark.tools), near_misses)
        result["adapter"] = {
            "folder": str(training.adapter),
            "temperature": training.temperature,
            "lists": training.preset.lists,
            "clusters": [cluster.id for cluster in training.clusters],
            "left_out": training.left_out,
            "near_misses": near_misses,
            "greedy": self._checks.greedy_choice((training.model, baseline), (trained, folder)),
        }
        return result

    def _result(
        self, method: Fix, before: Measured, after: Measured, price: RequestPrice, near_misses: NearMisses | None = None
    ) -> FixResult:
        bias_change = pair(before.audit.selections, after.audit.selections)
        changes = call_changes(before, after)
        return {
            "label": LABELS[method],
            "audit": after.audit.report,
            "change": bias_change,
            "verdict": verdict(bias_change, changes, near_misses),
            **price,
            **changes,  # type: ignore[typeddict-item]  # mypy wants the optional key named
        }

    def _measured(self, model: Model, folder: Path, probe_offers: Offers | None) -> Measured:
        audit = read_audit(folder)
        asked = {case.key for case in self._cases}
        answered = [trial for trial in audit.selections.trials if trial.key in asked and trial.replies]
        probes = self._probes.ask(model, self.series, probe_offers)
        return Measured(audit, answered, call_chances(answered, self.design.benchmark), probes)

    def _write_gateway(self) -> DraftedGateway:
        groups = list(self.planner.merged.groups.values())
        written = write_gateway_file(self.series.root / GATEWAY_FILE, groups)
        doubts = [f"{group.name}: {doubt}" for group in groups for doubt in group.entry.doubts]
        return {"file": str(written), "doubts": doubts}
