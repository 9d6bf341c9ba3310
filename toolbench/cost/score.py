"""The scores of one configuration, from its run folder."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from toolbench.core.means import rate
from toolbench.core.store import Run
from toolbench.core.text import count
from toolbench.core.types import Json, Reply, by_wire_name
from toolbench.cost.matching import Verdict, score
from toolbench.cost.per_correct import cost_per_correct, finite
from toolbench.cost.tasks import CallTask, CallTaskSet
from toolbench.runner.summary import Summary, held_beyond, same_model, why_incomplete

Score = Literal["strict", "lenient"]


@dataclass(frozen=True)
class Attempt:
    task: CallTask
    repeat: int
    reply: Reply  # with its calls under the tools' own names
    verdict: Verdict
    cost: float | None

    def passed(self, how: Score) -> bool:
        return self.verdict.strict if how == "strict" else self.verdict.lenient


class CostRun:
    """A run, scored afresh from its raw calls. A request that failed is left out, and reported."""

    def __init__(self, folder: Path) -> None:
        self._run = Run(folder)
        self._plan = self._run.plan()
        self.folder, self.model, self.label = folder, self._run.identity["model"], str(self._plan["label"])
        self.started: str = self._run.sessions[0]["started"]
        self.place = self._run.sessions[-1]["location"] if not self.model["name"].startswith("hf:") else ""
        self.doubts: list[str] = self._plan["doubts"]
        self.tasks = CallTaskSet.from_json(self._plan["tasks"])
        # Two runs share a task if they showed the same and expected the same.
        self._marks = {t.task_id: f"{t.task_id} {self.tasks.seen(t)} {t.needs}" for t in self.tasks.tasks}

    @property
    def marks(self) -> set[str]:
        return set(self._marks.values())

    def on(self, marks: Collection[str]) -> "CostScores":
        tasks = [task for task in self.tasks.tasks if self._marks[task.task_id] in marks]
        trials, summary, attempts = {trial.key: trial for trial in self._run.trials}, Summary(self.model["name"]), []
        own = {name: tool.name for name, tool in by_wire_name(self.tasks.tools).items()}
        for task, repeat in ((task, repeat) for task in tasks for repeat in range(self._plan["repeats"])):
            if not (trial := trials.get(self.tasks.key(task, repeat))):
                continue
            summary.add(trial)
            for raw in trial.replies:
                reply = replace(raw, calls=tuple(replace(c, name=own.get(c.name, c.name)) for c in raw.calls))
                attempts.append(
                    Attempt(task, repeat, reply, score(task.needs, reply), self._plan["costs"].get(trial.key))
                )
        asked = {self.tasks.key(task, repeat) for task in self.tasks.tasks for repeat in range(self._plan["repeats"])}
        return CostScores(self, self._plan, tasks, attempts, summary, len(trials.keys() - asked))


@dataclass(frozen=True)
class CostScores:
    record: CostRun
    plan: Json
    tasks: Sequence[CallTask]
    attempts: Sequence[Attempt]
    summary: Summary
    beyond: int  # stored trials that the latest command did not ask for

    @property
    def costs(self) -> list[float] | None:
        known = [attempt.cost for attempt in self.attempts if attempt.cost is not None]
        return known if known and len(known) == len(self.attempts) else None

    @property
    def missing(self) -> int:
        return len(self.tasks) * int(self.plan["repeats"]) - len(self.attempts)

    def to_json(self) -> Json:
        attempts, usages = self.attempts, [a.reply.usage for a in self.attempts if a.reply.usage]
        picked = [{call.name for call in a.reply.calls} & set(self.record.tasks.distractors) for a in attempts]
        waits = [attempt.reply.seconds for attempt in attempts if attempt.reply.seconds is not None]
        tokens = {key: sum(vars(usage)[key] for usage in usages) for key in vars(usages[0])} if usages else None
        return {
            "model": self.record.model,
            "started": self.record.started,
            "tasks": len(self.tasks),
            "repeats": self.plan["repeats"],
            "trials": len(attempts),
            **self._scored("lenient"),
            "strict": self._scored("strict"),
            "cost_usd": None if self.costs is None else sum(self.costs),
            "prices": self.plan["prices"],
            "usage": tokens if len(usages) == len(attempts) else None,
            "mean_seconds": float(np.mean(waits)) if waits else None,
            "over_call_rate": _rate([a.verdict.lenient and a.verdict.surplus > 0 for a in attempts], attempts),
            "distractor_rate": _rate(list(map(bool, picked)), attempts),
            "distractor_picks": dict(Counter(name for names in picked for name in sorted(names))),
            "outcomes": self.summary.to_json()["outcomes"],
            "by_task": self._by_task(),
            "missing": self.missing,
            "complete": not self.missing,
            "stopped": self.plan["stopped"],
            "notes": [*self.plan["notes"], *held_beyond(self.beyond, "trial")],
            "warnings": list(self._warnings()),
        }

    def _scored(self, how: Score) -> Json:
        attempts, right = self.attempts, [attempt.passed(how) for attempt in self.attempts]
        per_correct = cost_per_correct(self.costs, right, _scenarios(attempts)) if self.costs else None
        kinds = {kind: [a for a in attempts if a.task.kind == kind] for kind in {task.kind: 0 for task in self.tasks}}
        walks: dict[tuple[str, int], list[bool]] = defaultdict(list)
        for attempt in attempts:
            walks[attempt.task.scenario_id, attempt.repeat].append(attempt.passed(how))
        whole = [(name, each) for (name, _), each in walks.items() if 1 < len(each) == self.record.tasks.steps[name]]
        return {
            "correct": sum(right),
            "accuracy": _rate(right, attempts),
            "cpc_usd": per_correct and finite(per_correct),
            "by_kind": {kind: _rate([a.passed(how) for a in each], each) for kind, each in kinds.items() if kind},
            "chain_pass_rate": asdict(rate([all(e) for _, e in whole], [name for name, _ in whole])) if whole else None,
            "chains": {
                name: {"steps": float(np.mean(runs)), "whole": float(np.mean(np.all(runs, axis=1)))}
                for name in dict(whole)
                for runs in [[each for other, each in whole if other == name]]
            },
        }

    def _by_task(self) -> Json:
        found: dict[str, list[Verdict]] = {task.task_id: [] for task in self.tasks}
        for attempt in self.attempts:
            found[attempt.task.task_id].append(attempt.verdict)
        return {
            task: {
                "trials": len(verdicts),
                "lenient": sum(verdict.lenient for verdict in verdicts),
                "strict": sum(verdict.strict for verdict in verdicts),
                "failures": list(dict.fromkeys(reason for verdict in verdicts for reason in verdict.reasons)),
            }
            for task, verdicts in found.items()
        }

    def _warnings(self) -> Iterator[str]:
        yield from why_incomplete(self.plan["stopped"])
        yield from self.summary.troubles()
        if self.missing:
            yield f"The scores leave out {count(self.missing, 'trial')} with no reply, so it has no rank."
        for name, rates in self.plan["prices"].items():
            if rates and name and not same_model(rates.get("listed_as", name), name):
                yield f"{name} was priced as {rates['listed_as']}. If that is wrong, give its price."


def _scenarios(attempts: Sequence[Attempt]) -> list[str]:
    return [attempt.task.scenario_id for attempt in attempts]


def _rate(values: Sequence[bool], attempts: Sequence[Attempt]) -> Json | None:
    return asdict(rate(values, _scenarios(attempts))) if values else None
