"""The selections of a folder of ToolBench answer files."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from toolbench.bias.selections import Roster, Selections
from toolbench.bias.sources.runs import model_settings
from toolbench.catalogue.groups import Group
from toolbench.core.errors import InputError
from toolbench.core.names import distinct
from toolbench.core.progress import progress_bar
from toolbench.core.text import count
from toolbench.core.types import Trial
from toolbench.inference.first_action import FirstAction, read_first_action
from toolbench.inference.query_file import Task, read_tasks

_NAME = re.compile(r"(.+?)_((?:ChatGPT_)?(?:CoT|DFS).*)\.json")
_UNREAD = FirstAction("", (), "error", cause="unreadable answer file")


def answer_files(folder: Path) -> dict[str, dict[str, Path]]:
    """By method, then by query id."""
    found = defaultdict[str, dict[str, Path]](dict)
    for path in sorted(folder.iterdir(), key=lambda path: (len(path.name), path.name)):
        if (match := _NAME.fullmatch(path.name)) and path.name[0] != ".":
            found[match[2]][match[1]] = path
    return dict(found)


def read_answers(folder: Path, query_file: Path | None = None, groups: Sequence[Group] = ()) -> list[Selections]:
    """One for each method. Each answer says what it was offered, so the two other inputs only add to that.

    The query file shows which answers are missing. The groups give clusters their ids, and tools their order.
    """
    tasks, methods = {task.id: task for task in read_tasks(query_file)} if query_file else {}, answer_files(folder)
    found = []
    for method, paths in methods.items():
        if query_file and (strays := [path for key, path in paths.items() if key not in tasks]):
            raise InputError(f"{strays[0]} answers a query that {query_file} does not have")
        answers, problems = _read_all(paths, tasks, groups)
        if not query_file:
            problems.append("No query file was given, so queries without an answer file cannot be counted.")
        source = f"{folder} ({method})" if len(methods) > 1 else str(folder)
        rosters, trials = _trials(answers, groups)
        models = {repr(answer.model): answer.model for answer in answers.values() if answer.model}
        if len(models) > 1:
            raise InputError(f"{source}: the answers come from {len(models)} different models or settings")
        settings = model_settings(*models.values()) if models else {"model": folder.resolve().name}
        found.append(
            Selections(source, "ToolBench answers", {**settings, "method": method}, rosters, [trials], problems)
        )
    return found


def _read_all(
    paths: dict[str, Path], tasks: dict[str, Task], groups: Sequence[Group]
) -> tuple[dict[str, FirstAction], list[str]]:
    """An answer for each task, or without tasks for each file, with tools under their ids where those are known."""
    answers, unreadable = {}, []
    known = {member.tool.name: member.id for group in groups for member in group.members}
    with progress_bar(len(tasks or paths), "Answers", "file", delay=2) as bar:
        for key in tasks or paths:
            try:
                answer = read_first_action(paths[key]) if key in paths else replace(_UNREAD, cause="no answer file")
            except InputError as error:
                answer = _UNREAD
                unreadable.append(str(error))
            answers[key] = _of_task(answer, tasks[key], paths.get(key)) if tasks else answer.under_ids(known)
            bar.update()
    return answers, [f"{count(len(unreadable), 'file')} could not be read, such as {p}" for p in unreadable[:1]]


def _of_task(answer: FirstAction, task: Task, path: Path | None) -> FirstAction:
    ids = tuple(tool.id for tool in task.tools)
    if not answer.order:
        return replace(answer, query=task.query, order=ids)
    answer = answer.under_ids({tool.name: tool.id for tool in task.tools})
    if sorted(answer.order) != sorted(ids) or answer.query.strip() not in ("", task.query.strip()):
        raise InputError(f"{path} answers another query or tool list than the query file has under that id")
    return replace(answer, query=task.query)


def _trials(answers: dict[str, FirstAction], groups: Sequence[Group]) -> tuple[list[Roster], list[Trial]]:
    """Answers that were offered the same tools are one cluster."""
    lists: dict[frozenset[str], tuple[str, ...]] = {}
    for answer in answers.values():
        if len(set(answer.order)) == len(answer.order) > 1:
            lists.setdefault(frozenset(answer.order), answer.order)
    homes = [_home(order, groups) or (str(number), order) for number, order in enumerate(lists.values(), 1)]
    ids = dict(zip(lists, distinct(name for name, _ in homes), strict=True))
    tools, queries, trials = {frozenset(own): own for _, own in homes}, {key: dict[str, int]() for key in lists}, []
    for key, answer in answers.items():
        trial = Trial(key, "", "", 0, answer.order, answer.outcome, answer.picked, error=answer.cause)
        if (cluster := frozenset(answer.order)) in lists and len(cluster) == len(answer.order):
            number = queries[cluster].setdefault(answer.query or f"query {key}", len(queries[cluster]))
            rotation = tools[cluster].index(answer.order[0])
            trial = replace(trial, group=ids[cluster], query_id=f"{ids[cluster]}/{number}", rotation=rotation)
        elif answer.order:
            trial = replace(trial, error="not a choice among distinct functions")
        trials.append(trial)
    return [Roster(ids[key], tools[key], tuple(queries[key])) for key in lists], trials


def _home(order: Sequence[str], groups: Sequence[Group]) -> tuple[str, tuple[str, ...]] | None:
    """The id of the group that holds all these tools, and the tools in its order."""
    for group in groups:
        if len(own := tuple(member.id for member in group.members if member.id in order)) == len(order):
            return group.task, own
    if groups:
        raise InputError(f"no cluster of the cluster file holds the tools of an answer: {', '.join(order)}")
    return None
