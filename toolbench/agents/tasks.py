"""The tasks of a comparison: worlds, or ToolBench queries."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from toolbench.agents.plan import PlannedTask
from toolbench.agents.worlds import World
from toolbench.core.errors import InputError
from toolbench.core.files import distinct_paths, read_json, validate
from toolbench.formats.toolbench.tool_tree import ToolTree
from toolbench.inference.query_file import Task, tasks_of
from toolbench.inference.search.harness import Limits
from toolbench.runner.rounds import in_turn

# Four calls and Finish take 15 nodes, so ToolBench's 12 would rule the longer tasks out. The budget is MLS-Bench's.
WORLD_LIMITS = Limits(depth=30, queries=60)


@dataclass(frozen=True)
class TaskSet:
    tasks: Sequence[Task]
    worlds: Sequence[World] = ()

    @property
    def limits(self) -> Limits:
        return WORLD_LIMITS if self.worlds else Limits()

    def first(self, limit: int | None) -> Self:
        return replace(self, tasks=self.tasks[:limit])

    def among(self, id_file: Path) -> Self:
        ids = read_json(id_file)
        if not isinstance(ids, dict | list):
            raise InputError(f"{id_file}: should be a list of query ids, or an object with them as keys")

        wanted = set(map(str, ids))
        kept = [task for task in self.tasks if task.id in wanted]
        if not kept:
            raise InputError(f"{id_file}: names none of these tasks")
        return replace(self, tasks=kept)

    def plan(self) -> list[PlannedTask]:
        """What scoring needs to know of each task."""
        keys = {problem.id: world.key(problem) for world in self.worlds for problem in world.tasks}
        return [
            {"id": task.id, "query": task.query, "group": task.group, "key": keys.get(task.id)} for task in self.tasks
        ]


def read_task_set(paths: Sequence[Path], tree: ToolTree | None = None) -> TaskSet:
    """Files take turns, so that the first tasks are a sample of them all."""
    worlds: list[World] = []
    by_file: list[list[Task]] = []
    for path in distinct_paths(paths):
        content = read_json(path)
        if isinstance(content, dict) and "tables" in content:
            world = validate(World, content, path)
            worlds.append(world)
            by_file.append(world.as_tasks())
        else:
            by_file.append(tasks_of(content, path, tree))

        if worlds and len(worlds) < len(by_file):
            raise InputError(f"{path}: worlds and ToolBench queries cannot be mixed, since their tools differ")
        _refuse_repeats(path, "task", [task.id for tasks in by_file for task in tasks])
        _refuse_repeats(path, "world", [world.id for world in worlds])
    return TaskSet(in_turn(by_file), worlds)


def _refuse_repeats(path: Path, kind: str, ids: Sequence[str]) -> None:
    for name, uses in Counter(ids).items():
        if uses > 1:
            raise InputError(f"{path}: the {kind} id {name} is used twice")
