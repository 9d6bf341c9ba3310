"""toolbias confusion"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from toolbench.cli.dry_run import show_forecast
from toolbench.cli.flags.dataset import DatasetFlags
from toolbench.cli.flags.given import refuse_given
from toolbench.cli.flags.model import JudgeFlags, ModelFlags
from toolbench.cli.flags.run import RunFlags
from toolbench.cli.flags.values import Count
from toolbench.cli.shell import DONE, publish, say, stop_incomplete
from toolbench.confusion.dataset import Dataset
from toolbench.confusion.run import Evaluation, Graders, identity_of
from toolbench.confusion.score import ConfusionScores, compare
from toolbench.confusion.view import describe_confusion
from toolbench.core.errors import InputError
from toolbench.core.text import count
from toolbench.core.types import Json
from toolbench.models import DEFAULT_MODEL
from toolbench.models.base import Model, folder_name
from toolbench.report.tracking import Tracker

_LOCAL_REPLY = 256  # tokens, as in ToolArena


def confusion(
    source: Path | None = None,
    /,
    *,
    out: Path | None = None,
    limit: Count | None = None,
    split: Literal["train", "validation", "test", "all"] | None = None,
    save: Path | None = None,
    bertscore: bool | None = None,
    wandb: str | None = None,
    seed: int = 0,
    figures: bool = True,
    dataset_flags: DatasetFlags = DatasetFlags(),
    model_flags: ModelFlags = ModelFlags(),
    judge_flags: JudgeFlags = JudgeFlags(),
    run_flags: RunFlags = RunFlags(),
) -> int:
    """Test whether a model picks the right tool among its near-synonyms. Repeat a command to resume it.

    Parameters
    ----------
    source
        A domain folder, or a saved dataset. The bundled business-intelligence domain if not given.
    out
        The run folder, which gets report.json and report.html. One under runs/ if not given.
    limit
        The size of a stratified subset. All rows of the split if not given; a higher limit extends the run.
    split
        test if not given, or all with --save or for a dataset that has no splits.
    save
        Write the rows to this JSON Lines file, and ask no model.
    bertscore
        Score the reasoning against the reference with DistilBERT. On for hf: models, and off for served ones.
    wandb
        Also log the scores to this Weights & Biases project.
    seed
        Decides the rows, the splits and a local model's samples.
    figures
        Save the charts as PNG and PDF too.
    """
    whole = dataset_flags.load(source, seed)
    split = split or ("all" if save or not any(row.split for row in whole.rows) else "test")
    dataset = (whole if split == "all" else whole.part(split)).subset(limit, seed)
    if save:
        refuse_given("has no effect with --save", model_flags, judge_flags, run_flags)
        if out or wandb or bertscore:
            raise InputError("--save takes no --out, --wandb or --bertscore")
        return _save(dataset, save)

    options, tracker, exact = run_flags.options(), Tracker(wandb) if wandb else None, model_flags.choice == "exact"
    if exact and (bertscore or judge_flags.judge):
        raise InputError("--choice exact gives no reasoning, so there is nothing for --judge or --bertscore")
    model = _load(model_flags, seed)
    identity = identity_of(model, whole)
    evaluation = Evaluation(model, dataset, identity, out or Path("runs") / f"confusion-{folder_name(model, identity)}")
    graders = Graders(judge_flags.load(seed), model.name.startswith("hf:") if bertscore is None else bertscore)
    if run_flags.dry_run:
        show_forecast(
            evaluation.forecast(options, graders), ["The judge's requests are not counted."] * bool(graders.judge)
        )
        return DONE
    evaluation.run(options, graders)
    report = publish_confusion([evaluation.folder], evaluation.folder, figures)
    if tracker:
        tracker.log(report["label"], report, evaluation.folder)
    return DONE if report["complete"] else stop_incomplete(report["stopped"], report["outcomes"]["error"])


def publish_confusion(runs: Sequence[Path], folder: Path, figures: bool, **more: object) -> Json:
    scores = [ConfusionScores(run) for run in runs]
    report = (scores[0].to_json() if len(scores) == 1 and not more else compare(scores)) | more
    publish(folder, report, describe_confusion(report), figures)
    return report


def _load(flags: ModelFlags, seed: int) -> Model:
    """A local model decodes greedily, unless it is told otherwise."""
    if flags.protocol:
        raise InputError("--protocol has no effect here: the tools are listed in the prompt, and named in JSON")
    if (flags.model or DEFAULT_MODEL).startswith("hf:") and flags.choice != "exact":
        limit = flags.max_tokens or _LOCAL_REPLY
        flags = replace(flags, choice="sample", temperature=flags.temperature or 0, max_tokens=limit)
    return flags.load(seed)


def _save(dataset: Dataset, path: Path) -> int:
    if path.suffix.lower() != ".jsonl":
        raise InputError(f"--save {path}: the name should end in .jsonl")
    dataset.save(path)
    splits = ", ".join(f"{number:,} {name}" for name, number in Counter(row.split for row in dataset.rows).items())
    say(f"Wrote {count(len(dataset.rows), 'row')} to {path} ({splits}).")
    say(f"{count(len({row.query for row in dataset.rows}), 'distinct query', 'distinct queries')}.")
    say(f"{dataset.in_group_share():.1%} of distractors are from the right tool's group.")
    return DONE
