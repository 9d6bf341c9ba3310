"""The tasks of a comparison: worlds, or ToolBench queries."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from toolbench.agents.worlds import World
from toolbench.core.errors import InputError
from toolbench.core.files import distinct_paths, read_json, validate
from toolbench.core.types import Json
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
        if not (kept := [task for task in self.tasks if task.id in wanted]):
            raise InputError(f"{id_file}: names none of these tasks")
        return replace(self, tasks=kept)

    def plan(self) -> list[Json]:
        """What scoring needs to know of each task."""
        keys = {problem.id: world.key(problem) for world in self.worlds for problem in world.tasks}
        return [{"id": t.id, "query": t.query, "group": t.group, "key": keys.get(t.id)} for t in self.tasks]


def read_task_set(paths: Sequence[Path], tree: ToolTree | None = None) -> TaskSet:
    """Files take turns, so that the first tasks are a sample of them all."""
    worlds, by_file = list[World](), list[list[Task]]()
    for path in distinct_paths(paths):
        value = read_json(path)
        if isinstance(value, dict) and "tables" in value:
            worlds.append(validate(World, value, path))
            by_file.append(worlds[-1].as_tasks())
        else:
            by_file.append(tasks_of(value, path, tree))
        if worlds and len(worlds) < len(by_file):
            raise InputError(f"{path}: worlds and ToolBench queries cannot be mixed, since their tools differ")
        for kind, ids in (("task", [t.id for tasks in by_file for t in tasks]), ("world", [w.id for w in worlds])):
            if repeated := [name for name, uses in Counter(ids).items() if uses > 1]:
                raise InputError(f"{path}: the {kind} id {repeated[0]} is used twice")
    return TaskSet(in_turn(by_file), worlds)
