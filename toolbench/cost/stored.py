"""What a cost run's folder holds, and reading it back with each reply graded."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Literal, NotRequired

from typing_extensions import TypedDict

from toolbench.core.store import Run
from toolbench.core.types import Reply, by_wire_name
from toolbench.cost.matching import CallGrade, grade_reply
from toolbench.cost.tasks import CallTask, CallTaskSet, CallTaskSetJson
from toolbench.models.base import ModelIdentity
from toolbench.models.prices import PriceRates
from toolbench.runner.summary import Summary


class CostIdentity(TypedDict):
    kind: Literal["cost"]
    model: ModelIdentity
    seed: int


class CostSession(TypedDict):
    started: str
    location: str
    own_price: NotRequired[bool]  # its replies were priced as the user said, and not as published


class CostPlan(TypedDict):
    """What the latest command asked, and what it made of the prices."""

    label: str
    tasks: CallTaskSetJson
    repeats: int
    costs: dict[str, float | None]  # US dollars, by the trial's key
    prices: dict[str, PriceRates | None]  # by the model's name as the replies give it
    notes: list[str]
    doubts: list[str]  # about the tasks
    stopped: str | None


@dataclass(frozen=True)
class GradedReply:
    task: CallTask
    repeat: int
    reply: Reply  # with its calls under the tools' own names
    grade: CallGrade
    cost: float | None


class CostRun:
    def __init__(self, folder: Path) -> None:
        self._run = Run(folder)
        self.plan = self._run.plan_as(CostPlan)
        self.label = self.plan["label"]
        self.model = self._run.identity_as(CostIdentity)["model"]

        sessions = self._run.sessions_as(CostSession)
        self.started = sessions[0]["started"]
        is_local = self.model["name"].startswith("hf:")
        self.server = None if is_local else sessions[-1]["location"]

        self.task_set = CallTaskSet.from_json(self.plan["tasks"])
        self.tasks_by_fingerprint = {self.task_set.fingerprint(task): task for task in self.task_set.tasks}
        self._own_names = {name: tool.name for name, tool in by_wire_name(self.task_set.tools).items()}

    def graded_on(self, fingerprints: Collection[str]) -> "GradedRun":
        """Its replies to these tasks, graded afresh from their raw calls. A request that failed has none."""
        tasks = [task for fingerprint, task in self.tasks_by_fingerprint.items() if fingerprint in fingerprints]
        trials = {trial.key: trial for trial in self._run.trials}
        repeats = range(self.plan["repeats"])

        summary = Summary(self.model["name"])
        replies = []
        for task, repeat in product(tasks, repeats):
            trial = trials.get(self.task_set.key(task, repeat))
            if trial is None:
                continue
            summary.add(trial)
            cost = self.plan["costs"].get(trial.key)
            for reply in map(self._under_own_names, trial.replies):
                grade = grade_reply(task.needs, reply)
                replies.append(GradedReply(task, repeat, reply, grade, cost))

        asked = {self.task_set.key(task, repeat) for task, repeat in product(self.task_set.tasks, repeats)}
        return GradedRun(self, tasks, replies, summary, unasked=len(trials.keys() - asked))

    def _under_own_names(self, reply: Reply) -> Reply:
        calls = []
        for call in reply.calls:
            name = self._own_names.get(call.name, call.name)
            calls.append(replace(call, name=name))
        return replace(reply, calls=tuple(calls))


@dataclass(frozen=True)
class GradedRun:
    run: CostRun
    tasks: Sequence[CallTask]
    replies: Sequence[GradedReply]
    summary: Summary
    unasked: int  # stored trials that the latest command did not ask for

    @property
    def costs(self) -> list[float] | None:
        """Of each reply. None unless all are known."""
        known = [graded.cost for graded in self.replies if graded.cost is not None]
        if not known or len(known) < len(self.replies):
            return None
        return known

    @property
    def missing(self) -> int:
        """Trials with no reply."""
        return len(self.tasks) * self.run.plan["repeats"] - len(self.replies)
