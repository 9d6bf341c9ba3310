"""Reading a task file, and the tools that go with it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from toolbench.core.errors import Argument, InputError
from toolbench.core.files import read_data, validate
from toolbench.core.types import Tool
from toolbench.cost.tasks import CallTask, CallTaskSet, TaskMessage
from toolbench.formats.tools.tool_files import Catalogue

BUNDLED = Path(__file__).parents[1] / "bundled" / "cost"


class _CallTaskFile(BaseModel):
    format: Literal[1] = 1
    system: str | None = None  # for each task that has no system message
    tools: Any = None  # in any format of tool file
    tasks: list[CallTask] = Field(min_length=1)


def load_tasks(path: Path | None = None, tools: Path | None = None) -> CallTaskSet:
    """The bundled tasks if there is no `path`. The tools are the file's own, those in `tools`, or the bundled ones."""
    name = path.name if path else "the bundled tasks"
    path = path or BUNDLED / "tasks.json"
    file = _read_task_file(path)

    if file.tools and tools:
        raise InputError(f"{path}: has tools of its own, so ", Argument("tools"), " cannot be used")
    if file.tools:
        offered, notes = _parse_tools(file.tools, path)
    else:
        tools = tools or BUNDLED / "tools.json"
        offered, notes = _parse_tools(read_data(tools), tools)

    _refuse_faulty_tasks(file.tasks, offered, path)
    expected = {tool for task in file.tasks for tool in task.expected_tools}
    distractors = [tool.name for tool in offered if tool.name not in expected]
    steps = Counter(task.scenario_id for task in file.tasks)
    return CallTaskSet(name, file.tasks, offered, distractors, dict(steps), tuple(notes))


def _read_task_file(path: Path) -> _CallTaskFile:
    """A bare list of tasks, or a single task, will do too."""
    value = read_data(path)
    if isinstance(value, list):
        value = {"tasks": value}
    elif isinstance(value, dict) and "task_id" in value:
        value = {"tasks": [value]}

    file = validate(_CallTaskFile, value, path)
    for task in file.tasks:
        if file.system and task.messages[0].role != "system":
            task.messages.insert(0, TaskMessage(role="system", content=file.system))
    return file


def _parse_tools(value: object, origin: Path) -> tuple[tuple[Tool, ...], list[str]]:
    """The tools, and notes on what was left out of them."""
    catalogue = Catalogue()
    catalogue.add(value, origin, origin.stem)
    tools = tuple(replace(endpoint.tool, id=endpoint.tool.name) for endpoint in catalogue.endpoints)

    names = {tool.name for tool in tools}
    if len(names) < len(tools):
        raise InputError(f"{origin}: two tools have one name, so a task could not say which it expects")
    return tools, catalogue.notes


def _refuse_faulty_tasks(tasks: Sequence[CallTask], tools: Sequence[Tool], path: Path) -> None:
    names = {tool.name for tool in tools}
    seen_ids = set[str]()
    for task in tasks:
        if task.task_id in seen_ids:
            raise InputError(f"{path}: the task id {task.task_id} is used twice")
        seen_ids.add(task.task_id)

        for tool in task.expected_tools:
            if tool not in names:
                fault = f"task {task.task_id} expects {tool}, which is not among the tools"
                raise InputError(f"{path}: {fault}; see ", Argument("tools"))
