"""Several records side by side."""

from collections.abc import Sequence
from pathlib import Path

from toolbench.bias.metrics import DEFAULT_MARGIN
from toolbench.bias.paired import pair, why_unpaired
from toolbench.bias.score import score_selections
from toolbench.bias.selections import Selections
from toolbench.bias.settings import labels
from toolbench.bias.sources.reading import read_sources
from toolbench.core.types import Json

FORMAT = 1


def compare_runs(*sources: Path | str, margin: float = DEFAULT_MARGIN) -> Json:
    """The contents of report.json for these runs, answer folders or selection files."""
    return compare(read_sources([Path(source) for source in sources]), margin)


def compare(records: Sequence[Selections], margin: float = DEFAULT_MARGIN) -> Json:
    """Each record is paired with the first one on its benchmark."""
    runs, pairs, refusals = side_by_side(records, margin), [], []
    for record, run in zip(records[1:], runs[1:], strict=True):
        first = next(number for number, other in enumerate(runs) if other["benchmark"] == run["benchmark"])
        if runs[first] is run:
            other, reason = next((n, why) for n, each in enumerate(records) if (why := why_unpaired(each, record)))
            refusals.append(_refusal(runs[other], run, f"their benchmarks differ: {reason}"))
        elif difference := pair(records[first], record):
            pairs.append({"before": runs[first]["label"], "after": run["label"], **difference})
        else:
            refusals.append(_refusal(runs[first], run, "no query has a pick in both"))
    return {"format": FORMAT, "kind": "comparison", "runs": runs, "pairs": pairs, "unpaired": refusals}


def side_by_side(records: Sequence[Selections], margin: float = DEFAULT_MARGIN) -> list[Json]:
    """The report of each, with a label, and a number that those on one benchmark share."""
    benchmarks, runs = list[list[Selections]](), []
    for record, label in zip(records, labels(records), strict=True):
        # Against every member, because a record that lacks definitions would link two that differ in them.
        home = next((same for same in benchmarks if not any(why_unpaired(other, record) for other in same)), None)
        if home is None:
            benchmarks.append(home := [])
        home.append(record)
        number = next(number for number, same in enumerate(benchmarks, 1) if same is home)
        runs.append({"label": label, "benchmark": number, **score_selections(record, margin)})
    return runs


def _refusal(before: Json, after: Json, reason: str) -> Json:
    return {"before": before["label"], "after": after["label"], "reason": reason}
