"""A domain folder: config/tools.json and templates/query_templates.json."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from toolbench.core.errors import InputError
from toolbench.core.files import read_json, validate

BUNDLED = Path(__file__).parents[1] / "bundled" / "confusion" / "bi"
LEVELS = {1: "easy", 2: "medium", 3: "hard"}
SLOT = re.compile(r"\{\s*(\w+)\s*\}")

Value = int | float | str


class Argument(BaseModel):
    model_config = ConfigDict(extra="allow")

    type: str = "string"
    required: bool = False
    enum: list[Any] | None = None
    slot: str | None = None


class Candidate(BaseModel):
    """A tool as a dataset's row holds it. A model sees only the name and the description."""

    name: str = Field(min_length=1)
    display_name: str = ""
    description: str = Field(min_length=1)
    disambiguation_hint: str = ""
    args: dict[str, Argument] = {}


class _Tool(Candidate):
    confusion_group: str


class _Group(BaseModel):
    id: str


class _Tools(BaseModel):
    format: Literal[1] = 1
    confusion_groups: list[_Group]
    tools: list[_Tool] = Field(min_length=2)


class _Templates(BaseModel):
    format: Literal[1] = 1
    vocabulary: dict[str, list[Value]] = {}
    tool_templates: dict[str, dict[Literal["1", "2", "3"], list[str]]]
    reference_reasoning_templates: dict[str, list[str]] = {}


@dataclass(frozen=True)
class Domain:
    name: str
    tools: dict[str, Candidate]  # sorted by name
    groups: dict[str, str]  # by tool
    templates: dict[str, dict[int, list[str]]]  # by tool and level; a level with none is absent
    reasonings: dict[str, list[str]]
    vocabulary: dict[str, list[Value]]

    def values(self, slot: str) -> list[Value] | None:
        """A slot has the list of its own name, or else of its plural, as in ToolArena's domain."""
        names = (slot, f"{slot}s", f"{slot}es", re.sub("y$", "ies", slot), f"{slot}_values")
        return next((self.vocabulary[name] for name in names if name in self.vocabulary), None)


def load_domain(folder: Path = BUNDLED) -> Domain:
    tool_file, template_file = folder / "config" / "tools.json", folder / "templates" / "query_templates.json"
    listed = validate(_Tools, read_json(tool_file), tool_file)
    written = validate(_Templates, read_json(template_file), template_file)
    tools = sorted(listed.tools, key=lambda tool: tool.name)
    domain = Domain(
        folder.resolve().name,
        {tool.name: Candidate(**tool.model_dump(exclude_unset=True)) for tool in tools},
        {tool.name: tool.confusion_group for tool in tools},
        {
            tool: {int(level): list(dict.fromkeys(texts)) for level, texts in sorted(levels.items()) if texts}
            for tool, levels in written.tool_templates.items()
        },
        written.reference_reasoning_templates,
        written.vocabulary,
    )
    for file, faults in ((tool_file, _tool_faults(listed, domain)), (template_file, _template_faults(domain))):
        if fault := next(faults, None):
            raise InputError(f"{file}: {fault}")
    return domain


def _tool_faults(listed: _Tools, domain: Domain) -> Iterator[str]:
    declared = {group.id for group in listed.confusion_groups}
    for name, uses in Counter(tool.name for tool in listed.tools).items():
        if uses > 1:
            yield f"the tool {name} is defined twice"
    for tool in listed.tools:
        if tool.confusion_group not in declared:
            yield f"the group {tool.confusion_group} of {tool.name} is not in confusion_groups"
        for argument in tool.args.values():
            if argument.slot and domain.values(argument.slot) is None:
                yield f"the slot {{{argument.slot}}} in an argument of {tool.name} is not in the vocabulary"


def _template_faults(domain: Domain) -> Iterator[str]:
    for name in sorted({*domain.templates, *domain.reasonings} - domain.tools.keys()):
        yield f"has templates for {name}, which is not a tool"
    for key, values in domain.vocabulary.items():
        if not values or any(not str(value).strip() for value in values):
            yield f"the vocabulary list {key} is empty or has a blank value"
    owners: dict[str, tuple[str, int]] = {}
    for name, tool in domain.tools.items():
        if not domain.templates.get(name):
            yield f"has no template for {name}"
        cells = [(text, (name, level)) for level, texts in domain.templates.get(name, {}).items() for text in texts]
        for text, cell in cells:
            if not text.strip() or owners.setdefault(text, cell) != cell:
                yield f"a template of {name} is blank, or stands in two places: {text}"
        slots = [slot for text, _ in cells for slot in SLOT.findall(text)]
        # Reasoning may also speak of the tool's own arguments.
        slots += [
            slot for text in domain.reasonings.get(name, ()) for slot in SLOT.findall(text) if slot not in tool.args
        ]
        for slot in slots:
            if domain.values(slot) is None:
                yield f"the slot {{{slot}}} in a template of {name} is not in the vocabulary"
