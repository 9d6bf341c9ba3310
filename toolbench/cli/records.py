"""Publishing recorded picks, alone or side by side."""

from collections.abc import Sequence
from pathlib import Path

from toolbench.bias.comparison import RecordsScorer
from toolbench.bias.selections import Selections
from toolbench.cli.shell import publish


def show_records(records: Sequence[Selections], folder: Path, margin: float, figures: bool) -> None:
    """Write and print the report of one record, or the comparison of several."""
    scorer = RecordsScorer(margin)
    report = scorer.score_records(records)
    publish(folder, report, scorer.view(report), figures)
