"""The cost benchmark: each configuration is asked the same tasks, in a run folder of its own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from toolbench.core.store import Run
from toolbench.cost.board import RankingRules, leaderboard
from toolbench.cost.checks import doubts
from toolbench.cost.configuration import Configuration
from toolbench.cost.result import CostResult
from toolbench.cost.stored import CostIdentity, CostPlan, CostSession
from toolbench.cost.tasks import CallTaskSet
from toolbench.cost.view import describe_costs
from toolbench.models.base import Model, folder_name, model_identity
from toolbench.report.document import Document
from toolbench.runner.job import Job, Progress
from toolbench.runner.options import RunOptions
from toolbench.runner.runner import Runner


@dataclass(frozen=True, kw_only=True)
class CostScorer:
    rules: RankingRules
    earlier: Sequence[Path] = ()  # runs to show beside the ranked ones

    def score(self, runs: Sequence[Path]) -> CostResult:
        ranked = [run.resolve() for run in runs]
        earlier = [run.resolve() for run in self.earlier]
        return leaderboard(ranked, self.rules, earlier)

    def view(self, result: CostResult) -> Document:
        return describe_costs(result)


@dataclass(frozen=True, kw_only=True)
class CostBenchmark(CostScorer):
    configurations: Sequence[Configuration]
    task_set: CallTaskSet
    folder: Path
    is_one_run: bool = False  # `folder` is itself the run of the only configuration
    repeats: int = 1
    seed: int = 0

    def plan(self) -> list["ConfigurationJob"]:
        return [
            ConfigurationJob(configuration, self._run_folder(configuration), self.task_set, self.repeats, self.seed)
            for configuration in self.configurations
        ]

    def _run_folder(self, configuration: Configuration) -> Path:
        """A configuration keeps its own folder whichever others join it."""
        if self.is_one_run:
            return self.folder
        identity = _identity(configuration.model, self.seed)
        return self.folder / folder_name(configuration.model, identity)


class ConfigurationJob(Job):
    def __init__(
        self, configuration: Configuration, folder: Path, task_set: CallTaskSet, repeats: int, seed: int
    ) -> None:
        model = configuration.model
        super().__init__(model, folder, _identity(model, seed), task_set.cases(repeats, seed), configuration.label)
        self.configuration = configuration
        self.task_set = task_set
        self.repeats = repeats

    def work(self, run: Run, runner: Runner, options: RunOptions) -> Progress:
        progress = super().work(run, runner, options)
        run.save_plan(self._priced_plan(run, progress.stopped))
        return progress

    def terms(self, options: RunOptions) -> RunOptions:
        cap = options.max_cost if self.configuration.is_capped else None
        return replace(options, price=self.configuration.price, max_cost=cap)

    def facts(self) -> dict[str, object]:
        return {"own_price": self.configuration.price is not None}

    def notes(self) -> list[str]:
        return [*self.task_set.notes, *doubts(self.task_set)]

    def _priced_plan(self, run: Run, stopped: str | None) -> CostPlan:
        """Every reply is priced afresh, so a new price needs no new request."""
        asked = {case.key for case in self.cases}
        replies = {trial.key: trial.replies[0] for trial in run.trials if trial.key in asked and trial.replies}
        answered_by = dict.fromkeys(reply.model for reply in replies.values())
        sessions = run.sessions_as(CostSession)
        is_batched = all(reply.batch for reply in replies.values())
        return {
            "label": self.label,
            "tasks": self.task_set.to_json(),
            "repeats": self.repeats,
            "costs": {key: self.configuration.cost(reply, sessions) for key, reply in replies.items()},
            "prices": {name: self.configuration.rates(name, sessions, is_batched) for name in answered_by},
            "notes": [*self.task_set.notes, *self.model.notes(self.task_set.tools)],
            "doubts": list(doubts(self.task_set)),
            "stopped": stopped,
        }


def _identity(model: Model, seed: int) -> CostIdentity:
    return {"kind": "cost", "model": model_identity(model), "seed": seed}
