"""From confusion run folders to their result: that of one run, or of several with their differences."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path

from toolbench.confusion.dataset import Dataset
from toolbench.confusion.identity import ConfusionIdentity
from toolbench.confusion.metrics import accuracy_change, score_answers
from toolbench.confusion.plan import read_plan
from toolbench.confusion.questions import answered_rows
from toolbench.confusion.result import ConfusionResult, DatasetFacts, VariantPair, VariantsResult
from toolbench.confusion.view import describe_confusion
from toolbench.core.names import distinct
from toolbench.core.store import Run
from toolbench.core.text import count
from toolbench.core.types import OUTCOMES
from toolbench.report.document import Document
from toolbench.runner.benchmark import Scorer
from toolbench.runner.budget import cost_under
from toolbench.runner.summary import OutcomeCounts, Summary, held_beyond, why_incomplete

FORMAT = 1


class ConfusionScorer(Scorer[ConfusionResult | VariantsResult]):
    """One run by itself, or several side by side."""

    def score(self, runs: Sequence[Path]) -> ConfusionResult | VariantsResult:
        if len(runs) == 1:
            return ScoredConfusionRun(runs[0]).result()
        return compare_runs(runs)

    def view(self, result: ConfusionResult | VariantsResult) -> Document:
        return describe_confusion(result)


class ScoredConfusionRun:
    """The rows that a run's latest command asked. One whose request failed is left out, and reported."""

    def __init__(self, folder: Path) -> None:
        run = Run(folder)
        self._folder = folder
        self._plan = read_plan(run)
        self._model = run.identity_as(ConfusionIdentity)["model"]

        planned = {row.id for row in self._plan.dataset.rows}
        stored = list(run.trials)
        trials = [trial for trial in stored if trial.key in planned]
        self._unplanned = len(stored) - len(trials)

        self._summary = Summary(self._model["name"])
        for trial in trials:
            self._summary.add(trial)
        self.answers = answered_rows(self._plan.dataset, trials)

    @property
    def label(self) -> str:
        if self._plan.label:
            return self._plan.label
        name = self._model["name"]
        return f"{name}+adapter" if self._model.get("adapter") else name

    def result(self) -> ConfusionResult:
        plan = self._plan
        is_exact = self._model.get("choice") == "exact"
        all_answered = len(self.answers) == len(plan.dataset.rows)
        return {
            "format": FORMAT,
            "kind": "confusion",
            "label": self.label,
            "model": self._model,
            "dataset": _dataset_facts(plan.dataset),
            "rows": len(self.answers),
            **score_answers(plan, self.answers, is_exact),
            **self._summary.to_json(),
            "outcomes": self._outcomes(),
            "judge_cost_usd": cost_under(self._folder / "judge"),
            "complete": all_answered and not plan.stopped,
            "stopped": plan.stopped,
            "notes": held_beyond(self._unplanned, "row"),
            "warnings": list(self._warnings()),
        }

    def _outcomes(self) -> OutcomeCounts:
        """Of the replies as they are read here, which the trials may have stored otherwise."""
        outcomes = Counter(answer.prediction.outcome for answer in self.answers)
        outcomes["error"] = self._summary.outcomes["error"]
        return {outcome: outcomes[outcome] for outcome in OUTCOMES}

    def _warnings(self) -> Iterator[str]:
        plan = self._plan
        yield from why_incomplete(plan.stopped)
        yield from self._summary.troubles()

        unanswered = len(plan.dataset.rows) - len(self.answers)
        if unanswered:
            yield f"The scores leave out {count(unanswered, 'row')} with no reply."

        unmarked = sum(mark is None for mark in plan.grades.get("marks", {}).values())
        if unmarked:
            yield f"The judge's score leaves out {count(unmarked, 'row')} for which its reply could not be read."

        unscored = sum(score is None for score in plan.grades.get("bertscore", {}).values())
        if unscored:
            yield f"BERTScore leaves out {count(unscored, 'row')} with no reference reasoning."

        if plan.rows_trained_on is None:
            yield "The adapter does not say which templates it was trained on, so these may be among them."
        elif plan.rows_trained_on:
            seen = count(plan.rows_trained_on, "row")
            yield f"The adapter was trained on the templates of {seen}. Use its seed and the test split."


def compare_runs(folders: Sequence[Path]) -> VariantsResult:
    scored = [ScoredConfusionRun(folder) for folder in folders]
    labels = distinct(run.label for run in scored)
    runs = dict(zip(labels, scored, strict=True))
    variants = {label: run.result() for label, run in runs.items()}

    warnings = [f"{label}: {line}" for label, result in variants.items() for line in result["warnings"]]
    if len({_answered_ids(run) for run in scored}) > 1:
        warnings.append("These runs answered different rows. Each difference is over the rows that its two runs share.")

    return {
        "format": FORMAT,
        "kind": "variants",
        "variants": variants,
        "pairs": list(_pairs(runs)),
        "complete": all(result["complete"] for result in variants.values()),
        "warnings": warnings,
    }


def _dataset_facts(dataset: Dataset) -> DatasetFacts:
    return {
        "name": dataset.name,
        "rows": len(dataset.rows),
        "templates": len(dataset.templates()),
        "splits": sorted({row.split or "none" for row in dataset.rows}),
        "in_group_share": dataset.in_group_share(),
    }


def _answered_ids(run: ScoredConfusionRun) -> frozenset[str]:
    return frozenset(answer.row.id for answer in run.answers)


def _pairs(runs: dict[str, ScoredConfusionRun]) -> Iterator[VariantPair]:
    """Each two runs that share a row. Two datasets may use one id for different queries."""
    for before, after in combinations(runs, 2):
        earlier = {(answer.row.id, answer.row.query): answer for answer in runs[before].answers}
        later = {(answer.row.id, answer.row.query): answer for answer in runs[after].answers}
        shared = [key for key in later if key in earlier]
        if not shared:
            continue

        change = accuracy_change([earlier[key] for key in shared], [later[key] for key in shared])
        yield {"before": before, "after": after, "rows": len(shared), "accuracy": change.to_json()}
