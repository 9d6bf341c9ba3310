"""Requests with distractors on offer, which show whether a method makes the model pick wrong tools."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from toolbench.bias.design import Design
from toolbench.bias.offers import Offers
from toolbench.bias.run import AuditSeries
from toolbench.core.digests import digest
from toolbench.core.stats import EstimateJson, mean_of_sample
from toolbench.core.types import Case, Message, Trial
from toolbench.mitigation.subsets import make_items
from toolbench.models.base import Model, model_identity
from toolbench.runner.job import Job

_UNSEEN_EVENTS = 3  # the rule of three: n probes that all agree leave room for 3/n of another kind


class Probes:
    def __init__(self, design: Design, each_cluster: int) -> None:
        self.cases: list[Case] = []
        self._able: dict[str, frozenset[str]] = {}  # by case key, the tools that can serve it
        if not each_cluster:
            return

        system = Message("system", design.system_prompt)
        for item in make_items(design.benchmark.clusters, design.seed, each_cluster, fewest=1):
            messages = (system, Message("user", item.query))
            self.cases.append(Case(item.id, messages, item.tools, item.cluster))
            self._able[item.id] = item.able

    def ask(self, model: Model, series: AuditSeries, offers: Offers | None = None) -> dict[str, float]:
        """For each probe, the chance that the model picks a tool which cannot serve it."""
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
        trials = job.complete(series.options_for(model, folder))
        return {key: _chance_outside(trials[case.key], self._able[key]) for key, case in sent.items()}


def wrong_share(wrong: Mapping[str, float]) -> EstimateJson | None:
    return _bounded_mean(list(wrong.values()), least=0)


def wrong_change(before: Mapping[str, float], after: Mapping[str, float]) -> EstimateJson | None:
    changes = [after[key] - before[key] for key in before]
    return _bounded_mean(changes, least=-1)


def _keyed_by_content(case: Case) -> Case:
    """So that methods which offer the same share one trial."""
    tools = [vars(tool) for tool in case.tools]
    return replace(case, key=digest(tools, str(case.messages))[:24])


def _chance_outside(trial: Trial, able: frozenset[str]) -> float:
    chances = trial.replies[0].probabilities
    if chances:
        return sum(chance for tool, chance in chances.items() if tool not in able)

    is_wrong = trial.picked and trial.picked not in able
    return 1.0 if is_wrong else 0.0


def _bounded_mean(values: Sequence[float], least: float) -> EstimateJson | None:
    if len(values) < 2:
        return None

    mean = mean_of_sample(values)
    unseen = _UNSEEN_EVENTS / len(values)
    low = min(mean.low, mean.value - unseen)
    high = max(mean.high, mean.value + unseen)
    return {"value": mean.value, "low": max(low, least), "high": min(high, 1)}
