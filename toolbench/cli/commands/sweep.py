"""toolbias sweep"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, product
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from toolbench.bias import Design
from toolbench.bias.metrics import DEFAULT_MARGIN
from toolbench.bias.orderings import Ordering
from toolbench.bias.own_perturbation import perturbed
from toolbench.bias.sweep import Sweep, SweepJob, cut_to, started_runs
from toolbench.cli.audit_inputs import read_benchmark
from toolbench.cli.dry_run import show_forecast
from toolbench.cli.flags.given import either
from toolbench.cli.flags.model import ModelFlags
from toolbench.cli.flags.run import RunFlags
from toolbench.cli.flags.spelling import arguments_from
from toolbench.cli.flags.values import SEVERAL, Count, Counts, Fraction, Names, Paths
from toolbench.cli.folders import refuse_run_folder
from toolbench.cli.records import show_records
from toolbench.cli.repeating import keeps_defaults
from toolbench.cli.shell import DONE, say, stop_incomplete
from toolbench.core.digests import digest
from toolbench.core.errors import InputError
from toolbench.core.text import count
from toolbench.models import prompts
from toolbench.models.base import Model
from toolbench.runner.benchmark import run_jobs
from toolbench.runner.forecast import added_up
from toolbench.runner.options import RunOptions

Numbers = Annotated[tuple[float, ...], SEVERAL]

_MOST_RUNS = 200


@keeps_defaults
def sweep(
    *files: Path,
    models: Names = (),
    temperatures: Numbers = (),
    top_ps: Numbers = (),
    system_prompts: Annotated[Names, Parameter(alias="--system-prompt")] = ("base",),
    orderings: Annotated[tuple[Ordering, ...], SEVERAL, Parameter(alias="--ordering")] = (),
    k: Counts = (),
    perturbations: Annotated[Paths, Parameter(alias="--perturbation")] = (),
    seeds: Annotated[tuple[int, ...], SEVERAL] = (),
    out: Path | None = None,
    limit: Count | None = None,
    seed: int = 0,
    margin: Fraction = DEFAULT_MARGIN,
    figures: bool = True,
    definitions: Paths = (),
    model_flags: ModelFlags = ModelFlags(),
    run_flags: RunFlags = RunFlags(),
) -> int:
    """Audit every combination of some settings, and compare the runs. Repeat a command to resume it.

    Parameters
    ----------
    files
        Benchmark files, or the study's cluster and query files. The bundled benchmark if none is given.
    models
        Several models, each as provider:name.
    temperatures
        Several temperatures. Under exact choice, one pass gives them all.
    top_ps
        Several values of top-p. The same pass gives these too.
    system_prompts
        Any of base, similar, adjusted, or text files.
    orderings
        As for an audit. alternating if not given.
    k
        Cluster sizes. Each cluster keeps a seeded random choice of its tools.
    perturbations
        Python files whose perturb(cluster, random) edits each cluster. The unperturbed benchmark is run too.
    seeds
        Repeat every combination with each of these seeds, and give the mean and deviation. --seed still decides the
        tools that --k keeps, and the perturbations.
    out
        The folder that gets a run folder for each combination, and their comparison. One under runs/ if not given.
    limit
        Queries per cluster. All if not given.
    seed
        Decides the order of queries, random orderings, the tools that --k keeps and a local model's samples.
    margin
        The size of effect that counts as bias.
    figures
        Save the comparison's charts as PNG and PDF too.
    definitions
        Tool files with fresh definitions for a saved benchmark, which keeps its groups and queries. For a cluster
        file, the ToolBench query files or tool tree that give its endpoints' parameters.
    """
    _refuse_out_of_range(temperatures, top_ps)
    if run_flags.price and len(set(models)) > 1:
        raise InputError("--price is one model's, so it cannot go with several --models")
    flags_of_each = _flags_of_each(model_flags, models, temperatures, top_ps)

    defaults = model_flags.defaults
    whole = read_benchmark(files, definitions, defaults.edition)
    texts = [prompts.system_prompt(name) for name in system_prompts]
    with arguments_from(size="--k"):
        benchmarks = [cut_to(whole, size, seed) for size in k] or [whole]
    benchmarks += [perturbed(benchmark, file, seed) for benchmark in benchmarks for file in perturbations]
    settings = product(benchmarks, texts, orderings or [defaults.ordering])
    designs = [Design(benchmark, text, ordering, seed) for benchmark, text, ordering in settings]
    if seeds and seed and not (k or perturbations):
        raise InputError("give --seed or --seeds, not both")
    repeats = list(dict.fromkeys(seeds)) or [seed]

    runs = len(flags_of_each) * len(designs) * len(repeats)
    if not 2 <= runs <= _MOST_RUNS:
        raise InputError(f"a sweep has 2 to {_MOST_RUNS} runs, not {runs}; give --temperatures 0 1, for example")

    loaded = {each: [flags.load(each) for flags in flags_of_each] for each in repeats}
    seeded = {each: [replace(design, seed=each) for design in designs] for each in repeats}
    combinations = [pair for each in repeats for pair in product(loaded[each], seeded[each])]
    folder = defaults.folder(out, _folder_name(list(chain(*loaded.values())), list(chain(*seeded.values()))))
    refuse_run_folder(folder, "comparison", "selections")

    jobs = Sweep(combinations, folder, limit, margin, announce=say).plan()
    options = run_flags.options(may_batch=True)
    if run_flags.dry_run:
        _show_forecast(jobs, options)
        return DONE

    try:
        progress = run_jobs(jobs, folder, options).progress
    finally:  # unlike other commands, a sweep reports what it has even after an error or an interrupt
        if records := started_runs(jobs):
            show_records(records, folder, margin, figures)
    return DONE if progress.is_complete else stop_incomplete(progress.stopped, progress.failed)


def _refuse_out_of_range(temperatures: Sequence[float], top_ps: Sequence[float]) -> None:
    temperatures_fit = all(0 <= temperature < math.inf for temperature in temperatures)
    top_ps_fit = all(0 < top_p <= 1 for top_p in top_ps)
    if not (temperatures_fit and top_ps_fit):
        raise InputError("--temperatures should be 0 or more, and --top-ps above 0 and at most 1")


def _flags_of_each(
    flags: ModelFlags, models: Sequence[str], temperatures: Sequence[float], top_ps: Sequence[float]
) -> list[ModelFlags]:
    """Each model at each temperature and top-p."""
    combinations = product(
        either(models, flags.model, "model"),
        either(temperatures, flags.temperature, "temperature"),
        either(top_ps, flags.top_p, "top-p"),
    )
    return [
        replace(flags, model=model, temperature=temperature, top_p=top_p) for model, temperature, top_p in combinations
    ]


def _folder_name(models: Sequence[Model], designs: Sequence[Design]) -> str:
    identities = [model.identity for model in models]
    stored_designs = [design.to_json() for design in designs]
    return f"sweep-{digest(identities, stored_designs)[:8]}"


def _show_forecast(jobs: Sequence[SweepJob], options: RunOptions) -> None:
    asking = [job for job in jobs if not job.follows]
    forecast = added_up([job.forecast(options) for job in asking])
    show_forecast(forecast, [f"{count(len(jobs), 'run')}, of which {len(asking)} ask a model."])
