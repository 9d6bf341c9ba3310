"""Running several strategies on the same tasks, into one run folder."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from toolbench.agents.conclusion import conclude
from toolbench.agents.judging import AnswerJudge
from toolbench.agents.plan import AgentIdentity, AgentPlan
from toolbench.agents.result import AgentResult
from toolbench.agents.score import AgentScorer
from toolbench.agents.tasks import TaskSet
from toolbench.core.store import Run
from toolbench.core.types import Case
from toolbench.inference.search.methods import Method
from toolbench.inference.search_job import SearchJob
from toolbench.inference.setting import SearchSetting
from toolbench.models.base import Model, model_identity
from toolbench.runner.benchmark import Benchmark
from toolbench.runner.cached_model import CachedModel
from toolbench.runner.job import Job, Progress
from toolbench.runner.options import RunOptions
from toolbench.runner.runner import Runner

_ANSWERS = "answers"


def identity_of(model: Model, setting: SearchSetting) -> AgentIdentity:
    stored = setting.to_json()
    return {
        "kind": "agent",
        "model": model_identity(model),
        "system_prompt": stored["system_prompt"],
        "limits": stored["limits"],
        "environment": stored["environment"],
    }


class AgentJob(Job):
    """Runs each strategy in turn, then has the answers judged. Each strategy keeps its replies in a run of its own."""

    def __init__(
        self,
        model: Model,
        folder: Path,
        tasks: TaskSet,
        methods: Sequence[Method],
        setting: SearchSetting,
        judge: AnswerJudge | None = None,
    ) -> None:
        super().__init__(model, folder, identity_of(model, setting), cases=())
        self._tasks = tasks
        self._methods = methods
        self._setting = setting
        self._judge = judge
        self._searches = [SearchJob(model, tasks.tasks, folder / _ANSWERS, method, setting) for method in methods]

    def pending(self) -> list[Case]:
        return [case for search in self._searches for case in search.pending()]

    def check(self, options: RunOptions) -> None:
        if self._judge:
            CachedModel.beside(self._judge.model, self.folder, options).check()
        self.stored()  # another run's folder is refused by its own name, and not by that of a strategy's run in it
        super().check(options)

    def work(self, run: Run, runner: Runner, options: RunOptions) -> Progress:
        with closing(self._setting.environment):
            stopped = self._search(options)

        plan = self._plan(stopped)
        conclude(run, plan, self._judge, options)

        missing = sum(search.unanswered() for search in self._searches)
        return Progress(plan["stopped"], missing)

    def notes(self) -> list[str]:
        steps = f"Only each search's first request is counted. It may make {self._setting.limits.queries}."
        return [self._setting.environment.note, steps]

    def _search(self, options: RunOptions) -> str | None:
        """Gives why it stopped early, if it did."""
        for search in self._searches:
            progress = search.run(options.left_after(self.folder, self.model, but=search.folder))
            if progress.stopped:
                return progress.stopped
        return None

    def _plan(self, stopped: str | None) -> AgentPlan:
        return {
            "judge": self._judge.model.name if self._judge else None,
            "tasks": self._tasks.plan(),
            "methods": [{"name": method.name, "stem": method.stem, "folder": _ANSWERS} for method in self._methods],
            "notes": [self._setting.environment.note, *self._searches[0].notes()],
            "stopped": stopped,
        }


class AgentBenchmark(AgentScorer, Benchmark[AgentResult]):
    """One model, under several strategies."""

    def __init__(self, job: AgentJob) -> None:
        self._job = job

    @property
    def folder(self) -> Path:
        return self._job.folder

    def plan(self) -> list[AgentJob]:
        return [self._job]
