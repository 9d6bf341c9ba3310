"""Requests with distractors on offer, which show whether a method makes the model pick wrong tools."""

from dataclasses import replace

from toolbench.bias.design import Design
from toolbench.bias.offers import Offers
from toolbench.bias.run import AuditSeries
from toolbench.core.digests import digest
from toolbench.core.types import Case, Message
from toolbench.mitigation.calls import CallChances, call_chances
from toolbench.mitigation.subsets import make_items
from toolbench.models.base import Model, model_identity
from toolbench.runner.job import Job


class Probes:
    def __init__(self, design: Design, each_cluster: int) -> None:
        self.cases: list[Case] = []
        self._design = design
        if not each_cluster:
            return

        system = Message("system", design.system_prompt)
        for item in make_items(design.benchmark.clusters, design.seed, each_cluster, fewest=1):
            messages = (system, Message("user", item.query))
            self.cases.append(Case(item.id, messages, item.tools, item.cluster, any_script=bool(design.any_script)))

    def ask(self, model: Model, series: AuditSeries, offers: Offers | None = None) -> dict[str, CallChances]:
        if not self.cases:
            return {}

        sent = {}
        for probe in self.cases:
            case = offers(probe) if offers else probe
            sent[probe.key] = _keyed_by_content(case)

        identity = {"kind": "probes", "model": model_identity(model)}
        folder = series.root / "probes" / digest(identity)[:8]
        distinct = {case.key: case for case in sent.values()}
        job = Job(model, folder, identity, distinct.values(), label="With distractors")
        stored = job.complete(series.options_for(model, folder))

        trials = []
        for probe in self.cases:
            order = tuple(tool.id for tool in probe.tools)
            trials.append(replace(stored[sent[probe.key].key], key=probe.key, group=probe.group, order=order))
        scored = offers.as_scored(trials, self._design.seed) if offers else trials
        return call_chances(scored, self._design.benchmark)


def _keyed_by_content(case: Case) -> Case:
    """So that methods which offer the same share one trial."""
    tools = [vars(tool) for tool in case.tools]
    script = ["any script"] if case.any_script else []
    return replace(case, key=digest(tools, str(case.messages), *script)[:24])
