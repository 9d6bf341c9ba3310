"""toolbias train"""

import shlex
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from toolbench.cli.commands.confusion import publish_confusion
from toolbench.cli.flags.dataset import DatasetFlags
from toolbench.cli.flags.given import refuse_flags
from toolbench.cli.flags.model import JudgeFlags
from toolbench.cli.flags.run import RunFlags
from toolbench.cli.flags.values import SEVERAL, Count, Fraction, Positive
from toolbench.cli.folders import refuse_run_folder
from toolbench.cli.launch import launchable
from toolbench.cli.shell import DONE, finish, say, stop_incomplete
from toolbench.confusion.run import Evaluation, Graders, identity_of
from toolbench.confusion.variants import PRESETS, VARIANTS, Variant, Workshop
from toolbench.core.digests import digest
from toolbench.core.store import Run
from toolbench.core.text import count
from toolbench.models.base import Choice, Dtype, ModelOptions
from toolbench.report.tracking import Tracker
from toolbench.runner.cached_model import CachedModel
from toolbench.training.record import losses, validation_losses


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
    exact, chosen, base = choice == "exact", list(dict.fromkeys(variants or VARIANTS)), PRESETS[preset]
    trained = [variant for variant in chosen if not variant.startswith("base")]
    if exact:
        _refuse("under --choice exact", judge=judge_flags.judge, max_tokens=max_tokens, bertscore=bertscore or None)
    if not judge_flags.judge:
        _refuse("without a --judge", price=run_flags.price, max_cost=run_flags.max_cost)
    if not trained:
        _refuse("without a trained variant", examples=examples, epochs=epochs, learning_rate=learning_rate)
    if _lacks("distilled", chosen):
        _refuse("without a distilled variant", alpha=alpha, distillation_temperature=distillation_temperature)
    if _lacks("big", chosen):
        _refuse("without the big model", big_model=big_model, four_bit=four_bit)
    if _lacks("small", chosen):
        _refuse("without the small model", model=model)
    recipe = replace(base.recipe, seed=seed, **_given(epochs=epochs, learning_rate=learning_rate))
    sizes = _given(small=model, big=big_model, big_in_four_bits=four_bit, examples=examples, max_tokens=max_tokens)
    settings = replace(base, recipe=recipe, **sizes, **_given(alpha=alpha, temperature=distillation_temperature))
    whole, tracker = dataset_flags.load(source, seed), Tracker(wandb) if wandb else None
    test = whole.part("test").subset(limit or settings.test_rows, seed)
    training = digest(asdict(replace(settings, max_tokens=0)), [row.id for row in whole.rows], dtype)
    folder = out or Path("runs") / f"train-{training[:8]}"
    refuse_run_folder(folder, "variants")
    workshop = Workshop(settings, whole, folder, ModelOptions(device=device, dtype=dtype, seed=seed))
    graders, options = Graders(judge_flags.load(seed), bertscore is not False), run_flags.options()
    suffix = "-exact" if exact else f"-{max_tokens}" if max_tokens else ""
    runs = {variant: folder / f"{variant}{suffix}" for variant in chosen}

    workshop.check(chosen)
    if graders.judge:
        CachedModel.beside(graders.judge, folder, options).check()
    if run_flags.dry_run:
        rows = len(whole.part("train").subset(settings.examples, seed).rows) if trained else 0
        say(f"Dry run: nothing was trained or sent. Into {folder}, with {settings.small} and {settings.big}:")
        say(f"{count(len(trained), 'variant')} to train on {count(rows, 'row')}, {count(recipe.epochs, 'time')} each.")
        say(f"{count(len(chosen), 'variant')} to test on {count(len(test.rows), 'row')}.")
        return DONE
    for variant, run in runs.items():
        built = workshop.model(variant, exact)
        left = options.left_after(folder, graders.judge, but=run) if graders.judge else options
        Evaluation(built, test, identity_of(built, whole), run, run.name).run(left, graders)
        del built
        if stopped := Run(run).plan()["stopped"]:
            return stop_incomplete(stopped, 0)
    paths = {variant: workshop.training(variant) for variant in trained}
    curves = {name: {"losses": losses(path), "validation": validation_losses(path)} for name, path in paths.items()}
    notes = [f"The small model is {settings.small}, and the big one {settings.big}. No test template was trained on."]
    report = publish_confusion(list(runs.values()), folder, figures, training=curves, notes=notes)
    if tracker:
        for variant, run in runs.items():
            tracker.log(
                run.name, report["variants"][run.name], folder, losses(paths[variant]) if variant in paths else ()
            )
    if trained:
        command = ["toolbias", "audit", "--model", f"hf:{workshop.adapter(trained[0])}"]
        say(f"An adapter is a model in every command: {shlex.join(command)}")
    return finish(sum(scores["outcomes"]["error"] for scores in report["variants"].values()))


def _refuse(reason: str, **flags: object) -> None:
    refuse_flags(f"has no effect {reason}", **flags)


def _lacks(word: str, variants: Sequence[str]) -> bool:
    return not any(word in variant for variant in variants)


def _given(**values: object) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
