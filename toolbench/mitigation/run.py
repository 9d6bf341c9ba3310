"""An audit before and after each method, with its price beside its gain."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path

from toolbench.bias.design import Design
from toolbench.bias.paired import pair
from toolbench.bias.run import AuditSeries
from toolbench.bias.sources.runs import ScoredAudit, read_audit
from toolbench.core.types import Case
from toolbench.mitigation.methods import LABELS, OfferPlan, OfferPlanner, needs_selector
from toolbench.mitigation.price import request_price
from toolbench.mitigation.probes import Probes, wrong_change
from toolbench.mitigation.result import FORMAT, Fix, FixResult, MitigationReport, RequestPrice
from toolbench.models.base import Model
from toolbench.runner.forecast import Forecast, added_up, forecast


@dataclass(frozen=True)
class BeforeAndAfter:
    model: Model
    design: Design
    planner: OfferPlanner
    probes_each: int  # for each cluster
    series: AuditSeries

    def forecast(self, methods: Sequence[Fix], baseline: Path) -> Forecast:
        """At most: a method's requests are counted with all their tools, and as not run."""
        price = self.series.options.price
        probing = forecast(self.model, self._probes.cases, price)
        one_pass = forecast(self.model, [*self._cases, *self._probes.cases], price)

        parts = [self.series.forecast(self.model, self.design, baseline), probing]
        parts += [one_pass for _ in methods]
        if any(needs_selector(method) for method in methods):
            parts.append(one_pass)  # the methods share the selector's replies
        return added_up(parts)

    def run(self, methods: Sequence[Fix], baseline: Path, snippet: str) -> MitigationReport:
        """Do what the folders still lack. `snippet` deploys the first method. Models are left open."""
        self.planner.open(methods)
        self.series.run(self.model, self.design, baseline)
        before = read_audit(baseline)
        wrong_before = self._probes.ask(self.model, self.series)

        results = {method: self._try(method, before, wrong_before) for method in methods}
        return {
            "format": FORMAT,
            "kind": "mitigation",
            "before": before.report,
            "after": results[methods[0]]["audit"],
            "price_before": self._price(before, wrong_before),
            "methods": results,
            "probes": len(self._probes.cases),
            "weights": dict(self.planner.weights),
            "snippet": snippet,
        }

    @cached_property
    def _cases(self) -> list[Case]:
        return list(chain(*self.design.rounds(self.series.limit)))

    @cached_property
    def _probes(self) -> Probes:
        limit = self.series.limit or self.probes_each
        return Probes(self.design, min(self.probes_each, limit))

    def _try(self, method: Fix, before: ScoredAudit, wrong_before: Mapping[str, float]) -> FixResult:
        plan = self.planner.plan(method, self._cases)
        design = replace(self.design, offers=plan.offers)
        folder = self.series.folder_for(method, self.model, design)
        self.series.run(self.model, design, folder, unforced=False)
        after = read_audit(folder)

        probe_plan = self.planner.plan(method, self._probes.cases)
        wrong = self._probes.ask(self.model, self.series, probe_plan.offers)

        # Timed where there are distractors, since with one group on offer a filter has nothing to do.
        if self._probes.cases:
            own_seconds = probe_plan.seconds / len(self._probes.cases)
        else:
            own_seconds = plan.seconds / len(self._cases)

        return {
            "label": LABELS[method],
            "audit": after.report,
            "change": pair(before.selections, after.selections),
            **self._price(after, wrong, plan, own_seconds),
            "wrong_picks_change": wrong_change(wrong_before, wrong),
        }

    def _price(
        self, audit: ScoredAudit, wrong: Mapping[str, float], plan: OfferPlan | None = None, own_seconds: float = 0
    ) -> RequestPrice:
        asked = {case.key for case in self._cases}
        answered = [trial for trial in audit.selections.trials if trial.key in asked and trial.replies]
        return request_price(answered, self.design.benchmark.tools, wrong, plan, own_seconds)
