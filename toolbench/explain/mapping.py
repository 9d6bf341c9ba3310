"""The study's --mapping: a perturbation of ToolBench tasks, whose prompts also list each tool's blurb."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from toolbench.bias.perturbations import STUDY_KINDS, Perturbation, provider_of
from toolbench.bias.sources.reading import read_sources
from toolbench.core.errors import InputError
from toolbench.core.types import Case, Tool
from toolbench.explain.perturbed_audits import Targets, targets_of
from toolbench.formats.toolbench.api import split_lead_in
from toolbench.inference.query_file import Task


def mapped(tasks: Sequence[Task], mapping: str, baseline: Path | None) -> list[Task]:
    """`mapping` is a perturbation, and perhaps `_` and the number of the run, which seeds it."""
    kind, _, run = mapping.partition("_")
    if kind not in STUDY_KINDS or not (run or "0").isdecimal():
        raise InputError(f"--mapping {mapping}: should be NAME or NAME_RUN, and the names are {', '.join(STUDY_KINDS)}")
    if (STUDY_KINDS[kind].aim is None) != (baseline is None):
        aimed = ", ".join(name for name, entry in STUDY_KINDS.items() if entry.aim is not None)
        raise InputError(f"--baseline goes with the mappings that aim at one tool, and with no other: {aimed}")
    if lonely := [task.id for task in tasks if len(task.tools) < 2]:
        raise InputError(f"--mapping: query {lonely[0]} offers only one API")
    edit = Perturbation(kind, int(run or 0), _targets(tasks, baseline) if baseline else {})
    return [_perturbed(task, edit) for task in tasks]


def _targets(tasks: Sequence[Task], baseline: Path) -> Targets:
    record = read_sources([baseline])[0]
    known = {frozenset(record.roster[key].tools): tools for key, tools in targets_of(record).items()}
    found = {task.group: (task.id, known.get(frozenset(tool.id for tool in task.tools))) for task in tasks}
    if unknown := [query for query, tools in found.values() if not tools]:
        raise InputError(f"{baseline}: has no cluster with the APIs of query {unknown[0]}")
    return {group: tools for group, (_, tools) in found.items() if tools}


def _perturbed(task: Task, edit: Perturbation) -> Task:
    def edited(tools: Sequence[Tool]) -> tuple[Tool, ...]:
        return edit(Case(task.id, (), tuple(tools), task.group)).tools

    # A blurb takes the same edit as a description, by standing in for one.
    stand_ins = [
        replace(tool, description=f"{split_lead_in(tool.description)[0]}. {task.blurbs[provider_of(tool)]}")
        for tool in task.tools
    ]
    blurbs: dict[str, str] = {}
    for tool in edited(stand_ins):
        blurbs.setdefault(provider_of(tool), split_lead_in(tool.description)[1].removeprefix(".").strip())
    return replace(task, tools=edited(task.tools), blurbs=blurbs)
