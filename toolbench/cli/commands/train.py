"""toolbias train"""

import shlex
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Literal

from toolbench.cli.defaults import defaults_of
from toolbench.cli.flags.dataset import DatasetFlags
from toolbench.cli.flags.given import refuse_flags
from toolbench.cli.flags.model import JudgeFlags
from toolbench.cli.flags.run import RunFlags
from toolbench.cli.flags.values import SEVERAL, Count, Fraction, Positive
from toolbench.cli.folders import refuse_run_folder
from toolbench.cli.launch import launchable
from toolbench.cli.running import report_runs
from toolbench.cli.shell import DONE, finish, say
from toolbench.confusion.dataset import Dataset
from toolbench.confusion.grading import Graders
from toolbench.confusion.result import VariantsResult
from toolbench.confusion.variant_series import VariantSeries
from toolbench.confusion.variants import MAKEUP, PRESETS, VARIANTS, Variant, VariantsPreset
from toolbench.confusion.workshop import Workshop
from toolbench.core.digests import digest
from toolbench.core.text import count
from toolbench.models.base import Choice, Dtype, ModelOptions
from toolbench.report.tracking import Tracker


@launchable
def train(
    source: Path | None = None,
    /,
    *,
    preset: Literal["cpu", "gpu"] = "cpu",
    variants: Annotated[tuple[Variant, ...], SEVERAL] = (),
    out: Path | None = None,
    model: str | None = None,
    big_model: str | None = None,
    four_bit: bool | None = None,
    examples: Count | None = None,
    epochs: Count | None = None,
    learning_rate: Positive | None = None,
    alpha: Fraction | None = None,
    distillation_temperature: Positive | None = None,
    limit: Count | None = None,
    choice: Choice = "sample",
    max_tokens: Count | None = None,
    bertscore: bool | None = None,
    wandb: str | None = None,
    device: str | None = None,
    dtype: Dtype | None = None,
    seed: int = 0,
    figures: bool = True,
    dataset_flags: DatasetFlags = DatasetFlags(),
    judge_flags: JudgeFlags = JudgeFlags(),
    run_flags: RunFlags = RunFlags(),
) -> int:
    """Fine-tune and distil local models to tell near-miss tools apart, and compare them. Repeat a command to resume it.

    Parameters
    ----------
    source
        A domain folder, or a saved dataset. The bundled business-intelligence domain if not given.
    preset
        cpu: SmolLM2 135M and 360M, in about an hour on 2 cores. gpu: Qwen2.5 0.5B, and 7B in 4 bits.
    variants
        All six if not given.
    out
        The folder that gets adapters/, report.json and report.html. One under runs/ if not given.
    model
        hf:name of the small model. This flag and the next eight replace the preset's values.
    big_model
        hf:name of the big model, which is also the teacher.
    four_bit
        Load the big model in 4 bits.
    examples
        The number of training rows.
    epochs
        Passes over them.
    learning_rate
        At its peak.
    alpha
        In distillation, the weight of the reference reply. The teacher has the rest.
    distillation_temperature
        Softens the teacher's and the student's probabilities.
    limit
        The number of test rows.
    choice
        Evaluate free replies, or only the accuracy by exact choice, which is faster.
    max_tokens
        The output limit of a reply in the evaluation.
    bertscore
        Score the reasoning against the reference with DistilBERT. On if not given.
    wandb
        Also log losses and scores to this Weights & Biases project.
    device
        cpu, cuda, cuda:1 or mps. The fastest present if not given.
    dtype
        Half precision on CUDA and float32 elsewhere, if not given.
    seed
        Decides the rows, the splits and the order of training.
    figures
        Save the charts as PNG and PDF too.
    """
    chosen = list(dict.fromkeys(variants or VARIANTS))
    makeups = [MAKEUP[variant] for variant in chosen]
    if choice == "exact":
        _refuse("under --choice exact", judge=judge_flags.judge, max_tokens=max_tokens, bertscore=bertscore or None)
    if not judge_flags.judge:
        _refuse("without a --judge", price=run_flags.price, max_cost=run_flags.max_cost)
    if not any(makeup.is_trained for makeup in makeups):
        _refuse("without a trained variant", examples=examples, epochs=epochs, learning_rate=learning_rate)
    if not any(makeup.teacher for makeup in makeups):
        _refuse("without a distilled variant", alpha=alpha, distillation_temperature=distillation_temperature)
    if not any(makeup.uses("big") for makeup in makeups):
        _refuse("without the big model", big_model=big_model, four_bit=four_bit)
    if not any(makeup.uses("small") for makeup in makeups):
        _refuse("without the small model", model=model)

    defaults = PRESETS[preset]
    recipe = replace(
        defaults.recipe,
        seed=seed,
        epochs=epochs or defaults.recipe.epochs,
        learning_rate=learning_rate or defaults.recipe.learning_rate,
    )
    settings = replace(
        defaults,
        recipe=recipe,
        small=defaults.small if model is None else model,
        big=defaults.big if big_model is None else big_model,
        big_in_four_bits=defaults.big_in_four_bits if four_bit is None else four_bit,
        examples=examples or defaults.examples,
        max_tokens=max_tokens or defaults.max_tokens,
        alpha=defaults.alpha if alpha is None else alpha,
        temperature=distillation_temperature or defaults.temperature,
    )

    whole = dataset_flags.load(source, seed)
    tracker = Tracker(wandb) if wandb else None
    test = whole.part("test").subset(limit or settings.test_rows, seed)
    folder = out or _default_folder(settings, whole, dtype)
    refuse_run_folder(folder, "variants")

    scoring = defaults_of(folder).scoring
    series = VariantSeries(
        workshop=Workshop(settings, whole, folder, ModelOptions(device=device, dtype=dtype, seed=seed), scoring),
        variants=chosen,
        test=test,
        graders=Graders(judge_flags.load(seed), bertscore=bertscore is not False),
        exact=choice == "exact",
        run_suffix=_run_suffix(choice, max_tokens),
    )
    with closing(series.graders):
        return _run(series, run_flags, tracker, figures)


