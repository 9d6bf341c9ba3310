"""A confusion run's plan.json: the rows that its latest command asked, and the grades of their reasoning."""

from dataclasses import asdict, dataclass

from typing_extensions import TypedDict

from toolbench.confusion.dataset import Dataset, DatasetRow
from toolbench.confusion.domain import Candidate
from toolbench.core.files import validate
from toolbench.core.store import Run


class ReasoningGrades(TypedDict, total=False):
    bertscore: dict[str, float | None]  # by row id; None for a row with no reference reasoning
    judge: str  # the model that gave the marks
    marks: dict[str, int | None]  # by row id; None where the judge's reply could not be read


class _StoredDataset(TypedDict):
    name: str
    tools: list[Candidate]
    groups: dict[str, str]
    rows: list[DatasetRow]


class _StoredConfusionPlan(TypedDict):
    label: str
    dataset: _StoredDataset
    stopped: str | None
    rows_trained_on: int | None


@dataclass(frozen=True, kw_only=True)
class ConfusionPlan:
    label: str  # empty if the run goes by its model's name
    dataset: Dataset
    stopped: str | None  # why the command ended early
    rows_trained_on: int | None  # those whose template the model's adapter has seen; None if it does not say
    grades: ReasoningGrades


def save_plan(run: Run, plan: ConfusionPlan) -> None:
    dataset = {
        "name": plan.dataset.name,
        "tools": [tool.model_dump(exclude={"args"}) for tool in plan.dataset.tools.values()],
        "groups": plan.dataset.groups,
        "rows": [asdict(row) for row in plan.dataset.rows],
    }
    run.save_plan(
        {
            "label": plan.label,
            "dataset": dataset,
            "stopped": plan.stopped,
            "rows_trained_on": plan.rows_trained_on,
            **plan.grades,
        }
    )


def read_plan(run: Run) -> ConfusionPlan:
    path = run.folder / "plan.json"
    content = run.plan()
    stored = validate(_StoredConfusionPlan, content, path)

    dataset = stored["dataset"]
    tools = {tool.name: tool for tool in dataset["tools"]}
    return ConfusionPlan(
        label=stored["label"],
        dataset=Dataset(dataset["name"], tools, dataset["groups"], dataset["rows"]),
        stopped=stored["stopped"],
        rows_trained_on=stored["rows_trained_on"],
        grades=validate(ReasoningGrades, content, path),
    )


def earlier_grades(run: Run, dataset: Dataset) -> ReasoningGrades:
    """The grades from an earlier command that still hold, because they are of just these rows."""
    if not (run.folder / "plan.json").exists():
        return {}

    earlier = run.plan_as(ReasoningGrades)
    row_ids = {row.id for row in dataset.rows}
    kept: ReasoningGrades = {}
    if earlier.get("bertscore", {}).keys() == row_ids:
        kept["bertscore"] = earlier["bertscore"]
    if earlier.get("marks", {}).keys() == row_ids:
        kept["marks"] = earlier["marks"]
        kept["judge"] = earlier["judge"]
    return kept
