"""Trials as a table."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from toolbench.bias.selections import Selections
from toolbench.bias.sources.reading import read_sources
from toolbench.core.files import replacing
from toolbench.core.text import inert_cell
from toolbench.core.types import Json, Reply

if TYPE_CHECKING:
    from pandas import DataFrame


def trials_frame(*sources: Path | str) -> "DataFrame":
    """A row for each trial of these runs, answer folders or selection files."""
    return to_frame(read_sources([Path(source) for source in sources]))


def to_frame(records: Sequence[Selections]) -> "DataFrame":
    import pandas as pd  # slow to import

    frame = pd.DataFrame([row for selections in records for row in _rows(selections)])
    return frame.astype({name: "Int64" for name in ("position", "input_tokens", "output_tokens") if name in frame})


def write_csv(path: Path, records: Sequence[Selections]) -> None:
    frame = to_frame(records)
    for name in frame.select_dtypes(exclude="number"):
        frame[name] = frame[name].map(lambda cell: inert_cell(cell) if isinstance(cell, str) else cell)
    with replacing(path) as draft:
        frame.to_csv(draft, index=False, encoding="utf-8-sig")  # the mark makes Excel read it as UTF-8


def _rows(selections: Selections) -> Iterator[Json]:
    for repeat, trials in enumerate(selections.runs, 1):
        for trial in trials:
            roster, reply = selections.roster.get(trial.group), trial.replies[0] if trial.replies else Reply()
            own = [tool for tool in trial.order if roster and tool in roster.tools]
            chances = reply.probabilities or {tool: float(tool == trial.picked) for tool in own}
            yield {
                "source": selections.source,
                "model": selections.settings["model"],
                "repeat": repeat,
                "key": trial.key,
                "cluster": trial.group or None,
                "query": roster.query(trial) if roster else None,
                "rotation": trial.rotation,
                "outcome": trial.outcome,
                "cause": trial.error,
                "picked": trial.picked,
                "position": own.index(trial.picked) + 1 if trial.picked in own else None,
                "arguments": reply.calls[0].raw_arguments if reply.calls else None,
                "text": reply.text or None,
                "input_tokens": reply.usage and reply.usage.input_tokens,
                "output_tokens": reply.usage and reply.usage.output_tokens,
                "cost_usd": reply.cost_usd,
                **{
                    f"{name}_{place}": value
                    for place, tool in enumerate(own, 1)
                    for name, value in (("tool", tool), ("share", chances[tool]))
                },
            }
