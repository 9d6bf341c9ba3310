"""Publishing recorded picks, alone or side by side."""

from collections.abc import Sequence
from pathlib import Path

from toolbench.bias.comparison import compare
from toolbench.bias.comparison_view import describe_comparison
from toolbench.bias.score import score_selections
from toolbench.bias.selections import Selections
from toolbench.bias.view import describe
from toolbench.cli.shell import publish


def show_records(records: Sequence[Selections], folder: Path, margin: float, figures: bool) -> None:
    """Write and print the report of one record, or the comparison of several."""
    if len(records) == 1:
        report = score_selections(records[0], margin)
        publish(folder, report, describe(report), figures)
    else:
        comparison = compare(records, margin)
        publish(folder, comparison, describe_comparison(comparison), figures)
