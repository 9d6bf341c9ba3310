"""Audits a model with its tools' names, descriptions and parameters perturbed, and with promotional claims added.

Reads:  a benchmark: the files given, or else data/toolbench_bias_queries.benchmark.json

Writes: data/perturbations/: a run folder for the baseline and for each perturbation, report.json and report.html
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from toolbench.bias import Design
from toolbench.bias.perturbations import PROMOTIONS, STUDY_KINDS
from toolbench.bias.run import AuditSeries, default_folder
from toolbench.cli.audit_inputs import read_benchmark
from toolbench.cli.dry_run import show_forecast
from toolbench.cli.flags.model import ModelFlags
from toolbench.cli.flags.run import RunFlags
from toolbench.cli.flags.values import Count, Names, Paths, Switch
from toolbench.cli.folders import refuse_run_folder
from toolbench.cli.shell import DONE, finish, publish
from toolbench.cli.stage import BENCHMARK, PERTURBATIONS, run_stage
from toolbench.core.errors import InputError
from toolbench.explain.experiment_view import describe_perturbations
from toolbench.explain.perturbed_audits import PerturbedAudits, Targets
from toolbench.models import prompts
from toolbench.models.base import BatchModel
from toolbench.runner.forecast import added_up


def main(
    *files: Path,
    only: Names = (),
    thorough: Switch = False,
    baseline: Path | None = None,
    out: Path | None = None,
    limit: Count | None = None,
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
    system_prompt
        base, similar, adjusted, or a text file.
    seed
        Decides the random names and texts, the order of queries, and a local model's samples.
    figures
        Save the charts as PNG and PDF too.
    definitions
        ToolBench query files or a tool tree, which give the parameters of a cluster file's endpoints.
    """
    known, root = [*STUDY_KINDS, *PROMOTIONS], PERTURBATIONS.output(out)
    if unknown := [kind for kind in only if kind not in known]:
        raise InputError(f"--only {unknown[0]}: the perturbations are {', '.join(known)}")
    refuse_run_folder(root, "perturbations")
    benchmark = read_benchmark(files or [BENCHMARK.input(None)], definitions)
    design, model = Design(benchmark, prompts.system_prompt(system_prompt), seed=seed), model_flags.load(seed)
    # A local model's samples follow its seed, so a rerun with the same one would show no noise.
    rerun = model if not isinstance(model, BatchModel) else None if model.exact else model_flags.load(seed + 1)
    audits = PerturbedAudits(
        model, rerun, design, only or known, thorough, AuditSeries(root, limit, run_flags.options())
    )
    folder = baseline or root / f"baseline-{default_folder(model, design).name[-8:]}"
    if run_flags.dry_run:
        stand_ins: Targets = {cluster.id: [tool.id for tool in cluster.tools[:2]] for cluster in benchmark.clusters}
        runs = [(model, design, folder), *(planned[1:] for planned in audits.plan(stand_ins))]
        forecasts = [audits.series.forecast(*run) for run in runs]
        show_forecast(
            added_up(forecasts), ["Runs that aim at one tool are counted whole, since the baseline names it."]
        )
        return DONE
    report = audits.run(folder)
    publish(root, report, describe_perturbations(report), figures)
    return finish(report["failed"])


if __name__ == "__main__":
    raise SystemExit(run_stage(main, __doc__))
