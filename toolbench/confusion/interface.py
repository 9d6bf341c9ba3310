"""The confusion benchmark for a program or a notebook: make a dataset, predict, evaluate and draw."""

from dataclasses import replace
from pathlib import Path

from typing_extensions import TypedDict

from toolbench.confusion.dataset import Dataset, Split
from toolbench.confusion.dataset_file import read_dataset, write_dataset
from toolbench.confusion.domain import BUNDLED, load_domain
from toolbench.confusion.generation import DatasetMix, generate
from toolbench.confusion.grading import Graders
from toolbench.confusion.identity import identity_of
from toolbench.confusion.result import ConfusionResult, VariantsResult
from toolbench.confusion.run import ConfusionJob
from toolbench.confusion.score import ConfusionScorer, ScoredConfusionRun
from toolbench.confusion.view import describe_confusion
from toolbench.core.errors import Argument, IncompleteError, InputError, refuse_below
from toolbench.core.store import Run
from toolbench.core.text import count
from toolbench.core.types import Outcome
from toolbench.models.base import Model, refuse_exact
from toolbench.report.plots import Plot
from toolbench.runner.benchmark import run_jobs
from toolbench.runner.options import RunOptions


class RowPrediction(TypedDict):
    id: str
    query: str
    correct_tool: str
    predicted_tool: str | None  # None unless the outcome is picked
    is_correct: bool
    outcome: Outcome
    reasoning: str


def make_dataset(
    domain: Path | str | None = None,
    *,
    rows: int = DatasetMix.rows,
    candidates: int = DatasetMix.candidates,
    in_group: float = DatasetMix.in_group,
    seed: int = 0,
) -> Dataset:
    """From a domain folder, or the bundled domain. The command makes the same rows from the same settings."""
    refuse_below(1, rows=rows)
    refuse_below(2, candidates=candidates)
    if not 0 <= in_group <= 1:
        raise InputError(Argument("in_group", in_group), ": should be from 0 to 1")
    return generate(load_domain(Path(domain or BUNDLED)), DatasetMix(rows, candidates, in_group, seed))


def load_dataset(path: Path | str) -> Dataset:
    return read_dataset(Path(path))


def save_dataset(dataset: Dataset, path: Path | str) -> None:
    write_dataset(Path(path), dataset)


def sample_dataset(dataset: Dataset, size: int | None = None, *, split: Split | None = None, seed: int = 0) -> Dataset:
    """With the same mix of groups and difficulties. A larger sample holds a smaller one."""
    refuse_below(1, size=size)
    part = dataset.part(split) if split else dataset
    return replace(part.subset(size, seed), whole=dataset.whole or dataset)


def predict(
    model: Model,
    dataset: Dataset,
    folder: Path | str,
    *,
    judge: Model | None = None,
    bertscore: bool = False,
    options: RunOptions | None = None,
) -> list[RowPrediction]:
    """Ask the rows that `folder` lacks. Raises IncompleteError if a request fails for good, or the run stops."""
    if judge or bertscore:
        refuse_exact(model)

    identity = identity_of(model, dataset.whole or dataset)
    job = ConfusionJob(model, Path(folder), identity, dataset, Graders(judge, bertscore))
    progress = run_jobs([job], job.folder, options or RunOptions()).progress
    progress.raise_if_stopped()
    if progress.failed:
        raise IncompleteError(f"{count(progress.failed, 'row')} got no reply; predicting again asks only for those")

    return [
        {
            "id": answer.row.id,
            "query": answer.row.query,
            "correct_tool": answer.row.tool,
            "predicted_tool": answer.prediction.tool,
            "is_correct": answer.is_right,
            "outcome": answer.prediction.outcome,
            "reasoning": answer.prediction.reasoning,
        }
        for answer in ScoredConfusionRun(job.folder).answers
    ]


def evaluate(folder: Path | str, *others: Path | str) -> ConfusionResult | VariantsResult:
    """The contents of report.json for one run, or for several with their paired differences."""
    runs = [Path(run) for run in (folder, *others)]
    for run in runs:
        if Run(run).kind != "confusion":
            raise InputError(f"{run} is not the folder of a confusion run")
    return ConfusionScorer().score(runs)


def figures(report: ConfusionResult | VariantsResult) -> dict[str, Plot]:
    """Those of the report's page: accuracy, groups, matrix, and judge where several runs were judged."""
    sections = describe_confusion(report).sections
    return {plot.name: plot for section in sections for plot in section.plots}
