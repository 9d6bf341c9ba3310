"""The figures of stage 4. Each function takes scored runs, as `load` gives them or a comparison lists them."""

from collections.abc import Sequence
from pathlib import Path

from toolbench.bias.comparison import side_by_side
from toolbench.bias.delta_figures import against, correlation, delta_bars
from toolbench.bias.result import ComparedRun, LabelledScores
from toolbench.bias.settings import describe_differences, families
from toolbench.bias.share_figures import (
    cluster_deltas,
    overall_positions,
    position_shares,
    query_shares,
    short_names,
    tool_shares,
)
from toolbench.bias.sources.reading import read_sources
from toolbench.bias.study_figures import instead

__all__ = [
    "against",
    "cluster_deltas",
    "correlation",
    "delta_bars",
    "instead",
    "load",
    "overall_positions",
    "position_shares",
    "query_shares",
    "short_names",
    "tool_shares",
    "varying",
]

Runs = Sequence[LabelledScores]


def load(*sources: Path | str) -> list[ComparedRun]:
    records = read_sources([Path(source) for source in sources])
    return side_by_side(records)


def varying(runs: Sequence[ComparedRun], axis: str) -> list[ComparedRun]:
    """The most runs that differ in this setting alone, labelled by it."""
    found = families(runs, axis)
    if not found:
        return []

    members = found[0].members.values()
    labels = describe_differences([run["settings"] for run in members])
    return [{**run, "label": label} for run, label in zip(members, labels, strict=True)]