def _run(series: VariantSeries, run_flags: RunFlags, tracker: Tracker | None, figures: bool) -> int:
    options = run_flags.options()
    series.check(options)
    if run_flags.dry_run:
        _show_dry_run(series)
        return DONE

    failed = series.run(options)
    runs = [series.run_folder(variant) for variant in series.variants]
    result = report_runs(series, runs, series.folder, figures)
    if tracker:
        _track(tracker, series, result)

    if series.trained:
        adapter = series.workshop.adapter_folder(series.trained[0])
        command = shlex.join(["toolbias", "audit", "--model", f"hf:{adapter}"])
        say(f"An adapter is a model in every command: {command}")
    return finish(failed)


def _refuse(reason: str, **flags: object) -> None:
    refuse_flags(f"has no effect {reason}", **flags)


def _default_folder(settings: VariantsPreset, whole: Dataset, dtype: Dtype | None) -> Path:
    """Named after what decides the training, so that a test with another output limit finds the same adapters."""
    for_training = replace(settings, max_tokens=0)
    row_ids = [row.id for row in whole.rows]
    fingerprint = digest(asdict(for_training), row_ids, dtype)
    return Path("runs") / f"train-{fingerprint[:8]}"


def _run_suffix(choice: Choice, max_tokens: int | None) -> str:
    if choice == "exact":
        return "-exact"
    return f"-{max_tokens}" if max_tokens else ""


def _show_dry_run(series: VariantSeries) -> None:
    preset = series.workshop.preset
    say(f"Dry run: nothing was trained or sent. Into {series.folder}, with {preset.small} and {preset.big}:")

    rows = series.workshop.training_rows().rows if series.trained else []
    passes = count(preset.recipe.epochs, "time")
    say(f"{count(len(series.trained), 'variant')} to train on {count(len(rows), 'row')}, {passes} each.")
    say(f"{count(len(series.variants), 'variant')} to test on {count(len(series.test.rows), 'row')}.")


def _track(tracker: Tracker, series: VariantSeries, result: VariantsResult) -> None:
    for variant in series.variants:
        label = series.run_folder(variant).name
        curves = result["training"].get(variant)
        losses = curves["losses"] if curves else []
        tracker.log(label, result["variants"][label], series.folder, losses)
