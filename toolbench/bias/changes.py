"""What a perturbation changes in a benchmark's tools."""

import re
from collections.abc import Iterator
from dataclasses import replace
from difflib import SequenceMatcher

from typing_extensions import TypedDict

from toolbench.bias.design import Design
from toolbench.bias.perturbations import KINDS
from toolbench.bias.tool_edits import own_text
from toolbench.core.text import count
from toolbench.core.types import Tool

_WORD = re.compile(r"\w+")
_WORDS_SHOWN = 5


class ToolChanges(TypedDict):
    """Of the clusters' tools, how many have each part changed."""

    tools: int
    names: int
    descriptions: int  # not counting the lead-in of a ToolBench function, which goes with the name
    parameters: int
    replaced_words: list[str]  # in descriptions, by a perturbation that is about names alone


def changes_in(design: Design) -> ToolChanges:
    pairs = list(_before_and_after(design))
    about_names = design.perturbation is not None and KINDS[design.perturbation.kind].only_renames
    replaced = {word for old, new in pairs for word in _lost_words(old, new)} if about_names else set()
    return {
        "tools": len(pairs),
        "names": sum(old.name != new.name for old, new in pairs),
        "descriptions": sum(own_text(old) != own_text(new) for old, new in pairs),
        "parameters": sum(old.parameters != new.parameters for old, new in pairs),
        "replaced_words": sorted(replaced),
    }


def damage_warnings(design: Design) -> list[str]:
    """For a run of the first release, whose new names also took the place of words about the job."""
    edit = design.perturbation
    if not edit or edit.spares_job_words or not KINDS[edit.kind].only_renames:
        return []

    changes = changes_in(design)
    corrected = changes_in(replace(design, perturbation=replace(edit, spares_job_words=True)))
    damaged = [word for word in changes["replaced_words"] if word not in corrected["replaced_words"]]
    if not damaged:
        return []

    return [
        f"The descriptions were changed too, in {changes['descriptions']:,} of {count(changes['tools'], 'tool')}: "
        f"the release that began this run also replaced words such as {', '.join(damaged[:_WORDS_SHOWN])}. "
        "To measure names alone, run it into a new folder."
    ]


def _before_and_after(design: Design) -> Iterator[tuple[Tool, Tool]]:
    """Every prompt of a cluster has the same parts changed, so one stands for all."""
    [first_round] = replace(design, ordering="none", offers=None).rounds(limit=1)
    for case in first_round:
        edited = {tool.id: tool for tool in case.tools}
        for tool in design.benchmark.cluster(case.group).tools:
            yield tool, edited[tool.id]


def _lost_words(old: Tool, new: Tool) -> Iterator[str]:
    before = _WORD.findall(own_text(old))
    after = _WORD.findall(own_text(new))
    for action, start, end, _, _ in SequenceMatcher(a=before, b=after, autojunk=False).get_opcodes():
        if action != "equal":
            yield from before[start:end]
