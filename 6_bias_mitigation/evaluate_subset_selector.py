"""Scores a filter on the subset benchmark: the CPU filter, a language model, or recorded predictions.

Reads:  data/api_subset_selection_ground_truth.json and data/api_subset_selection.json

Writes: data/subset_eval/: subset_preds.jsonl, report.json and report.html
"""

import sys
from collections.abc import Sequence
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from toolbench.cli.flags.given import refuse_given
from toolbench.cli.flags.model import EmbedderFlags, ModelFlags
from toolbench.cli.flags.run import RunFlags
from toolbench.cli.folders import refuse_run_folder
from toolbench.cli.shell import publish
from toolbench.cli.stage import SUBSET_EVAL, SUBSET_TRUTH, SUBSETS, optional_text_model, run_stage
from toolbench.core.progress import progress_bar
from toolbench.core.types import by_wire_name
from toolbench.mitigation.filter_score import evaluate
from toolbench.mitigation.filter_view import describe_filter
from toolbench.mitigation.result import FORMAT, FilterReport
from toolbench.mitigation.selector import TEMPERATURE, listed_names, selector_question
from toolbench.mitigation.similarity import SimilarityFilter
from toolbench.mitigation.subset_files import read_items, read_predictions, write_predictions
from toolbench.mitigation.subsets import SubsetItem
from toolbench.runner.cached_model import CachedModel


def main(
    *,
    truth: Path | None = None,
    tools: Path | None = None,
    predictions: Path | None = None,
    out: Path | None = None,
    seed: int = 0,
    figures: bool = True,
    model_flags: ModelFlags = ModelFlags(),
    run_flags: RunFlags = RunFlags(),
    embedder_flags: EmbedderFlags = EmbedderFlags(),
) -> None:
    """
    Parameters
    ----------
    truth
        The ground truth, ours or the study's.
    tools
        The query file or cluster file that defines the candidates.
    predictions
        A subset_preds.jsonl to score. Without it, --model is asked, or else the CPU filter.
    out
        The folder for the predictions and the report.
    seed
        Decides a local model's samples.
    figures
        Save the charts as PNG and PDF too.
    """
    folder = SUBSET_EVAL.output(out)
    refuse_run_folder(folder)
    truth_file = SUBSET_TRUTH.input(truth)
    tool_file = tools if predictions else SUBSETS.input(tools)
    items = read_items(truth_file, tool_file)

    path = predictions or folder / "subset_preds.jsonl"
    if predictions:
        refuse_given("has no effect with --predictions", model_flags, run_flags, embedder_flags)
        name = predictions.name
    elif selector := optional_text_model(model_flags, run_flags, seed, TEMPERATURE, path):
        refuse_given("is for the CPU filter, and a model was given", embedder_flags)
        write_predictions(path, _kept_by_model(items, selector).items())
        name = selector.model.name
    else:
        write_predictions(path, _kept_by_cpu_filter(items, embedder_flags.load_filter()).items())
        name = "The CPU filter"

    scores = evaluate(items, read_predictions(path, items))
    report: FilterReport = {"format": FORMAT, "kind": "filter", "filter": name, **scores}
    publish(folder, report, describe_filter(report), figures)


def _kept_by_model(items: Sequence[SubsetItem], selector: CachedModel) -> dict[str, list[str]]:
    questions = [selector_question(item.query, item.tools) for item in items]
    with selector.model:
        replies = selector.ask(questions, "Filtering")
    return {item.id: listed_names(reply) or [] for item, reply in zip(items, replies, strict=True)}


def _kept_by_cpu_filter(items: Sequence[SubsetItem], keep: SimilarityFilter) -> dict[str, list[str]]:
    """Under the names that a model would be sent."""
    keep.prepare([item.query for item in items])

    names = {}
    with progress_bar(len(items), "Filtering", "item", delay=2) as bar:
        for item in items:
            kept = keep(item.query, item.tools)
            names[item.id] = [sent for sent, tool in by_wire_name(item.tools).items() if tool.name in kept]
            bar.update()
    return names


if __name__ == "__main__":
    raise SystemExit(run_stage(main, __doc__))
