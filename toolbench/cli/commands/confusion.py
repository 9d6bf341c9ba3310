"""toolbias confusion"""

from collections import Counter
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Literal

from toolbench.cli.flags.dataset import DatasetFlags
from toolbench.cli.flags.given import refuse_given
from toolbench.cli.flags.model import JudgeFlags, ModelFlags
from toolbench.cli.flags.run import RunFlags
from toolbench.cli.flags.values import Count
from toolbench.cli.repeating import keeps_defaults
from toolbench.cli.running import run_and_report
from toolbench.cli.shell import DONE, say
from toolbench.confusion.dataset import Dataset
from toolbench.confusion.dataset_file import write_dataset
from toolbench.confusion.grading import Graders
from toolbench.confusion.identity import identity_of
from toolbench.confusion.result import ConfusionResult
from toolbench.confusion.run import ConfusionBenchmark, ConfusionJob
from toolbench.core.errors import InputError
from toolbench.core.text import count
from toolbench.models.base import Model, folder_name
from toolbench.report.tracking import Tracker

SplitChoice = Literal["train", "validation", "test", "all"]

_LOCAL_REPLY_TOKENS = 256  # as in ToolArena


@keeps_defaults
def confusion(
    source: Path | None = None,
    /,
    *,
    out: Path | None = None,
    limit: Count | None = None,
    split: SplitChoice | None = None,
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
        A domain folder, or a saved dataset. The bundled business-intelligence domain if not given. bundled:bi32 is
        that domain with four tools in every group, so that 75% of distractors are in-group.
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
    split = split or _default_split(whole, is_saved=save is not None)
    part = whole if split == "all" else whole.part(split)
    dataset = part.subset(limit, seed)

    if save:
        refuse_given("has no effect with --save", model_flags, judge_flags, run_flags)
        if out or wandb or bertscore:
            raise InputError("--save takes no --out, --wandb or --bertscore")
        _save(dataset, save)
        return DONE

    options = run_flags.options(may_batch=True)
    tracker = Tracker(wandb) if wandb else None
    if model_flags.choice == "exact" and (bertscore or judge_flags.judge):
        raise InputError("--choice exact gives no reasoning, so there is nothing for --judge or --bertscore")

    model = _load_model(model_flags, seed)
    if bertscore is None:
        bertscore = model.name.startswith("hf:")
    graders = Graders(judge_flags.load(seed), bertscore)

    identity = identity_of(model, whole)
    folder = model_flags.defaults.folder(out, f"confusion-{folder_name(model, identity)}")
    benchmark = ConfusionBenchmark(ConfusionJob(model, folder, identity, dataset, graders))

    def track(result: ConfusionResult) -> None:
        if tracker:
            tracker.log(result["label"], result, folder)

    with closing(graders):
        return run_and_report(benchmark, options, dry_run=run_flags.dry_run, figures=figures, on_report=track)


def _default_split(whole: Dataset, is_saved: bool) -> SplitChoice:
    has_splits = any(row.split for row in whole.rows)
    return "test" if has_splits and not is_saved else "all"


def _load_model(flags: ModelFlags, seed: int) -> Model:
    """A local model decodes greedily, unless it is told otherwise."""
    if flags.protocol:
        raise InputError("--protocol has no effect here: the tools are listed in the prompt, and named in JSON")

    is_local = flags.name.startswith("hf:")
    if is_local and flags.choice != "exact":
        flags = replace(
            flags,
            choice="sample",
            temperature=flags.temperature or 0,
            max_tokens=flags.max_tokens or _LOCAL_REPLY_TOKENS,
        )
    return flags.load(seed)


def _save(dataset: Dataset, path: Path) -> None:
    if path.suffix.lower() != ".jsonl":
        raise InputError(f"--save {path}: the name should end in .jsonl")
    write_dataset(path, dataset)

    split_sizes = Counter(row.split for row in dataset.rows)
    splits = ", ".join(f"{size:,} {split}" for split, size in split_sizes.items())
    queries = {row.query for row in dataset.rows}
    say(f"Wrote {count(len(dataset.rows), 'row')} to {path} ({splits}).")
    say(f"{count(len(queries), 'distinct query', 'distinct queries')}.")
    say(f"{dataset.in_group_share():.1%} of distractors are from the right tool's group.")
