"""The cost benchmark for a program or a notebook."""

from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from toolbench.core.errors import Argument, InputError, refuse_below
from toolbench.core.store import is_run
from toolbench.cost.board import RankingRules
from toolbench.cost.configuration import Configuration
from toolbench.cost.result import CostResult, ScoreRule
from toolbench.cost.run import CostBenchmark
from toolbench.cost.task_file import load_tasks
from toolbench.models.base import refuse_exact
from toolbench.runner.benchmark import run_benchmark
from toolbench.runner.options import RunOptions


def run_cost(
    configurations: Sequence[Configuration],
    folder: Path | str,
    *,
    tasks: Path | str | None = None,
    tools: Path | str | None = None,
    limit: int | None = None,
    repeats: int = 1,
    seed: int = 0,
    score: ScoreRule = "strict",
    options: RunOptions | None = None,
) -> CostResult:
    """Run what `folder` lacks, and give the contents of report.json. `tasks` and `tools` are files, or the bundled."""
    refuse_below(1, limit=limit, repeats=repeats)
    if score not in get_args(ScoreRule):
        raise InputError(Argument("score", score), f": should be {' or '.join(get_args(ScoreRule))}")
    if options and options.price:
        raise InputError(Argument("options"), " can have no price here; each configuration has its own")
    for configuration in configurations:
        refuse_exact(configuration.model)

    task_set = load_tasks(Path(tasks) if tasks else None, Path(tools) if tools else None)
    benchmark = CostBenchmark(
        configurations=configurations,
        task_set=task_set.first(limit),
        folder=Path(folder),
        is_one_run=len(configurations) == 1 and is_run(Path(folder)),
        repeats=repeats,
        seed=seed,
        rules=RankingRules(score),
    )

    runs = {job.folder for job in benchmark.plan()}
    if not runs or len(runs) < len(configurations):
        raise InputError(
            Argument("configurations"), " should be one or more, and differ in their model or its settings"
        )
    return run_benchmark(benchmark, options)
