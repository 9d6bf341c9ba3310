"""Reading a ToolBench query file as tasks."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from pydantic import Field

from toolbench.core.digests import digest
from toolbench.core.errors import InputError
from toolbench.core.files import FileShape, read_json, validate
from toolbench.core.types import Case, Message, Tool
from toolbench.formats.toolbench.api import Api, ListedApi, Target, category_folder, slug
from toolbench.formats.toolbench.tool_tree import ToolFile, ToolTree
from toolbench.inference.search.finish import FINISH
from toolbench.models.prompts import prompt

_BLURB = 512  # characters, as in ToolBench
_DEFINING_FIELDS = {"description", "required_parameters", "optional_parameters"}


@dataclass(frozen=True)
class Task:
    id: str
    query: str
    tools: tuple[Tool, ...]
    blurbs: dict[str, str]  # by the slug of each function's tool, in list order
    targets: dict[str, Target]  # by tool id
    not_in_tree: tuple[str, ...] = ()
    listed: tuple[str, ...] = ()  # the ids of the whole list, if a mitigation has narrowed it
    names_tools: bool = True  # whether the prompt lists the tools that the functions belong to

    @property
    def group(self) -> str:
        ids = self.listed or [tool.id for tool in self.tools]
        return digest(sorted(ids))[:12]

    def case(self, system_prompt: str) -> Case:
        parts = [system_prompt, prompt("task")]
        if self.names_tools:
            parts.append(prompt("task_tools", tools=self._tool_lines()))

        return Case(
            key=self.id,
            messages=(Message("system", "\n\n".join(parts)), Message("user", self.query)),
            tools=(*self.tools, FINISH),
            group=self.group,
            query_id=digest(self.group, self.query)[:12],
            listed=self.listed,
        )

    def _tool_lines(self) -> str:
        lines = []
        for number, (name, blurb) in enumerate(self.blurbs.items(), 1):
            lines.append(f"{number}. {name}: {blurb}".rstrip(": "))
        return "\n".join(lines)


class _QueryEntry(FileShape):
    query_id: str = Field(pattern=r"^\w[\w.-]{0,99}$")  # it becomes part of a file's name
    query: str = Field(min_length=1)
    api_list: list[ListedApi] = Field(min_length=1)


def read_tasks(path: Path, tree: ToolTree | None = None) -> list[Task]:
    """Definitions come from the tree where it has them, as in ToolBench, and otherwise from the file itself."""
    return tasks_of(read_json(path), path, tree)


def tasks_of(value: object, path: Path, tree: ToolTree | None) -> list[Task]:
    as_list = [value] if isinstance(value, dict) else value
    entries = validate(list[_QueryEntry], as_list, path)
    if not entries:
        raise InputError(f"{path}: holds no queries")

    [(repeated, uses)] = Counter(entry.query_id for entry in entries).most_common(1)
    if uses > 1:
        raise InputError(
            f"{path}: query_id {repeated} is used {uses} times, and the answers would overwrite each other"
        )
    return [_task(entry, tree, path) for entry in entries]


def _task(entry: _QueryEntry, tree: ToolTree | None, path: Path) -> Task:
    tools = []
    blurbs: dict[str, str] = {}
    targets: dict[str, Target] = {}
    not_in_tree = []
    for listed in entry.api_list:
        tool_id = f"{listed.category_name}/{listed.tool_name}/{listed.name}"
        found = tree.find(listed.category_name, listed.tool_name) if tree else None
        tool_slug, file = found or (slug(listed.tool_name), None)

        in_tree = file.api(listed.name) if file else None
        if not in_tree and not listed.model_fields_set & _DEFINING_FIELDS:
            raise InputError(f"{path}: query {entry.query_id} only names {tool_id}, and no tool tree defines it")
        if tree and not in_tree:
            not_in_tree.append(tool_id)

        while tool_id in targets:  # listed twice, so offered twice
            tool_id += "+"
        api = _definition(listed, in_tree)
        tools.append(api.function(tool_id, tool_slug))
        targets[tool_id] = Target(category_folder(listed.category_name), tool_slug, api)
        blurbs.setdefault(tool_slug, _blurb(file))
    return Task(entry.query_id, entry.query, tuple(tools), blurbs, targets, tuple(not_in_tree))


def _definition(listed: ListedApi, in_tree: Api | None) -> Api:
    """The tree's, with the query file's template if the tree has none."""
    if not in_tree:
        return listed
    template = in_tree.template_response or listed.template_response
    return in_tree.model_copy(update={"template_response": template})


def _blurb(file: ToolFile | None) -> str:
    if not file or not file.tool_description:
        return ""
    return " ".join(file.tool_description[:_BLURB].split())
