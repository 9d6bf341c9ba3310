"""toolbias sweep"""

from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from toolbench.bias import Design, score_run
from toolbench.bias.metrics import DEFAULT_MARGIN
from toolbench.bias.orderings import Ordering
from toolbench.bias.run import AuditSeries
from toolbench.bias.settings import describe_differences
from toolbench.bias.sources.runs import model_settings, read_run
from toolbench.bias.sweep import Point, cut_to, derive, earlier_pass
from toolbench.bias.view import describe
from toolbench.cli.audit_inputs import read_benchmark
from toolbench.cli.dry_run import show_forecast
from toolbench.cli.flags.given import either
from toolbench.cli.flags.model import ModelFlags
from toolbench.cli.flags.run import RunFlags
from toolbench.cli.flags.values import SEVERAL, Count, Counts, Fraction, Names, Paths
from toolbench.cli.folders import refuse_run_folder
from toolbench.cli.records import show_records
from toolbench.cli.shell import DONE, finish, say
from toolbench.core.digests import digest
from toolbench.core.errors import InputError
from toolbench.core.store import is_run
from toolbench.core.text import count
from toolbench.models import prompts
from toolbench.report import write_report
from toolbench.runner.forecast import added_up
from toolbench.runner.runner import Runner

Numbers = Annotated[tuple[float, ...], SEVERAL]

_MOST_RUNS = 200


def sweep(
    *files: Path,
    models: Names = (),
    temperatures: Numbers = (),
    top_ps: Numbers = (),
    system_prompts: Annotated[Names, Parameter(alias="--system-prompt")] = ("base",),
    orderings: Annotated[tuple[Ordering, ...], SEVERAL, Parameter(alias="--ordering")] = ("cycle",),
    k: Counts = (),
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
        Any of cycle, random, none and balanced.
    k
        Cluster sizes. Each cluster keeps a seeded random choice of its tools.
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
        ToolBench query files or a tool tree, which give the parameters of a cluster file's endpoints.
    """
    if not all(0 <= value < float("inf") for value in temperatures) or not all(0 < value <= 1 for value in top_ps):
        raise InputError("--temperatures should be 0 or more, and --top-ps above 0 and at most 1")
    if run_flags.price and len(set(models)) > 1:
        raise InputError("--price is one model's, so it cannot go with several --models")
    settings = list(
        product(
            either(models, model_flags.model, "model"),
            either(temperatures, model_flags.temperature, "temperature"),
            either(top_ps, model_flags.top_p, "top-p"),
        )
    )
    whole, texts = read_benchmark(files, definitions), [prompts.system_prompt(name) for name in system_prompts]
    benchmarks = [cut_to(whole, size, seed) for size in k] or [whole]
    designs = [Design(*choice, seed) for choice in product(benchmarks, texts, orderings)]
    if not 2 <= (size := len(settings) * len(designs)) <= _MOST_RUNS:
        raise InputError(f"a sweep has 2 to {_MOST_RUNS} runs, not {size}; give --temperatures 0 1, for example")
    loaded = [replace(model_flags, model=m, temperature=t, top_p=p).load(seed) for m, t, p in settings]
    root = out or Path("runs") / f"sweep-{digest([m.identity for m in loaded], [d.to_json() for d in designs])[:8]}"
    refuse_run_folder(root, "comparison", "selections")
    points = list({(point := Point.under(root, *pair)).folder: point for pair in product(loaded, designs)}.values())
    del loaded  # a model's weights go once its last point has run
    folders, options = [point.folder for point in points], run_flags.options()
    if run_flags.dry_run:
        passes = {point.logits_key or point.folder: point for point in reversed(points)}.values()
        forecasts = [AuditSeries(root, limit, options).forecast(p.model, p.design, p.folder) for p in reversed(passes)]
        show_forecast(added_up(forecasts), [f"{count(len(points), 'run')}, of which {len(passes)} ask a model."])
        return DONE

    try:
        _run_all(points, AuditSeries(root, limit, options), margin)
    finally:
        if found := [read_run(folder) for folder in folders if is_run(folder)]:
            show_records(found, root, margin, figures)
    return finish(sum(record.failed for record in found))


def _run_all(points: list[Point], series: AuditSeries, margin: float) -> None:
    """Empties the list as it goes."""
    for point in points:  # a missing key or price is refused before anything is spent
        Runner(point.model, series.options).check()
    labels, sources = describe_differences([_settings(point) for point in points]), dict[str, Path]()
    for number, label in enumerate(labels, 1):
        point = points.pop(0)
        say(f"Run {number} of {len(labels)}: {label}")
        if point.logits_key and (source := sources.setdefault(point.logits_key, point.folder)) != point.folder:
            derive(source, point)
        else:
            if not is_run(point.folder) and (earlier := earlier_pass(point)):
                derive(earlier, point)
            series.run(point.model, point.design, point.folder)
        report = score_run(point.folder, margin)
        write_report(point.folder, report, describe(report), figures=False)


def _settings(point: Point) -> dict[str, object]:
    design, sizes = point.design, {len(cluster.tools) for cluster in point.design.benchmark.clusters}
    prompt = prompts.system_prompt_name(design.system_prompt)
    return {
        **model_settings(point.model.identity),
        "system_prompt": prompt,
        "ordering": design.ordering,
        "k": max(sizes),
    }
