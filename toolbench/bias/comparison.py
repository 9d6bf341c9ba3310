"""Several records side by side."""

from collections.abc import Sequence
from pathlib import Path

from toolbench.bias.comparison_view import describe_comparison
from toolbench.bias.metrics import DEFAULT_MARGIN
from toolbench.bias.paired import pair, why_unpaired
from toolbench.bias.result import ComparedPair, ComparedRun, ComparisonReport, SelectionsReport, UnpairedRuns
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
    """Each record is paired with the first one on its benchmark."""
    runs = side_by_side(records, margin)
    benchmarks = [run["benchmark"] for run in runs]
    names = [run["label"] for run in runs]

    pairs: list[ComparedPair] = []
    unpaired: list[UnpairedRuns] = []
    for index, record in enumerate(records[1:], 1):
        first = benchmarks.index(benchmarks[index])
        if first == index:
            other, difference = _first_unlike(record, records)
            reason = f"their benchmarks differ: {difference}"
            unpaired.append({"before": names[other], "after": names[index], "reason": reason})
        elif change := pair(records[first], record):
            pairs.append({"before": names[first], "after": names[index], **change})
        else:
            unpaired.append({"before": names[first], "after": names[index], "reason": "no query has a pick in both"})
    return {"format": FORMAT, "kind": "comparison", "runs": runs, "pairs": pairs, "unpaired": unpaired}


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
        fitting = (number for number, group in members.items() if _pairs_with_all(record, group))
        number = next(fitting, len(members) + 1)
        members.setdefault(number, []).append(record)
        numbers.append(number)
    return numbers


def _pairs_with_all(record: Selections, group: Sequence[Selections]) -> bool:
    """One member is not enough to ask: a record that lacks definitions would link two that differ in them."""
    return not any(why_unpaired(member, record) for member in group)


def _first_unlike(record: Selections, records: Sequence[Selections]) -> tuple[int, str]:
    """The index of the first record on another benchmark, and how that differs."""
    differences = enumerate(why_unpaired(other, record) for other in records)
    return next((index, difference) for index, difference in differences if difference)
