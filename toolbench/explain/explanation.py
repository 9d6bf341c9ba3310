"""Why one tool loses, found by experiment: each of its parts is exchanged with the leader's in turn."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from toolbench.bias.clusters import Cluster, ClusterSet, parse_benchmark
from toolbench.bias.metrics import DEFAULT_MARGIN, score
from toolbench.bias.orderings import orders
from toolbench.bias.paired import share_change
from toolbench.bias.perturbations import described_as, provider_of, renamed
from toolbench.bias.selections import Roster, Selections
from toolbench.core.digests import digest
from toolbench.core.errors import InputError
from toolbench.core.store import Run
from toolbench.core.text import count
from toolbench.core.types import Case, Json, Message, Tool, Trial
from toolbench.models.base import Model
from toolbench.runner.forecast import Forecast
from toolbench.runner.old_job import Job
from toolbench.runner.options import RunOptions
from toolbench.runner.summary import Summary

FORMAT = 1
FACTORS = ("name", "description", "schema", "position")
FEWEST_QUERIES = 3
_SCOUTS = 3  # one query in this many picks the leader, and the rest test it


@dataclass(frozen=True)
class _Variant:
    cluster: Cluster  # as the model sees it
    lists: Sequence[tuple[int, ...]]
    queries: Sequence[int]

    @property
    def key(self) -> str:
        """Of what is offered, so that a stored trial never counts for another wording."""
        return digest([vars(tool) for tool in self.cluster.tools], self.lists)[:10]

    @property
    def keys(self) -> list[str]:
        key = self.key
        return [f"{key}/{query}/{number}" for query in self.queries for number in range(len(self.lists))]


@dataclass(frozen=True)
class Experiment:
    cluster: Cluster
    tool: str
    system_prompt: str
    limit: int | None = None
    rewordings: Sequence[tuple[str, Tool]] = ()  # each with the name of its file

    @classmethod
    def stored(cls, run: Run) -> Self:
        [cluster], last = parse_benchmark(run.identity["benchmark"], run.folder).clusters, run.sessions[-1]
        rewordings = [(name, Tool(**tool)) for name, tool in last["rewordings"]]
        return cls(cluster, run.identity["tool"], run.identity["system_prompt"], last["limit"], rewordings)

    def identity(self, model: Model) -> Json:
        asked = {"tool": self.tool, "system_prompt": self.system_prompt}
        return {"kind": "explain", "model": model.identity, **asked, "benchmark": ClusterSet((self.cluster,)).to_json()}

    @cached_property
    def index(self) -> int:
        return [tool.id for tool in self.cluster.tools].index(self.tool)

    @cached_property
    def baseline(self) -> _Variant:
        numbers = {query: number for number, query in reversed(list(enumerate(self.cluster.queries[: self.limit])))}
        if len(numbers) < FEWEST_QUERIES:
            raise InputError(
                f"cluster {self.cluster.id}: an explanation needs {FEWEST_QUERIES} different queries or more"
            )
        return _Variant(self.cluster, orders(len(self.cluster.tools), "cycle"), sorted(numbers.values()))

    @property
    def scouting(self) -> _Variant:
        return replace(self.baseline, queries=self.baseline.queries[::_SCOUTS])

    @property
    def testing(self) -> _Variant:
        return replace(self.baseline, queries=[q for n, q in enumerate(self.baseline.queries) if n % _SCOUTS])

    def contrasts(self, leader: str) -> dict[str, tuple[_Variant, _Variant]]:
        """For each factor, the variant without the change and the one with it."""
        own, rival = self.cluster.tools[self.index], next(tool for tool in self.cluster.tools if tool.id == leader)
        pairs = ((own, rival), (rival, own))
        exchanged = {
            "name": [renamed(tool, other.name, provider_of(other)) for tool, other in pairs],
            "description": [described_as(tool, other) for tool, other in pairs],
            "schema": [replace(tool, parameters=other.parameters) for tool, other in pairs],
        }
        found = {factor: (self.testing, _with(self.testing, tools)) for factor, tools in exchanged.items()}
        return {**found, "position": (self._placed(self.index), self._placed(0))}

    def tries(self) -> list[tuple[_Variant, _Variant]]:
        return [(self.baseline, _with(self.baseline, [tool])) for _, tool in self.rewordings]

    def variants(self, leader: str) -> list[_Variant]:
        changing = (pair for pair in (*self.contrasts(leader).values(), *self.tries()) if pair[0] != pair[1])
        return [self.baseline, *(variant for pair in changing for variant in pair)]

    def cases(self, variants: Iterable[_Variant]) -> list[Case]:
        cases, name = {}, self.cluster.id
        for variant in variants:
            places = ((query, number) for query in variant.queries for number in range(len(variant.lists)))
            for key, (query, number) in zip(variant.keys, places, strict=True):
                messages = (Message("system", self.system_prompt), Message("user", self.cluster.queries[query]))
                cases[key] = Case(
                    key, messages, variant.cluster.offered(variant.lists[number]), name, f"{name}/{query}", number
                )
        return list(cases.values())

    def _placed(self, place: int) -> _Variant:
        """The tool held in one place while its rivals rotate, so that no neighbour is mistaken for the place."""
        rivals = [index for index in range(len(self.cluster.tools)) if index != self.index]
        turns = ([rivals[index] for index in order] for order in orders(len(rivals), "cycle"))
        return replace(self.testing, lists=[(*turn[:place], self.index, *turn[place:]) for turn in turns])


def _with(variant: _Variant, edited: Sequence[Tool]) -> _Variant:
    by_id = {tool.id: tool for tool in edited}
    tools = tuple(by_id.get(tool.id, tool) for tool in variant.cluster.tools)
    return replace(variant, cluster=replace(variant.cluster, tools=tools))


def run_explanation(model: Model, experiment: Experiment, folder: Path, options: RunOptions) -> None:
    assignment = Job(model, folder, experiment.identity(model), options)
    scouting = experiment.cases([experiment.scouting])
    rewordings = [(name, asdict(tool)) for name, tool in experiment.rewordings]
    with assignment.open(limit=experiment.limit, rewordings=rewordings) as (run, runner):
        runner.run(runner.pending(scouting), run.trials.append, label="Finding the leader")
        if leader := _Results(experiment, run).leader:
            runner.run(runner.pending(experiment.cases(experiment.variants(leader))), run.trials.append)
        run.record(stopped=runner.stopped, notes=model.notes(experiment.cluster.offered()))


def forecast_explanation(model: Model, experiment: Experiment, folder: Path, options: RunOptions) -> Forecast:
    run = (assignment := Job(model, folder, experiment.identity(model), options)).stored()
    stand_in = next(tool.id for tool in experiment.cluster.tools if tool.id != experiment.tool)
    cases = experiment.cases(experiment.variants((run and _Results(experiment, run).leader) or stand_in))
    return assignment.forecast(cases)


def score_explanation(folder: Path, margin: float = DEFAULT_MARGIN) -> Json:
    run = Run(folder)
    experiment = Experiment.stored(run)
    results, summary = _Results(experiment, run), Summary(run.identity["model"]["name"])
    asked = {
        key
        for v in (experiment.variants(results.leader) if results.leader else [experiment.scouting])
        for key in v.keys
    }
    for key in asked & results.trials.keys():
        summary.add(results.trials[key])
    contrasts = experiment.contrasts(results.leader) if results.leader else {}
    [tested] = score(results.of(experiment.testing).tallies())["clusters"]
    report = {
        "format": FORMAT,
        "kind": "explain",
        "model": run.identity["model"],
        "cluster": experiment.cluster.id,
        "tool": experiment.tool,
        "leader": results.leader,
        "place": experiment.index + 1,
        "margin": margin,
        "queries": {"scouting": len(experiment.scouting.queries), "testing": len(experiment.testing.queries)},
        **{key: tested[key] for key in ("tool_share", "tool_interval")},
        "factors": {name: results.change(*contrasts[name], margin) if contrasts else None for name in FACTORS},
        "tries": [
            {"file": name, "change": results.change(*pair, margin)}
            for (name, _), pair in zip(experiment.rewordings, experiment.tries(), strict=True)
        ],
        "stopped": run.sessions[-1].get("stopped"),
        "not_run": len(asked - results.trials.keys()),
        **summary.to_json(),
        "notes": run.sessions[-1].get("notes", []),
    }
    return {**report, "warnings": [*_warnings(report), *summary.warnings()]}


class _Results:
    def __init__(self, experiment: Experiment, run: Run) -> None:
        self._experiment, self.trials = experiment, {trial.key: trial for trial in run.trials}

    def of(self, variant: _Variant) -> Selections:
        trials: list[Trial] = [self.trials[key] for key in variant.keys if key in self.trials]
        return Selections("", "", {}, [Roster.of(self._experiment.cluster)], [trials])

    @cached_property
    def leader(self) -> str | None:
        """The most chosen rival."""
        [cluster] = score(self.of(self._experiment.scouting).tallies())["clusters"]
        rivals = {tool: share for tool, share in cluster["tool_share"].items() if tool != self._experiment.tool}
        return max(rivals, key=rivals.__getitem__, default=None)

    def change(self, without: _Variant, with_it: _Variant, margin: float) -> Json | None:
        if without == with_it:
            return {"value": 0.0, "low": 0.0, "high": 0.0, "verdict": "same"}
        found = share_change(self.of(without), self.of(with_it), {self._experiment.cluster.id: self._experiment.tool})
        return found and {**found, "verdict": _verdict(found, margin)}


def _verdict(change: Json, margin: float) -> str:
    if change["low"] > margin or change["high"] < -margin:
        return "gain" if change["value"] > 0 else "loss"
    return "none" if -margin <= change["low"] and change["high"] <= margin else "undecided"


def _warnings(report: Json) -> Iterator[str]:
    if report["not_run"]:
        yield f"The run is incomplete: {count(report['not_run'], 'trial')} did not run."
    trials = sum(report["outcomes"].values())
    if missing := trials - report["outcomes"]["picked"]:
        yield f"{missing:,} of {count(trials, 'trial')} picked nothing. The shares describe the rest."
