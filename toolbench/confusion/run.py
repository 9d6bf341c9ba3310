"""Asking a model a dataset's rows, and grading its reasoning, into a run folder."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from toolbench.confusion.dataset import Dataset
from toolbench.confusion.grading import Graders, bertscores, judge_marks, load_bertscore
from toolbench.confusion.identity import ConfusionIdentity
from toolbench.confusion.plan import ConfusionPlan, earlier_grades, save_plan
from toolbench.confusion.questions import answered_rows, case_of, predict
from toolbench.confusion.result import ConfusionResult
from toolbench.confusion.score import ScoredConfusionRun
from toolbench.confusion.trained_on import rows_trained_on
from toolbench.confusion.view import describe_confusion
from toolbench.core.errors import IncompleteError
from toolbench.core.store import Run
from toolbench.core.types import Case, Outcome, Reply
from toolbench.models.base import BatchModel, Model, is_exact
from toolbench.report.document import Document
from toolbench.runner.benchmark import Benchmark
from toolbench.runner.cached_model import CachedModel
from toolbench.runner.job import Job, Progress
from toolbench.runner.options import RunOptions
from toolbench.runner.runner import Runner


class ConfusionJob(Job):
    """Asks each row of `dataset`, then grades the reasoning. Exact choice gives none to grade."""

    typical_reply = 80

    def __init__(
        self,
        model: Model,
        folder: Path,
        identity: ConfusionIdentity,
        dataset: Dataset,
        graders: Graders,
        variant: str = "",
    ) -> None:
        """`variant` names the run in reports, in place of its model's name."""
        self._is_exact = is_exact(model)
        self._dataset = dataset
        self._graders = graders
        self._variant = variant

        cases = [case_of(dataset, row, self._is_exact) for row in dataset.rows]
        super().__init__(model, folder, identity, cases, label=variant or "Rows")

    def check(self, options: RunOptions) -> None:
        if self._graders.judge:
            CachedModel.beside(self._graders.judge, self.folder, options).check()
        if self._graders.bertscore and not self._is_exact:
            load_bertscore()
        super().check(options)

    def work(self, run: Run, runner: Runner, options: RunOptions) -> Progress:
        progress = super().work(run, runner, options)

        # Saved before the grading, so that the run can be scored even if that is cut off.
        plan = ConfusionPlan(
            label=self._variant,
            dataset=self._dataset,
            stopped=progress.stopped,
            rows_trained_on=rows_trained_on(self.model, self._dataset),
            grades=earlier_grades(run, self._dataset),
        )
        save_plan(run, plan)
        if progress.stopped or self._is_exact:
            return progress

        graded = self._graded(plan, run, options)
        save_plan(run, graded)
        return Progress(graded.stopped, progress.failed)

    def read_outcome(self, case: Case, reply: Reply) -> tuple[Outcome, str | None]:
        prediction = predict(case, reply)
        return prediction.outcome, prediction.tool

    def terms(self, options: RunOptions) -> RunOptions:
        if isinstance(self.model, BatchModel) and self._graders.judge:
            # A local model is free, so the price and the cap are the judge's.
            return replace(options, price=None, max_cost=None)
        return options.left_after(self.folder / "judge", self.model)

    def notes(self) -> list[str]:
        return ["The judge's requests are not counted."] if self._graders.judge else []

    def _graded(self, plan: ConfusionPlan, run: Run, options: RunOptions) -> ConfusionPlan:
        answers = answered_rows(self._dataset, run.trials)
        grades = plan.grades.copy()
        if self._graders.bertscore:
            grades["bertscore"] = bertscores(answers)

        if judge := self._graders.judge:
            try:
                marks = judge_marks(CachedModel.beside(judge, self.folder, options), self._dataset, answers)
            except IncompleteError as error:
                return replace(plan, grades=grades, stopped=f"the judge stopped: {error}")
            grades["judge"] = judge.name
            grades["marks"] = marks
        return replace(plan, grades=grades)


@dataclass(frozen=True)
class ConfusionBenchmark(Benchmark[ConfusionResult]):
    """One model on one dataset."""

    job: ConfusionJob

    @property
    def folder(self) -> Path:
        return self.job.folder

    def plan(self) -> list[ConfusionJob]:
        return [self.job]

    def score(self, runs: Sequence[Path]) -> ConfusionResult:
        [folder] = runs
        return ScoredConfusionRun(folder).result()

    def view(self, result: ConfusionResult) -> Document:
        return describe_confusion(result)
