"""Asking a model a dataset's rows, and grading its reasoning, into a run folder."""

import re
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from toolbench.confusion.dataset import Dataset, Row
from toolbench.confusion.domain import Candidate
from toolbench.confusion.questions import Prediction, case_of, outcome_of, predict
from toolbench.core.digests import digest
from toolbench.core.errors import IncompleteError, needs_extra
from toolbench.core.files import read_json
from toolbench.core.store import Run
from toolbench.core.types import Case, Json, Reply, Trial
from toolbench.formats.call_text import first_object
from toolbench.models.base import BatchModel, Model
from toolbench.models.prompts import prompt
from toolbench.runner.cached_model import CachedModel
from toolbench.runner.forecast import Forecast
from toolbench.runner.old_job import Job
from toolbench.runner.options import RunOptions

TRAINED_ON = "trained_on.json"  # in an adapter's folder

_TYPICAL_REPLY = 80  # tokens


@dataclass(frozen=True)
class Graders:
    judge: Model | None = None
    bertscore: bool = False


def identity_of(model: Model, whole: Dataset) -> Json:
    """`whole` is the dataset before any split or limit, so that a run can be extended."""
    shown = [{name: tool.description for name, tool in whole.tools.items()}, [row.id for row in whole.rows]]
    content = digest(shown, [(row.query, row.tool, row.candidates) for row in whole.rows])[:16]
    return {"kind": "confusion", "model": model.identity, "dataset": {"rows": len(whole.rows), "content": content}}


@dataclass(frozen=True)
class Evaluation:
    model: Model
    dataset: Dataset  # the rows to ask
    identity: Json
    folder: Path
    label: str = ""

    def forecast(self, options: RunOptions, graders: Graders) -> Forecast:
        return self._assignment(options, graders).forecast(self._cases(), _TYPICAL_REPLY)

    def run(self, options: RunOptions, graders: Graders) -> None:
        """Run what the folder lacks."""
        if graders.judge:
            CachedModel.beside(graders.judge, self.folder, options).check()
        if graders.bertscore and not self._is_exact:
            _bertscore()
        with self._assignment(options, graders).open() as (run, runner):
            runner.run(runner.pending(self._cases()), run.trials.append, label=self.label or "Rows")
            plan: Json = {"label": self.label, "dataset": _stored(self.dataset), "stopped": runner.stopped}
            plan |= {"rows_trained_on": self._trained_on(), **_earlier_grades(run, plan)}
            run.save_plan(plan)
            if not runner.stopped and not self._is_exact:
                run.save_plan(plan | self._graded(run, options, graders))

    @property
    def _is_exact(self) -> bool:
        return isinstance(self.model, BatchModel) and self.model.exact

    def _assignment(self, options: RunOptions, graders: Graders) -> Job:
        """Beside a local model, the price and the cap are the judge's."""
        if isinstance(self.model, BatchModel) and graders.judge:
            options = replace(options, price=None, max_cost=None)
        left = options.left_after(self.folder / "judge", self.model)
        return Job(self.model, self.folder, self.identity, left, outcome_of)

    def _trained_on(self) -> int | None:
        """The rows whose template the model's adapter has seen, if it says which those are."""
        if not (adapter := self.model.identity.get("adapter")):
            return 0
        if not (path := Path(adapter["name"], TRAINED_ON)).is_file():
            return None
        seen = set(read_json(path)["templates"])
        return sum(row.template in seen for row in self.dataset.rows)

    def _cases(self) -> list[Case]:
        return [case_of(self.dataset, row, self._is_exact) for row in self.dataset.rows]

    def _graded(self, run: Run, options: RunOptions, graders: Graders) -> Json:
        """Scores by row. A reply without reasoning gets the lowest, unasked."""
        found, grades = predictions(self.dataset, list(run.trials)), Json()
        reasoned = [(row, said) for row, said in found if said.reasoning]
        if graders.bertscore:
            pairs = {row.id: (said.reasoning, row.reasoning) for row, said in reasoned}
            scores = dict(zip(pairs, _bertscore()(list(pairs.values())), strict=True))
            grades["bertscore"] = {row.id: scores.get(row.id, 0.0) if row.reasoning else None for row, _ in found}
        if graders.judge:
            asker = CachedModel.beside(graders.judge, self.folder, options)
            chosen = [(row, said) for row, said in reasoned if said.tool]
            try:
                marks = asker.ask_readable([(self._question(*pair), 0) for pair in chosen], _mark, "Judging")
            except IncompleteError as error:
                return grades | {"stopped": f"the judge stopped: {error}"}
            grades["judge"] = graders.judge.name
            grades["marks"] = {row.id: 1 for row, _ in found} | {
                r.id: mark for (r, _), mark in zip(chosen, marks, strict=True)
            }
        return grades

    def _question(self, row: Row, said: Prediction) -> str:
        """The judge is not told the right tool, or its score would only repeat the accuracy."""
        tools = "\n".join(f"- {name}: {self.dataset.tools[name].description}" for name in row.candidates)
        return prompt("judge_reasoning", tools=tools, request=row.query, tool=said.tool or "", reasoning=said.reasoning)


def _bertscore() -> Callable[[Sequence[tuple[str, str]]], Sequence[float]]:
    with needs_extra("local", "BERTScore"):
        from toolbench.models.local.bertscore import bertscore_f1
    return bertscore_f1


def predictions(dataset: Dataset, trials: Sequence[Trial]) -> list[tuple[Row, Prediction]]:
    """For the rows that got a reply, read afresh."""
    replies = {trial.key: trial.replies[0] for trial in trials if trial.outcome != "error"}
    return [(row, predict(case_of(dataset, row), replies[row.id])) for row in dataset.rows if row.id in replies]


def stored_dataset(plan: Json) -> Dataset:
    stored = plan["dataset"]
    rows = [Row(**{**row, "candidates": tuple(row["candidates"])}) for row in stored["rows"]]
    return Dataset(
        stored["name"], {tool["name"]: Candidate(**tool) for tool in stored["tools"]}, stored["groups"], rows
    )


def _stored(dataset: Dataset) -> Json:
    tools = [tool.model_dump(exclude={"args"}) for tool in dataset.tools.values()]
    return {"name": dataset.name, "tools": tools, "groups": dataset.groups, "rows": list(map(asdict, dataset.rows))}


def _earlier_grades(run: Run, plan: Json) -> Json:
    """They still hold if they are of just these rows."""
    earlier = run.plan() if (run.folder / "plan.json").exists() else {}
    rows = {row["id"] for row in plan["dataset"]["rows"]}
    kept = {key: earlier[key] for key in ("bertscore", "marks") if earlier.get(key, {}).keys() == rows}
    return kept | {"judge": earlier["judge"]} if "marks" in kept else kept


def _mark(reply: Reply) -> int | None:
    mark = re.fullmatch(r"\W*([1-5])(\.0|/5)?\W*", str((first_object(reply.text) or {}).get("score", reply.text)))
    return int(mark[1]) if mark else None
