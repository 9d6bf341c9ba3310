"""A domain folder: config/tools.json and templates/query_templates.json."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from toolbench.core.errors import InputError
from toolbench.core.files import read_json, validate

BUNDLED = Path(__file__).parents[1] / "bundled" / "confusion" / "bi"
FULL_GROUPS = Path("bundled:bi32")  # stands for the bundled domain with four tools in every group
LEVELS = {1: "easy", 2: "medium", 3: "hard"}
SLOT = re.compile(r"\{\s*(\w+)\s*\}")
_TOOLS = "config/tools.json"
_TEMPLATES = "templates/query_templates.json"

SlotValue = int | float | str
WrittenLevel = Literal["1", "2", "3"]


class CandidateArgument(BaseModel):
    model_config = ConfigDict(extra="allow")

    type: str = "string"
    required: bool = False
    enum: list[Any] | None = None
    slot: str | None = None  # the slot of the templates that gives its value


class Candidate(BaseModel):
    """A tool as a dataset's row holds it. A model sees only the name and the description."""

    name: str = Field(min_length=1)
    display_name: str = ""
    description: str = Field(min_length=1)
    disambiguation_hint: str = ""
    args: dict[str, CandidateArgument] = {}


class _GroupedCandidate(Candidate):
    confusion_group: str


class _ConfusionGroup(BaseModel):
    id: str


class _DomainToolsFile(BaseModel):
    format: Literal[1] = 1
    confusion_groups: list[_ConfusionGroup]
    tools: list[_GroupedCandidate] = Field(min_length=2)


class _DomainTemplatesFile(BaseModel):
    format: Literal[1] = 1
    vocabulary: dict[str, list[SlotValue]] = {}
    tool_templates: dict[str, dict[WrittenLevel, list[str]]]
    reference_reasoning_templates: dict[str, list[str]] = {}


@dataclass(frozen=True, kw_only=True)
class Domain:
    name: str
    tools: dict[str, Candidate]  # sorted by name
    groups: dict[str, str]  # by tool
    templates: dict[str, dict[int, list[str]]]  # of queries, by tool and level; a level with none is absent
    reasonings: dict[str, list[str]]  # templates of the reference reasoning, by tool
    vocabulary: dict[str, list[SlotValue]]

    def values(self, slot: str) -> list[SlotValue] | None:
        """A slot has the list of its own name, or else of its plural, as in ToolArena's domain."""
        for name in (slot, f"{slot}s", f"{slot}es", re.sub("y$", "ies", slot), f"{slot}_values"):
            if name in self.vocabulary:
                return self.vocabulary[name]
        return None


def load_domain(folder: Path = BUNDLED) -> Domain:
    if folder == FULL_GROUPS:
        tools_file, templates_file = _with_additions()
        name = "bi32"
    else:
        tools_file, templates_file = _read_files(folder)
        name = folder.resolve().name

    tools = sorted(tools_file.tools, key=lambda tool: tool.name)
    domain = Domain(
        name=name,
        tools={tool.name: Candidate(**tool.model_dump(exclude_unset=True)) for tool in tools},
        groups={tool.name: tool.confusion_group for tool in tools},
        templates={tool: _by_level(written) for tool, written in templates_file.tool_templates.items()},
        reasonings=templates_file.reference_reasoning_templates,
        vocabulary=templates_file.vocabulary,
    )

    _refuse_first(folder / _TOOLS, _tool_faults(tools_file, domain))
    _refuse_first(folder / _TEMPLATES, _template_faults(domain))
    return domain


def _read_files(folder: Path) -> tuple[_DomainToolsFile, _DomainTemplatesFile]:
    tools_file = validate(_DomainToolsFile, read_json(folder / _TOOLS), folder / _TOOLS)
    templates_file = validate(_DomainTemplatesFile, read_json(folder / _TEMPLATES), folder / _TEMPLATES)
    return tools_file, templates_file


def _with_additions() -> tuple[_DomainToolsFile, _DomainTemplatesFile]:
    """They stand apart, so that a seed's rows from the bundled domain stay as they are."""
    tools_file, templates_file = _read_files(BUNDLED)
    more_tools, more_templates = _read_files(BUNDLED.with_name("bi_additions"))
    tools_file.tools += more_tools.tools
    templates_file.tool_templates |= more_templates.tool_templates
    templates_file.reference_reasoning_templates |= more_templates.reference_reasoning_templates
    return tools_file, templates_file


def _by_level(written: Mapping[WrittenLevel, list[str]]) -> dict[int, list[str]]:
    """The levels that have templates, in order, each without repeats."""
    levels = {}
    for level, templates in sorted(written.items()):
        if templates:
            levels[int(level)] = list(dict.fromkeys(templates))
    return levels


def _refuse_first(path: Path, faults: Iterator[str]) -> None:
    if fault := next(faults, None):
        raise InputError(f"{path}: {fault}")


def _tool_faults(file: _DomainToolsFile, domain: Domain) -> Iterator[str]:
    definitions = Counter(tool.name for tool in file.tools)
    for name, times in definitions.items():
        if times > 1:
            yield f"the tool {name} is defined twice"

    declared_groups = {group.id for group in file.confusion_groups}
    for tool in file.tools:
        if tool.confusion_group not in declared_groups:
            yield f"the group {tool.confusion_group} of {tool.name} is not in confusion_groups"

        slots = [argument.slot for argument in tool.args.values() if argument.slot]
        yield from _unknown_slots(domain, slots, f"an argument of {tool.name}")


def _template_faults(domain: Domain) -> Iterator[str]:
    for name in sorted({*domain.templates, *domain.reasonings}):
        if name not in domain.tools:
            yield f"has templates for {name}, which is not a tool"

    for name, values in domain.vocabulary.items():
        has_blank = any(not str(value).strip() for value in values)
        if has_blank or not values:
            yield f"the vocabulary list {name} is empty or has a blank value"

    seen = set()
    for name, tool in domain.tools.items():
        templates = _query_templates(domain, name)
        if not templates:
            yield f"has no template for {name}"

        for template in templates:
            if template in seen or not template.strip():
                yield f"a template of {name} is blank, or stands in two places: {template}"
            seen.add(template)

        # Reasoning may also speak of the tool's own arguments.
        reasoning_slots = [slot for slot in _slots(domain.reasonings.get(name, [])) if slot not in tool.args]
        yield from _unknown_slots(domain, _slots(templates) + reasoning_slots, f"a template of {name}")


def _query_templates(domain: Domain, tool: str) -> list[str]:
    levels = domain.templates.get(tool, {})
    return [template for templates in levels.values() for template in templates]


def _slots(templates: Iterable[str]) -> list[str]:
    return [slot for template in templates for slot in SLOT.findall(template)]


def _unknown_slots(domain: Domain, slots: Iterable[str], place: str) -> Iterator[str]:
    for slot in slots:
        if domain.values(slot) is None:
            yield f"the slot {{{slot}}} in {place} is not in the vocabulary"
