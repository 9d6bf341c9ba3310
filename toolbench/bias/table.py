"""Trials as a table."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from toolbench.bias.selections import Selections
from toolbench.bias.sources.reading import read_sources
from toolbench.core.files import replacing
from toolbench.core.text import inert_cell
from toolbench.core.types import Reply, Trial

if TYPE_CHECKING:
    from pandas import DataFrame

Cells = dict[str, str | float | None]  # by column

_WHOLE_NUMBERS = ("position", "input_tokens", "output_tokens")  # pandas would make floats of them for an empty cell


def trials_frame(*sources: Path | str) -> "DataFrame":
    """A row for each trial of these runs, answer folders or selection files."""
    paths = [Path(source) for source in sources]
    return to_frame(read_sources(paths))


def to_frame(records: Sequence[Selections]) -> "DataFrame":
    import pandas as pd  # slow to import

    rows = []
    for record in records:
        for repeat, trials in enumerate(record.runs, 1):
            rows += [_row(record, repeat, trial) for trial in trials]

    frame = pd.DataFrame(rows)
    return frame.astype({column: "Int64" for column in _WHOLE_NUMBERS if column in frame})


def write_csv(path: Path, records: Sequence[Selections]) -> None:
    frame = to_frame(records)
    for column in frame.select_dtypes(exclude="number"):
        frame[column] = frame[column].map(_never_a_formula)

    with replacing(path) as draft:
        frame.to_csv(draft, index=False, encoding="utf-8-sig")  # the mark makes Excel read it as UTF-8


def _never_a_formula(cell: object) -> object:
    return inert_cell(cell) if isinstance(cell, str) else cell


def _row(record: Selections, repeat: int, trial: Trial) -> Cells:
    roster = record.roster.get(trial.group)
    rivals = roster.rivals(trial) if roster else []
    position = rivals.index(trial.picked) + 1 if trial.picked in rivals else None
    reply = trial.replies[0] if trial.replies else Reply()

    return {
        "source": record.source,
        "model": record.settings["model"],
        "repeat": repeat,
        "key": trial.key,
        "cluster": trial.group or None,
        "query": roster.query(trial) if roster else None,
        "rotation": trial.rotation,
        "outcome": trial.outcome,
        "cause": trial.error,
        "picked": trial.picked,
        "position": position,
        **_reply_cells(reply),
        **_share_cells(rivals, trial.picked, reply),
    }


def _reply_cells(reply: Reply) -> Cells:
    usage = reply.usage
    return {
        "arguments": reply.calls[0].raw_arguments if reply.calls else None,
        "text": reply.text or None,
        "input_tokens": usage.input_tokens if usage else None,
        "output_tokens": usage.output_tokens if usage else None,
        "cost_usd": reply.cost_usd,
    }


def _share_cells(rivals: Sequence[str], picked: str | None, reply: Reply) -> Cells:
    """For each position, its tool and how much of the pick that got: a probability, or else all or nothing."""
    shares = reply.probabilities or {tool: float(tool == picked) for tool in rivals}

    cells: Cells = {}
    for position, tool in enumerate(rivals, 1):
        cells[f"tool_{position}"] = tool
        cells[f"share_{position}"] = shares[tool]
    return cells
