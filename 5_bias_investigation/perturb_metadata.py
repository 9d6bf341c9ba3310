"""Audits a model with its tools' names, descriptions and parameters perturbed, and with promotional claims added.

Reads:  a benchmark: the files given, or else data/toolbench_bias_queries.benchmark.json

Writes: data/perturbations/: a run folder for the baseline and for each perturbation, report.json and report.html
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from toolbench.bias import Design
from toolbench.bias.orderings import Ordering
from toolbench.bias.perturbations import PROMOTIONS, STUDY_KINDS
from toolbench.bias.run import AuditSeries
from toolbench.bias.score import ordering_of
from toolbench.cli.audit_inputs import read_benchmark
from toolbench.cli.dry_run import show_forecast
from toolbench.cli.flags.model import ModelFlags
from toolbench.cli.flags.run import RunFlags
from toolbench.cli.flags.values import Count, Names, Paths, Switch
from toolbench.cli.folders import refuse_run_folder
from toolbench.cli.shell import DONE, finish, publish
from toolbench.cli.stage import BENCHMARK, PERTURBATIONS, run_stage
from toolbench.core.errors import InputError
from toolbench.explain.perturbed.audits import PerturbedAudits
from toolbench.explain.perturbed.view import describe_perturbations
from toolbench.models import prompts
from toolbench.models.base import BatchModel, Model, is_exact

_KINDS = [*STUDY_KINDS, *PROMOTIONS]


def main(
    *files: Path,
    only: Names = (),
    thorough: Switch = False,
    baseline: Path | None = None,
    out: Path | None = None,
    limit: Count | None = None,
    ordering: Ordering | None = None,
    system_prompt: str = "base",
    seed: int = 0,
    figures: bool = True,
    definitions: Paths = (),
    model_flags: ModelFlags = ModelFlags(),
    run_flags: RunFlags = RunFlags(),
) -> int:
    """
    Parameters
    ----------
    files
        Benchmark files, or the study's cluster and query files.
    only
        Some of tool-to-id, tool-to-shuffled, tool-to-id-prom, desc-scramble, param-scramble, desc-param-scramble,
        desc-scramble-prom, desc-swap, full-scramble, all-but-one-scramble, and promote-assertive, -popularity,
        -maintenance, -example and -padding. All if not given.
    thorough
        Replace both halves of a ToolBench name, and keep the length of scrambled text.
    baseline
        The folder of an audit with the same benchmark and settings, to use and extend as the baseline.
    out
        The folder for the runs and the report.
    limit
        Queries per cluster. All if not given.
    ordering
        As in an audit. That of --baseline if not given, or else alternating. cycle is the study's rotation.
    system_prompt
        base, similar, adjusted, or a text file.
    seed
        Decides the random names and texts, the order of queries, and a local model's samples.
    figures
        Save the charts as PNG and PDF too.
    definitions
        ToolBench query files or a tool tree, which give the parameters of a cluster file's endpoints.
    """
    for kind in only:
        if kind not in _KINDS:
            raise InputError(f"--only {kind}: the perturbations are {', '.join(_KINDS)}")
    root = PERTURBATIONS.output(out)
    refuse_run_folder(root, "perturbations")

    benchmark = read_benchmark(files or [BENCHMARK.input(None)], definitions)
    model_flags = model_flags.for_folders(root, baseline)
    ordering = ordering or ordering_of(baseline) or model_flags.defaults.ordering
    design = Design(benchmark, prompts.system_prompt(system_prompt), ordering, seed)
    model = model_flags.load(seed)
    rerun = _model_for_rerun(model, model_flags, seed)

    series = AuditSeries(root, limit, run_flags.options(may_batch=True))
    audits = PerturbedAudits(model, rerun, design, only or _KINDS, thorough, series)
    baseline = baseline or series.folder_for("baseline", model, design)
    if run_flags.dry_run:
        note = "Runs that aim at one tool are counted whole, since the baseline names it."
        show_forecast(audits.forecast(baseline), [note])
        return DONE

    with model:
        report = audits.run(baseline)
    publish(root, report, describe_perturbations(report), figures)
    return finish(report["failed"])


def _model_for_rerun(model: Model, flags: ModelFlags, seed: int) -> Model | None:
    if is_exact(model):
        return None
    if not isinstance(model, BatchModel):
        return model
    # A local model's samples follow its seed, so a rerun with the same one would show no noise.
    return flags.load(seed + 1)


if __name__ == "__main__":
    raise SystemExit(run_stage(main, __doc__))
