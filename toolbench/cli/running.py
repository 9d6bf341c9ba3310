"""The one place that runs any benchmark and reports it."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from toolbench.cli.dry_run import show_forecast
from toolbench.cli.shell import DONE, publish, stop_incomplete
from toolbench.runner.benchmark import Benchmark, Result, Scorer, run_jobs
from toolbench.runner.forecast import added_up
from toolbench.runner.options import RunOptions
from toolbench.runner.unstored import unstored_under


def run_and_report(
    benchmark: Benchmark[Result],
    options: RunOptions,
    *,
    dry_run: bool = False,
    figures: bool = True,
    on_report: Callable[[Result], None] | None = None,
    gate: Callable[[Result], int] | None = None,
) -> int:
    """Run what the benchmark's folders lack, write and print its report, and give the exit code.

    `on_report` gets every result. `gate` gets only that of a complete run, and gives the exit code for it.
    """
    jobs = benchmark.plan()
    if dry_run:
        forecast = added_up([job.forecast(options) for job in jobs])
        notes = dict.fromkeys(note for job in jobs for note in job.notes())
        show_forecast(forecast, list(notes))
        return DONE

    sitting = run_jobs(jobs, benchmark.folder, options)
    result = report_runs(benchmark, sitting.runs, benchmark.folder, figures)
    if on_report:
        on_report(result)

    if not sitting.progress.is_complete:
        return stop_incomplete(sitting.progress.stopped, sitting.progress.failed)
    return gate(result) if gate else DONE


def report_runs(scorer: Scorer[Result], runs: Sequence[Path], folder: Path, figures: bool) -> Result:
    """Score the runs, once, then write their report into `folder` and print it."""
    result = scorer.score(runs)
    _warn_of_unstored(result, runs)
    publish(folder, result, scorer.view(result), figures)
    return result


def _warn_of_unstored(result: Mapping[str, object], runs: Sequence[Path]) -> None:
    warnings = result.get("warnings")
    dollars = unstored_under(*runs)
    if dollars and isinstance(warnings, list):
        warnings.append(
            f"The cost leaves out up to ${dollars:,.4f} for requests whose replies were never stored, because they "
            "timed out or the run was killed. --max-cost counts it as spent."
        )
