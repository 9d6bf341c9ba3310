"""Running several strategies on the same tasks, into one run folder."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from toolbench.agents.answers import Answer, load_answer
from toolbench.agents.judging import judge_answers
from toolbench.agents.tasks import TaskSet
from toolbench.agents.tooleval import converted
from toolbench.core.errors import IncompleteError, InputError
from toolbench.core.files import write_json
from toolbench.core.store import Run, open_run
from toolbench.core.types import Json
from toolbench.inference.search.methods import Method
from toolbench.inference.search_job import SearchJob, Setting, run_folder
from toolbench.models.base import Model
from toolbench.runner.cached_model import CachedModel
from toolbench.runner.forecast import Forecast, added_up
from toolbench.runner.old_job import Job
from toolbench.runner.options import RunOptions

_OUR_METHODS = r"CoT@\d+|DFS_(woFilter_)?w\d+|Triage"


@dataclass(frozen=True)
class Judge:
    model: Model
    repeats: int = 1


def identity_of(model: Model, setting: Setting) -> Json:
    return {"kind": "agent", "model": model.identity, **setting.to_json()}


@dataclass(frozen=True)
class Contest:
    model: Model
    tasks: TaskSet
    methods: Sequence[Method]
    setting: Setting
    folder: Path

    def forecast(self, options: RunOptions) -> Forecast:
        return added_up([job.forecast(options) for job in self._jobs()])

    def run(self, options: RunOptions, judge: Judge | None = None) -> None:
        """Run what the folder lacks."""
        assignment = Job(self.model, self.folder, identity_of(self.model, self.setting), options)
        stopped, jobs = None, self._jobs()
        if judge:
            CachedModel.beside(judge.model, self.folder, options).check()
        with assignment.open() as (run, _):
            for job in jobs:
                if stopped := job.run(options.left_after(self.folder, self.model, job.run_folder)).stopped:
                    break
            methods = [{"name": method.name, "stem": method.stem, "folder": "answers"} for method in self.methods]
            notes = [self.setting.environment.note, *jobs[0].notes()]
            plan = {"tasks": self.tasks.plan(), "methods": methods, "notes": notes, "stopped": stopped}
            _conclude(run, plan, judge, options)

    def _jobs(self) -> list[SearchJob]:
        answers = self.folder / "answers"
        return [SearchJob(self.model, self.tasks.tasks, answers, method, self.setting) for method in self.methods]


def gather(
    sources: Sequence[Path], tasks: TaskSet | None, folder: Path, options: RunOptions, judge: Judge | None
) -> None:
    """Make a run of answer folders that were written elsewhere. Without `tasks`, they are those that any answers."""
    methods, queries = list[Json](), {task.id: task.query.strip() for task in tasks.tasks} if tasks else {}
    for source in sources:
        found = _answer_files(source, tasks)
        for stem in sorted({stem for _, stem in found}):
            name = stem if len(sources) == 1 else f"{source}: {stem}"
            methods.append({"name": name, "stem": stem, "folder": str(source.resolve())})
        for (task, _), path in found.items():
            if queries.setdefault(task, query := load_answer(path).query.strip()) != query:
                raise InputError(f"{path}: answers another query than the other files have as query {task}")
    plan = (
        tasks.plan()
        if tasks
        else [{"id": id_, "query": query, "group": query, "key": None} for id_, query in queries.items()]
    )
    with open_run(folder, {"kind": "agent", "gathered": True}) as run:
        _conclude(run, {"tasks": plan, "methods": methods, "notes": [], "stopped": None}, judge, options)


def answers_of(folder: Path, plan: Json, method: Json) -> dict[str, Answer]:
    paths = {task["id"]: folder / method["folder"] / f"{task['id']}_{method['stem']}.json" for task in plan["tasks"]}
    return {task: load_answer(path) for task, path in paths.items() if path.exists()}


def _answer_files(source: Path, tasks: TaskSet | None) -> dict[tuple[str, str], Path]:
    """By task and method."""
    ids, found = sorted((task.id for task in tasks.tasks), key=len, reverse=True) if tasks else None, {}
    for path in sorted(source.glob("[!.]*_*.json")):
        task = next((id_ for id_ in ids if path.stem.startswith(f"{id_}_")), None) if ids else _task_of(path)
        if task:
            found[task, path.stem.removeprefix(f"{task}_")] = path
    if not found:
        raise InputError(f"{source}: holds no <query id>_<method>.json{' for these tasks' if tasks else ''}")
    return found


def _task_of(answer: Path) -> str:
    """An id ends before a method that was run there or is ours, or else at the first underscore, as in ToolEval."""
    stems = sorted((run.name for run in run_folder(answer.parent, "").glob("*")), key=len, reverse=True)
    known = re.search(rf"_({'|'.join([*map(re.escape, stems), _OUR_METHODS])})$", answer.stem)
    return answer.stem[: known.start()] if known else answer.stem.split("_")[0]


def _conclude(run: Run, plan: Json, judge: Judge | None, options: RunOptions) -> None:
    """Export the answers, have them judged, and save the plan."""
    folder = run.folder
    for number, method in enumerate(plan["methods"], 1):
        answers = answers_of(folder, plan, method)
        rivals = sum(other["stem"] == method["stem"] for other in plan["methods"]) > 1
        export = folder / "tooleval" / f"{method['stem']}{f'-{number}' * rivals}.json"
        write_json(export, {task: converted(answer, method["stem"]) for task, answer in answers.items()}, indent=None)
        if judge and not plan["stopped"]:
            try:
                method["verdicts"] = judge_answers(
                    answers, CachedModel.beside(judge.model, folder, options), judge.repeats
                )
            except IncompleteError as error:
                plan["stopped"] = f"the judge stopped: {error}"
    run.save_plan({"judge": judge and judge.model.name, **plan})
