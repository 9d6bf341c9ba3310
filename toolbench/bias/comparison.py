"""Several records side by side."""

from collections.abc import Sequence
from pathlib import Path

from toolbench.bias.comparison_view import describe_comparison
from toolbench.bias.differences import describe_edits, first_difference, why_unpaired
from toolbench.bias.metrics import DEFAULT_MARGIN, DELTAS
from toolbench.bias.paired import pair
from toolbench.bias.published import RECORDED
from toolbench.bias.repeats import as_one, by_condition, summarise
from toolbench.bias.result import (
    ComparedPair,
    ComparedRun,
    ComparisonReport,
    DeltaChanges,
    DeltaName,
    RepeatedCondition,
    SelectionsReport,
    UnpairedRuns,
)
from toolbench.bias.score import score_selections
from toolbench.bias.selections import Selections
from toolbench.bias.settings import labels
from toolbench.bias.sources.reading import read_sources
from toolbench.bias.view import describe
from toolbench.report.document import Document

FORMAT = 1


class RecordsScorer:
    """Reports runs, answer folders and selection files: one record alone, or several side by side."""

    def __init__(self, margin: float = DEFAULT_MARGIN) -> None:
        self.margin = margin

    def score(self, runs: Sequence[Path]) -> SelectionsReport | ComparisonReport:
        return self.score_records(read_sources(runs))

    def score_records(self, records: Sequence[Selections]) -> SelectionsReport | ComparisonReport:
        if len(records) == 1:
            return score_selections(records[0], self.margin)
        return compare(records, self.margin)

    def view(self, result: SelectionsReport | ComparisonReport) -> Document:
        if result["kind"] == "selections":
            return describe(result)
        return describe_comparison(result)


def compare_runs(*sources: Path | str, margin: float = DEFAULT_MARGIN) -> ComparisonReport:
    """The contents of report.json for these runs, answer folders or selection files."""
    records = read_sources([Path(source) for source in sources])
    return compare(records, margin)


def compare(records: Sequence[Selections], margin: float = DEFAULT_MARGIN) -> ComparisonReport:
    runs = side_by_side(records, margin)
    pairs, unpaired = _pair_up(records, [run["label"] for run in runs], [run["benchmark"] for run in runs])
    conditions, condition_pairs = _compare_conditions(records, runs)
    return {
        "format": FORMAT,
        "kind": "comparison",
        "runs": runs,
        "pairs": pairs,
        "unpaired": unpaired,
        "conditions": conditions,
        "condition_pairs": condition_pairs,
    }


def _compare_conditions(
    records: Sequence[Selections], runs: Sequence[ComparedRun]
) -> tuple[list[RepeatedCondition], list[ComparedPair]]:
    members = by_condition(runs)
    if len(members) == len(runs):
        return [], []

    wholes = [as_one([records[index] for index in indices]) for indices in members]
    names = labels(wholes)
    conditions = [
        summarise(name, whole, [runs[index] for index in indices])
        for name, whole, indices in zip(names, wholes, members, strict=True)
    ]
    pairs, _ = _pair_up(wholes, names, [runs[indices[0]]["benchmark"] for indices in members])
    return conditions, pairs


def _pair_up(
    records: Sequence[Selections], names: Sequence[str], benchmarks: Sequence[int]
) -> tuple[list[ComparedPair], list[UnpairedRuns]]:
    """Each record is paired with the first one on its benchmark, or else the first that shares a part of it."""
    found = []
    unpaired: list[UnpairedRuns] = []
    for index, record in enumerate(records[1:], 1):
        candidates = _possible_baselines(index, records, benchmarks)
        for candidate in candidates:
            if change := pair(records[candidate], record):
                found.append((candidate, index, change))
                break
        else:
            reason = why_unpaired(records[candidates[0]], record)
            unpaired.append({"before": names[candidates[0]], "after": names[index], "reason": reason})

    pairs: list[ComparedPair] = []
    for before, after, change in found:
        differs = _shown(change)
        if any(differs.values()) and len(found) > 1:
            differs = _shown(pair(records[before], records[after], among=len(found)) or change)

        edits = describe_edits(records[before], records[after])
        pairs.append(
            {"before": names[before], "after": names[after], **change, "differences": edits, "differs": differs}
        )
    return pairs, unpaired


def _shown(change: DeltaChanges) -> dict[DeltaName, bool]:
    return {name: not change[name]["low"] <= 0 <= change[name]["high"] for name in DELTAS}


def side_by_side(records: Sequence[Selections], margin: float = DEFAULT_MARGIN) -> list[ComparedRun]:
    """The report of each, with a label, and a number that those on one benchmark share."""
    named = zip(records, labels(records), _benchmark_numbers(records), strict=True)
    return [
        {"label": label, "benchmark": number, **score_selections(record, margin)} for record, label, number in named
    ]


def _benchmark_numbers(records: Sequence[Selections]) -> list[int]:
    members: dict[int, list[Selections]] = {}
    numbers = []
    for record in records:
        fitting = (number for number, group in members.items() if _is_like_all(record, group))
        number = next(fitting, len(members) + 1)
        members.setdefault(number, []).append(record)
        numbers.append(number)
    return numbers


def _is_like_all(record: Selections, group: Sequence[Selections]) -> bool:
    """One member is not enough to ask: a record that lacks definitions would link two that differ in them."""
    return not any(first_difference(member, record) for member in group)


def _possible_baselines(index: int, records: Sequence[Selections], benchmarks: Sequence[int]) -> list[int]:
    """The earlier records that are the first on their benchmarks, with the one on this record's own in front.

    The study's models are there to be set against the user's run, so for them that comes before all.
    """
    firsts = sorted({benchmarks.index(number) for number in benchmarks[:index]})
    own = [first for first in firsts if benchmarks[first] == benchmarks[index]]
    if records[index].origin == RECORDED:
        own = [first for first in firsts if records[first].origin != RECORDED] + own
    return list(dict.fromkeys([*own, *firsts]))
