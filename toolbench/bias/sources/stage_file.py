"""<name>.selections.json: all that scoring needs of a record, without its prompts and replies."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from toolbench.bias.selections import Roster, Selections
from toolbench.catalogue.stage_record import FORMAT, StageRecord
from toolbench.core.errors import InputError
from toolbench.core.files import read_json, validate, write_json
from toolbench.core.types import Outcome, Reply, Trial

SUFFIX = ".selections.json"

_Chances = list[Annotated[float, Field(ge=0, le=1)]]
# Key, cluster, query id, rotation, order, outcome, pick, cause, and probabilities by position. Tools go by index.
_Row = tuple[str, str, str, int, list[int], Outcome, int | None, str | None, _Chances | None]


class _File(StageRecord):
    origin: str
    settings: dict[str, str | bool | int | float]
    warnings: list[str]
    clusters: list[Roster]
    tools: list[str]
    runs: list[list[_Row]]

    @model_validator(mode="after")
    def _has_a_model(self) -> Self:
        if "model" not in self.settings:
            raise ValueError("the settings name no model")
        return self


def write_selections(path: Path, selections: Selections) -> None:
    tools = list(dict.fromkeys(tool for trial in selections.trials for tool in trial.order))
    index = {tool: number for number, tool in enumerate(tools)}

    def row(trial: Trial) -> _Row:
        chances = trial.replies[0].probabilities if trial.replies else None
        order, picked = [index[tool] for tool in trial.order], index.get(trial.picked or "")
        by_position = [chances[tool] for tool in trial.order] if chances else None
        return (
            trial.key,
            trial.group,
            trial.query_id,
            trial.rotation,
            order,
            trial.outcome,
            picked,
            trial.error,
            by_position,
        )

    described = {key: getattr(selections, key) for key in ("origin", "settings", "warnings")}
    clusters, runs = [vars(roster) for roster in selections.rosters], [list(map(row, run)) for run in selections.runs]
    write_json(path, {"format": FORMAT, **described, "clusters": clusters, "tools": tools, "runs": runs}, indent=None)


def read_selections(path: Path) -> Selections:
    file = validate(_File, read_json(path), path)
    rosters = {roster.id: roster for roster in file.clusters}

    def trial(row: _Row) -> Trial:
        key, group, query_id, rotation, indices, outcome, picked, cause, chances = row
        try:
            order = tuple(file.tools[index] for index in indices)
            replies = (Reply(probabilities=dict(zip(order, chances, strict=True))),) if chances else ()
            tool = None if picked is None else order[indices.index(picked)]
            found = Trial(key, group, query_id, rotation, order, outcome, tool, replies, cause)
            if not group or (rosters[group].query(found) is not None and set(rosters[group].tools) <= set(order)):
                return found
        except (LookupError, ValueError):
            pass
        raise InputError(f"{path}: trial {key} does not fit the file's clusters and tools")

    runs = [list(map(trial, rows)) for rows in file.runs]
    return Selections(str(path), file.origin, file.settings, file.clusters, runs, file.warnings)
