"""Publishing recorded picks, alone or side by side."""

from collections.abc import Sequence
from pathlib import Path

from toolbench.bias.comparison import compare
from toolbench.bias.comparison_view import describe_comparison
from toolbench.bias.score import score_selections
from toolbench.bias.selections import Selections
from toolbench.bias.view import describe
from toolbench.cli.shell import publish


def show_records(found: Sequence[Selections], folder: Path, margin: float, figures: bool) -> None:
    """Write and print the report of one record, or the comparison of several."""
    if len(found) == 1:
        publish(folder, scores := score_selections(found[0], margin), describe(scores), figures)
    else:
        publish(folder, scores := compare(found, margin), describe_comparison(scores), figures)
