"""An audit before and after each method, with its price beside its gain."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from statistics import fmean

from toolbench.bias.design import Design
from toolbench.bias.paired import pair
from toolbench.bias.run import AuditSeries, default_folder
from toolbench.bias.score import score_run
from toolbench.bias.sources.runs import read_run
from toolbench.core.digests import digest
from toolbench.core.stats import mean_of_sample
from toolbench.core.store import Run
from toolbench.core.types import Case, Json, Message, Reply, Trial
from toolbench.formats.tool_schema import fits
from toolbench.mitigation.methods import LABELS, Fix, OfferPlan, Planner
from toolbench.mitigation.subsets import make_items
from toolbench.models.base import Model
from toolbench.runner.old_job import Job

FORMAT = 1


@dataclass(frozen=True)
class BeforeAndAfter:
    model: Model
    design: Design
    planner: Planner
    probes_each: int
    series: AuditSeries

    @cached_property
    def cases(self) -> list[Case]:
        return list(chain(*self.design.rounds(self.series.limit)))

    @cached_property
    def probes(self) -> dict[str, tuple[Case, frozenset[str]]]:
        """Requests with distractors on offer, each with the tools that can serve it."""
        limit, system = min(self.probes_each, self.series.limit or self.probes_each), self.design.system_prompt
        items = make_items(self.design.benchmark.clusters, self.design.seed, limit, fewest=1) if limit else ()
        return {
            item.id: (
                Case(item.id, (Message("system", system), Message("user", item.query)), item.tools, item.cluster),
                item.able,
            )
            for item in items
        }

    def run(self, methods: Sequence[Fix], baseline: Path) -> Json:
        self.series.run(self.model, self.design, baseline)
        probes, before = [case for case, _ in self.probes.values()], read_run(baseline)
        wrong, entries = self._wrong(probes), {}
        for method in methods:
            plan = self.planner.plan(method, self.cases)
            design = replace(self.design, offers=plan.offers)
            folder = self.series.root / f"{method}-{default_folder(self.model, design).name[-8:]}"
            self.series.run(self.model, design, folder, unforced=False)
            probing = self.planner.plan(method, probes)
            own = self._wrong(list(map(probing.offers, probes)))
            shared = own.keys() & wrong.keys()
            entries[method] = {
                "label": LABELS[method],
                "audit": score_run(folder),
                "change": pair(before, read_run(folder)),
                **self._price(folder, own, plan),
                # Where there are distractors, since with one group on offer a filter has nothing to do.
                "own_seconds": probing.seconds / len(probes) if probes else plan.seconds / len(self.cases),
                "wrong_picks_change": _mean([own[key] - wrong[key] for key in shared], least=-1),
            }
        return {
            "format": FORMAT,
            "kind": "mitigation",
            "before": score_run(baseline),
            "after": entries[methods[0]]["audit"],
            "price_before": {**self._price(baseline, wrong, None), "own_seconds": 0},
            "methods": entries,
            "probes": len(probes),
            "weights": dict(self.planner.weights),
        }

    def _wrong(self, cases: Sequence[Case]) -> dict[str, float]:
        """For each probe that was answered, the chance that it picked a tool which cannot serve it."""
        if not cases:
            return {}
        folder, identity = self.series.root / "probes", {"kind": "probes", "model": self.model.identity}
        keyed = {
            case.key: replace(case, key=digest([vars(t) for t in case.tools], str(case.messages))[:24])
            for case in cases
        }
        folder /= digest(identity)[:8]
        assignment = Job(self.model, folder, identity, self.series.options_for(self.model, folder))
        trials = assignment.complete(keyed.values(), "With distractors")
        return {key: _outside(trials[case.key], self.probes[key][1]) for key, case in keyed.items()}

    def _price(self, folder: Path, wrong: Mapping[str, float], plan: OfferPlan | None) -> Json:
        """For one request, on average. None stands for what was not measured."""
        tools, keys = {tool.id: tool for tool in self.design.benchmark.tools}, {case.key for case in self.cases}
        trials = [trial for trial in Run(folder).trials if trial.key in keys and trial.replies]
        calls = [(tools[t.picked], t.replies[0].calls[0]) for t in trials if t.picked and t.replies[0].calls]
        replies = [*(trial.replies[0] for trial in trials), *(plan.replies if plan else ())]
        size = max(len(trials), 1)
        return {
            "no_pick": sum(not trial.picked for trial in trials) / size,
            "wrong_picks": _mean(list(wrong.values()), least=0),
            "valid_arguments": fmean(fits(call.arguments, tool.parameters) for tool, call in calls) if calls else None,
            "extra_calls": len(plan.replies) / size if plan else 0,
            "fallbacks": plan.fallbacks / size if plan else 0,
            "tokens": _each((_tokens(reply) for reply in replies), size),
            "cost_usd": _each((reply.cost_usd for reply in replies), size),
            "model_seconds": _each((reply.seconds for reply in replies), size),
        }


def _outside(trial: Trial, able: frozenset[str]) -> float:
    chances = trial.replies[0].probabilities or ({trial.picked: 1.0} if trial.picked else {})
    return sum(chance for tool, chance in chances.items() if tool not in able)


def _mean(values: Sequence[float], least: float) -> Json | None:
    if len(values) < 2:
        return None
    found, unseen = mean_of_sample(values), 3 / len(values)  # probes that all agree leave room for a rare kind
    low, high = min(found.low, found.value - unseen), max(found.high, found.value + unseen)
    return asdict(replace(found, low=max(low, least), high=min(high, 1)))


def _tokens(reply: Reply) -> int | None:
    return reply.usage.input_tokens + reply.usage.output_tokens if reply.usage else None


def _each(amounts: Iterable[float | None], requests: int) -> float | None:
    listed = list(amounts)
    return None if None in listed or not listed else sum(filter(None, listed)) / requests
