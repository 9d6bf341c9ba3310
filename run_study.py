"""Runs stages 1 to 6 in order, and gathers their figures. Repeat the command to resume it.

Reads:  a catalogue, or the example one

Writes: runs/study-SIZE/: every stage's files and report, and figures/
"""

import os
import re
import runpy
import shlex
import shutil
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from toolbench import cli
from toolbench.bias.manifest import AuditSession
from toolbench.cli.defaults import FIRST, defaults_of
from toolbench.cli.flags.given import as_arguments
from toolbench.cli.flags.model import ModelFlags
from toolbench.cli.flags.run import RunFlags
from toolbench.cli.flags.values import Count, Paths
from toolbench.cli.launch import launchable
from toolbench.cli.shell import DONE, call, say
from toolbench.cli.stage import CLUSTERS, run_stage, stage_app
from toolbench.cli.study_steps import SIZES, SMALL_MODEL, StudyPlan, StudyStep
from toolbench.core.errors import IncompleteError, InputError
from toolbench.core.store import Run, open_run
from toolbench.core.text import count
from toolbench.models.base import model_identity
from toolbench.runner.runner import Runner

ROOT = Path(__file__).resolve().parent
_MAY_HOLD_A_KEY = re.compile(r"^(--base-url=(?=.*[@?])|--extra-body=).*", re.DOTALL)


@launchable
def main(
    *,
    size: Literal["tiny", "cpu", "full"] = "cpu",
    catalogue: Paths = (),
    queries: Count | None = None,
    train_model: str | None = None,
    pretraining: bool = True,
    out: Path | None = None,
    seed: int = 0,
    model_flags: ModelFlags = ModelFlags(),
    run_flags: RunFlags = RunFlags(),
) -> int:
    """
    Parameters
    ----------
    size
        cpu: 10 queries a cluster, and SmolLM2-135M unless --model is given. full: 100 queries, and the study's
        pre-training, which needs a GPU. tiny: a check that every stage runs.
    catalogue
        A ToolBench tool tree, or any tool files. --model then judges the clusters and writes the queries.
    queries
        Queries for each cluster, in place of the size's.
    train_model
        The hf: model to pre-train, in place of the size's.
    pretraining
        --no-pretraining leaves that experiment out.
    out
        The workspace of all stages. runs/study-SIZE if not given.
    seed
        Given to every stage.
    """
    options = run_flags.options()
    if train_model and not pretraining:
        raise InputError("--train-model has no effect with --no-pretraining")
    if catalogue and run_flags.dry_run:
        raise InputError("--dry-run needs the queries, which --catalogue has a model write; try it on each stage")

    out = out or Path("runs", f"study-{size}")
    chosen = replace(SIZES[size], queries=queries or SIZES[size].queries)
    flags = replace(model_flags, model=model_flags.model or SMALL_MODEL)

    training = None
    if pretraining:
        trained = ModelFlags(model=train_model, device=flags.device, dtype=flags.dtype)
        training = [*chosen.pretraining.split(), *as_arguments(trained)]
        if not str(flags.model).startswith("hf:"):  # the device and dtype are then for the trained model alone
            flags = replace(flags, device=None, dtype=None)

    is_exact = flags.name.startswith("hf:") and flags.choice != "sample"
    if is_exact and defaults_of(out) is FIRST:  # a step that has not begun would take the new default
        flags = replace(flags, scoring=flags.scoring or FIRST.scoring)

    plan = StudyPlan(chosen, out, catalogue, flags, flags.load(seed), training, seed)
    identity = {
        "kind": "study",
        "size": size,
        "model": model_identity(plan.model),
        "catalogue": [str(path.resolve()) for path in catalogue],
        "queries": chosen.queries,
        "seed": seed,
    }
    has_begun = (out / CLUSTERS.name).exists()
    if has_begun:
        Run(out / "settings").check(identity)

    if run_flags.dry_run:
        with TemporaryDirectory() as scratch:
            workspace = out if has_begun else Path(scratch)
            return _run_steps(replace(plan, out=workspace), run_flags)

    with plan.model:  # each step loads its own
        Runner(plan.model, options).check()
    with open_run(out / "settings", identity):
        code = _run_steps(plan, run_flags)

    _gather_figures(out)
    if code:
        raise IncompleteError("some trials failed, as the steps above say")
    return DONE


def _run_steps(plan: StudyPlan, run_flags: RunFlags) -> int:
    """A trial that fails for good holds up no later step. Whatever stops a run stops the study."""
    os.environ["TOOLBIAS_DATA"] = str(plan.out)
    for step in plan.building():
        _run_step(step, plan, run_flags)

    worst = DONE
    for step in plan.measuring():
        if run_flags.dry_run and not step.spends_in:
            continue

        code = _run_step(step, plan, run_flags)
        if code and _is_stopped_audit(step):
            raise IncompleteError("the first audit stopped")
        worst = max(worst, code)
    return worst


def _is_stopped_audit(step: StudyStep) -> bool:
    if step.script != "audit" or not step.spends_in:
        return False
    latest = Run(step.spends_in).sessions_as(AuditSession)[-1]
    return bool(latest.get("stopped"))


def _run_step(step: StudyStep, plan: StudyPlan, run_flags: RunFlags) -> int:
    """In this process, which spares each step the time that torch takes to import."""
    arguments = [str(argument) for argument in step.arguments]
    if step.spends_in:
        left = run_flags.options().left_after(plan.out, plan.model, but=step.spends_in)
        arguments += as_arguments(replace(run_flags, max_cost=left.max_cost))

    is_stage = step.script.endswith(".py")
    program = "python" if is_stage else "toolbias"
    shown = [_MAY_HOLD_A_KEY.sub(r"\1...", argument) for argument in arguments]
    print()
    say(f"$ {shlex.join([program, step.script, *shown])}")

    if not is_stage:
        return call(cli.make_app(), [step.script, *arguments])
    stage = runpy.run_path(str(ROOT / step.script))
    return call(stage_app(stage["main"], None), arguments)


def _gather_figures(out: Path) -> None:
    gathered = out / "figures"
    shutil.rmtree(gathered, ignore_errors=True)
    gathered.mkdir()

    print()
    oldest_first = sorted(out.glob("*/figures"), key=lambda folder: folder.stat().st_mtime)
    for folder in oldest_first:
        for figure in folder.iterdir():
            name = figure.name.removeprefix("plot-")
            shutil.copy(figure, gathered / f"{folder.parent.name}-{name}")
        say(f"Report: {folder.with_name('report.html')}")

    images = list(gathered.glob("*.png"))
    say(f"{count(len(images), 'figure')}, as PNG and PDF: {gathered}")


if __name__ == "__main__":
    raise SystemExit(run_stage(main, __doc__))
