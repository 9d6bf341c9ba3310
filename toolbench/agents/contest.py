"""Reading agent runs as a contest: the tasks that they share, and each strategy's answers to those."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from toolbench.agents.entrant import Entrant
from toolbench.agents.plan import AgentIdentity, AgentPlan, PlannedMethod, answers_of
from toolbench.agents.result import SuccessRate
from toolbench.core.errors import InputError
from toolbench.core.names import distinct
from toolbench.core.store import Run, TrialLog
from toolbench.inference.search_job import run_folder
from toolbench.runner.summary import Summary

_FEWEST_LISTS = 5  # with fewer tool lists, the intervals are over tasks
_STRICTEST_FIRST: tuple[SuccessRate, ...] = ("solve_rate", "sopr", "pass_rate")


@dataclass(frozen=True)
class AgentRun:
    folder: Path
    identity: AgentIdentity
    plan: AgentPlan

    def asked(self) -> set[tuple[str, str]]:
        """Two query files may use one id for different queries."""
        return {(task["id"], task["query"]) for task in self.plan["tasks"]}


class Contest:
    def __init__(self, folders: Sequence[Path]) -> None:
        self.runs = [_read_run(folder) for folder in folders]
        stops = [run.plan["stopped"] for run in self.runs if run.plan["stopped"]]
        self.stopped = stops[0] if stops else None

        asked = [run.asked() for run in self.runs]
        shared = set.intersection(*asked)
        if not shared:
            raise InputError(f"{', '.join(map(str, folders))}: these runs share no task, so they cannot be compared")
        self.tasks = [task for task in self.runs[0].plan["tasks"] if (task["id"], task["query"]) in shared]
        self.left_out = len(set.union(*asked) - shared)

        self.is_by_list = len({task["group"] for task in self.tasks}) >= _FEWEST_LISTS
        self.units = {task["id"]: task["group"] if self.is_by_list else task["id"] for task in self.tasks}

        self.summary = Summary("")  # of all the strategies
        self.unplanned: set[str] = set()  # tasks that have a trial and are not scored
        everyone = self._read_entrants()

        # A strategy that was never reached has not failed.
        reached = [entrant for entrant in everyone if entrant.answers or not self.stopped]
        self.entrants = reached or everyone
        self.unreached = [entrant.name for entrant in everyone if entrant not in self.entrants]

    @property
    def measure(self) -> SuccessRate:
        """The strictest that every strategy has."""
        common = set.intersection(*(set(entrant.scores) for entrant in self.entrants))
        return next(name for name in _STRICTEST_FIRST if name in common)

    def _read_entrants(self) -> list[Entrant]:
        labels = distinct(run.folder.resolve().name for run in self.runs)
        entrants = []
        for label, run in zip(labels, self.runs, strict=True):
            for method in run.plan["methods"]:
                name = method["name"] if len(self.runs) == 1 else f"{label}: {method['name']}"
                entrants.append(self._read_entrant(name, run, method))
        return entrants

    def _read_entrant(self, name: str, run: AgentRun, method: PlannedMethod) -> Entrant:
        model = run.identity.get("model")
        summary = Summary(model["name"] if model else "")
        log = run_folder(run.folder / method["folder"], method["stem"]) / "trials.jsonl"
        for trial in TrialLog(log):
            if trial.key in self.units:
                summary.add(trial)
                self.summary.add(trial)
            else:
                self.unplanned.add(trial.key)

        own_tasks = {task["id"]: task for task in run.plan["tasks"]}  # with the answers that were right in that run
        tasks = [own_tasks[task["id"]] for task in self.tasks]
        answers = answers_of(run.folder, method, tasks)
        return Entrant(name, method["stem"], answers, tasks, method.get("verdicts"), summary)


def _read_run(folder: Path) -> AgentRun:
    run = Run(folder)
    return AgentRun(folder, run.identity_as(AgentIdentity), run.plan_as(AgentPlan))
