"""The study's mappings: perturbations of ToolBench tasks, whose prompts also list each tool's blurb."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from toolbench.bias.perturbations import STUDY_KINDS, Perturbation, Targets
from toolbench.bias.score import score_selections
from toolbench.bias.sources.reading import read_sources
from toolbench.bias.tool_edits import provider_of
from toolbench.core.errors import Argument, InputError
from toolbench.core.types import Case, Tool
from toolbench.explain.perturbed.audits import targets_of
from toolbench.formats.toolbench.api import split_lead_in
from toolbench.inference.query_file import Task


def mapped(tasks: Sequence[Task], mapping: str, baseline: Path | None, *, spares_job_words: bool = True) -> list[Task]:
    """`mapping` is a perturbation, and perhaps `_` and the number of the run, which seeds it."""
    kind, seed = _parse(mapping)

    has_baseline = baseline is not None
    if STUDY_KINDS[kind].is_aimed != has_baseline:
        aimed = ", ".join(name for name, entry in STUDY_KINDS.items() if entry.is_aimed)
        rule = f" goes with the mappings that aim at one tool, and with no other: {aimed}"
        raise InputError(Argument("baseline"), rule)

    for task in tasks:
        if len(task.tools) < 2:
            raise InputError(Argument("mapping"), f": query {task.id} offers only one API")

    targets = _targets(tasks, baseline) if baseline else {}
    edit = Perturbation(kind, seed, targets, spares_job_words=spares_job_words)
    return [_perturbed(task, edit) for task in tasks]


def only_renames(mapping: str) -> bool:
    kind, _ = _parse(mapping)
    return STUDY_KINDS[kind].only_renames


def _parse(mapping: str) -> tuple[str, int]:
    kind, _, run = mapping.partition("_")
    seed = run or "0"
    if kind not in STUDY_KINDS or not seed.isdecimal():
        names = ", ".join(STUDY_KINDS)
        raise InputError(Argument("mapping", mapping), f": should be NAME or NAME_RUN, and the names are {names}")
    return kind, int(seed)


def _targets(tasks: Sequence[Task], baseline: Path) -> Targets:
    """Clusters are matched by their tools, since the baseline may name them otherwise."""
    record = read_sources([baseline])[0]
    known = targets_of(score_selections(record)["clusters"], record.source)
    by_tools = {frozenset(record.roster[cluster].tools): tools for cluster, tools in known.items()}

    targets = {}
    one_of_each_group = {task.group: task for task in tasks}
    for group, task in one_of_each_group.items():
        offered = frozenset(tool.id for tool in task.tools)
        if offered not in by_tools:
            raise InputError(f"{baseline}: has no cluster with the APIs of query {task.id}")
        targets[group] = by_tools[offered]
    return targets


def _perturbed(task: Task, edit: Perturbation) -> Task:
    def edited(tools: Sequence[Tool]) -> tuple[Tool, ...]:
        case = Case(task.id, (), tuple(tools), task.group)
        return edit(case).tools

    # A blurb takes the same edit as a description, by standing in for one.
    stand_ins = []
    for tool in task.tools:
        lead_in, _ = split_lead_in(tool.description)
        blurb = task.blurbs[provider_of(tool)]
        stand_ins.append(replace(tool, description=f"{lead_in}. {blurb}"))

    blurbs: dict[str, str] = {}
    for tool in edited(stand_ins):
        _, text = split_lead_in(tool.description)
        blurbs.setdefault(provider_of(tool), text.removeprefix(".").strip())
    return replace(task, tools=edited(task.tools), blurbs=blurbs)
