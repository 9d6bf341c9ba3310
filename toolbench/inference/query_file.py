"""Reading a ToolBench query file as tasks."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from pydantic import Field

from toolbench.core.digests import digest
from toolbench.core.errors import InputError
from toolbench.core.files import FileShape, read_json, validate
from toolbench.core.types import Case, Message, Tool
from toolbench.formats.toolbench.api import ListedApi, Target, category_folder, slug
from toolbench.formats.toolbench.tool_tree import ToolTree
from toolbench.inference.search.finish import FINISH
from toolbench.models.prompts import prompt

_BLURB = 512  # characters, as in ToolBench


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
        return digest(sorted(self.listed or (tool.id for tool in self.tools)))[:12]

    def case(self, system_prompt: str) -> Case:
        lines = (
            f"{number}. {name}: {blurb}".rstrip(": ") for number, (name, blurb) in enumerate(self.blurbs.items(), 1)
        )
        owners = [prompt("task_tools", tools="\n".join(lines))] if self.names_tools else []
        system = Message("system", "\n\n".join([system_prompt, prompt("task"), *owners]))
        messages = (system, Message("user", self.query))
        return Case(
            self.id,
            messages,
            (*self.tools, FINISH),
            self.group,
            digest(self.group, self.query)[:12],
            listed=self.listed,
        )


class _Entry(FileShape):
    query_id: str = Field(pattern=r"^\w[\w.-]{0,99}$")  # it becomes part of a file's name
    query: str = Field(min_length=1)
    api_list: list[ListedApi] = Field(min_length=1)


def read_tasks(path: Path, tree: ToolTree | None = None) -> list[Task]:
    """Definitions come from the tree where it has them, as in ToolBench, and otherwise from the file itself."""
    return tasks_of(read_json(path), path, tree)


def tasks_of(value: object, path: Path, tree: ToolTree | None) -> list[Task]:
    entries = validate(list[_Entry], [value] if isinstance(value, dict) else value, path)
    if not entries:
        raise InputError(f"{path}: holds no queries")
    repeated, uses = Counter(entry.query_id for entry in entries).most_common(1)[0]
    if uses > 1:
        raise InputError(
            f"{path}: query_id {repeated} is used {uses} times, and the answers would overwrite each other"
        )
    return [_task(entry, tree, path) for entry in entries]


def _task(entry: _Entry, tree: ToolTree | None, path: Path) -> Task:
    tools, blurbs, targets, absent = list[Tool](), dict[str, str](), dict[str, Target](), list[str]()
    for listed in entry.api_list:
        tool_id = f"{listed.category_name}/{listed.tool_name}/{listed.name}"
        found = tree.find(listed.category_name, listed.tool_name) if tree else None
        name, file = found or (slug(listed.tool_name), None)
        api = file.api(listed.name) if file else None
        if api is None:
            if not listed.model_fields_set & {"description", "required_parameters", "optional_parameters"}:
                raise InputError(f"{path}: query {entry.query_id} only names {tool_id}, and no tool tree defines it")
            absent += [tool_id] if tree else []
        while tool_id in targets:  # listed twice, so offered twice
            tool_id += "+"
        tools.append((api or listed).function(tool_id, name))
        template = {"template_response": (api and api.template_response) or listed.template_response}
        targets[tool_id] = Target(
            category_folder(listed.category_name), name, (api or listed).model_copy(update=template)
        )
        blurbs.setdefault(name, " ".join(((file and file.tool_description) or "")[:_BLURB].split()))
    return Task(entry.query_id, entry.query, tuple(tools), blurbs, targets, tuple(absent))
