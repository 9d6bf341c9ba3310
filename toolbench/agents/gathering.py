"""Making a run of answer folders that were written elsewhere."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from toolbench.agents.answers import load_answer
from toolbench.agents.conclusion import conclude
from toolbench.agents.converted_files import converted_files, load_converted
from toolbench.agents.judging import AnswerJudge
from toolbench.agents.plan import AgentIdentity, AgentPlan, PlannedMethod, PlannedTask
from toolbench.agents.tasks import TaskSet
from toolbench.core.errors import InputError
from toolbench.core.store import open_run
from toolbench.inference.search_job import run_folder
from toolbench.runner.options import RunOptions

_GATHERED: AgentIdentity = {"kind": "agent", "gathered": True}
_OUR_METHODS = r"CoT@\d+|DFS_(woFilter_)?w\d+|Triage"


class _FoundAnswer(NamedTuple):
    task: str
    stem: str
    query: str
    path: Path


def gather(
    sources: Sequence[Path], tasks: TaskSet | None, folder: Path, options: RunOptions, judge: AnswerJudge | None
) -> None:
    """Without `tasks`, they are those that any source answers."""
    queries = {task.id: task.query.strip() for task in tasks.tasks} if tasks else {}
    methods: list[PlannedMethod] = []
    for source in sources:
        converted = converted_files(source)
        found = _converted_answers(converted, tasks) if converted else _whole_answers(source, tasks)
        if not found:
            which = " for these tasks" if tasks else ""
            raise InputError(f"{source}: holds no <query id>_<method>.json{which}, and no converted answers")

        for stem, home in sorted({(answer.stem, answer.path.parent) for answer in found}):
            name = stem if len(sources) == 1 else f"{source}: {stem}"
            methods.append({"name": name, "stem": stem, "folder": str(home.resolve())})
            if converted:
                methods[-1]["converted"] = True

        for task, _, query, path in found:
            if queries.setdefault(task, query.strip()) != query.strip():
                raise InputError(f"{path}: answers another query than the other files have as query {task}")

    plan: AgentPlan = {
        "judge": judge.model.name if judge else None,
        "tasks": tasks.plan() if tasks else _tasks_of(queries),
        "methods": methods,
        "notes": [],
        "stopped": None,
    }
    with open_run(folder, _GATHERED) as run:
        conclude(run, plan, judge, options)


def _tasks_of(queries: dict[str, str]) -> list[PlannedTask]:
    return [{"id": task, "query": query, "group": query, "key": None} for task, query in queries.items()]


def _whole_answers(source: Path, tasks: TaskSet | None) -> list[_FoundAnswer]:
    ids = [task.id for task in tasks.tasks] if tasks else []
    found = []
    for path in sorted(source.glob("[!.]*_*.json")):
        task = _known_task(path, ids) if ids else _guessed_task(path)
        if task:
            stem = path.stem.removeprefix(f"{task}_")
            found.append(_FoundAnswer(task, stem, load_answer(path).query, path))
    return found


def _converted_answers(files: Sequence[Path], tasks: TaskSet | None) -> list[_FoundAnswer]:
    ids = {task.id for task in tasks.tasks} if tasks else set()
    found = []
    for path in files:
        for task, answer in load_converted(path).items():
            if task in ids or not tasks:
                found.append(_FoundAnswer(task, path.stem, answer.query, path))
    return found


def _known_task(answer: Path, ids: Sequence[str]) -> str | None:
    matches = [task for task in ids if answer.stem.startswith(f"{task}_")]
    return max(matches, key=len, default=None)


def _guessed_task(answer: Path) -> str:
    """An id ends before a method that was run there or is ours, or else at the first underscore, as in ToolEval."""
    stems = [run.name for run in run_folder(answer.parent, "").glob("*")]
    stems.sort(key=len, reverse=True)
    methods = "|".join([*map(re.escape, stems), _OUR_METHODS])

    if known := re.search(f"_({methods})$", answer.stem):
        return answer.stem[: known.start()]
    return answer.stem.split("_")[0]
