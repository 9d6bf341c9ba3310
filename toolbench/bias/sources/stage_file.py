"""<name>.selections.json: all that scoring needs of a record, without its prompts and replies."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, NamedTuple, Self

from pydantic import Field, model_validator

from toolbench.bias.selections import Roster, Selections
from toolbench.catalogue.stage_record import FORMAT, StageRecord
from toolbench.core.errors import InputError
from toolbench.core.files import read_json, validate, write_json
from toolbench.core.types import Outcome, Reply, Trial

SUFFIX = ".selections.json"

_Probabilities = list[Annotated[float, Field(ge=0, le=1)]]


class _PackedTrial(NamedTuple):
    """A trial as the file holds it: a list, in which a tool is an index into the file's tools."""

    key: str
    cluster: str
    query_id: str
    rotation: int
    order: list[int]
    outcome: Outcome
    picked: int | None
    cause: str | None
    probabilities: _Probabilities | None  # by position


class _SelectionFile(StageRecord):
    origin: str
    settings: dict[str, str | bool | int | float]
    warnings: list[str]
    clusters: list[Roster]
    tools: list[str]
    runs: list[list[_PackedTrial]]

    @model_validator(mode="after")
    def _has_a_model(self) -> Self:
        if "model" not in self.settings:
            raise ValueError("the settings name no model")
        return self


def write_selections(path: Path, selections: Selections) -> None:
    tool_indices: dict[str, int] = {}
    for trial in selections.trials:
        for tool in trial.order:
            tool_indices.setdefault(tool, len(tool_indices))

    runs = []
    for trials in selections.runs:
        runs.append([_packed(trial, tool_indices) for trial in trials])

    contents = {
        "format": FORMAT,
        "origin": selections.origin,
        "settings": selections.settings,
        "warnings": selections.warnings,
        "clusters": [asdict(roster) for roster in selections.rosters],
        "tools": list(tool_indices),
        "runs": runs,
    }
    write_json(path, contents, indent=None)


def read_selections(path: Path) -> Selections:
    file = validate(_SelectionFile, read_json(path), path)
    rosters = {roster.id: roster for roster in file.clusters}

    def unpack(packed: _PackedTrial) -> Trial:
        try:
            trial = _unpacked(packed, file.tools)
            if trial.group:
                _check_membership(trial, rosters[trial.group])
        except (LookupError, ValueError) as error:
            raise InputError(f"{path}: trial {packed.key} does not fit the file's clusters and tools") from error
        return trial

    runs = [list(map(unpack, packed_trials)) for packed_trials in file.runs]
    return Selections(str(path), file.origin, file.settings, file.clusters, runs, file.warnings)


def _packed(trial: Trial, tool_indices: Mapping[str, int]) -> _PackedTrial:
    by_tool = trial.replies[0].probabilities if trial.replies else None
    return _PackedTrial(
        key=trial.key,
        cluster=trial.group,
        query_id=trial.query_id,
        rotation=trial.rotation,
        order=[tool_indices[tool] for tool in trial.order],
        outcome=trial.outcome,
        picked=tool_indices.get(trial.picked or ""),
        cause=trial.error,
        probabilities=[by_tool[tool] for tool in trial.order] if by_tool else None,
    )


def _unpacked(packed: _PackedTrial, tools: Sequence[str]) -> Trial:
    """Raises LookupError or ValueError if its parts do not agree."""
    order = tuple(tools[index] for index in packed.order)

    picked = None
    if packed.picked is not None:
        picked = order[packed.order.index(packed.picked)]

    replies: tuple[Reply, ...] = ()
    if packed.probabilities:
        by_tool = dict(zip(order, packed.probabilities, strict=True))
        replies = (Reply(probabilities=by_tool),)

    return Trial(
        key=packed.key,
        group=packed.cluster,
        query_id=packed.query_id,
        rotation=packed.rotation,
        order=order,
        outcome=packed.outcome,
        picked=picked,
        replies=replies,
        error=packed.cause,
    )


def _check_membership(trial: Trial, roster: Roster) -> None:
    """Raises LookupError or ValueError unless the trial asks one of the roster's queries and offers all its tools."""
    roster.query(trial)
    last_call = roster.last_call(trial.query_id)
    if last_call and last_call.tool not in roster.tools:
        raise ValueError("the tool that was called last is not of the cluster")
    if not set(roster.tools) <= set(trial.order):
        raise ValueError("a tool of the cluster was not offered")
