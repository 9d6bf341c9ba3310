"""The one place that runs any benchmark and reports it."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from toolbench.cli.dry_run import show_forecast
from toolbench.cli.shell import DONE, publish, stop_incomplete
from toolbench.core.text import count
from toolbench.runner.benchmark import Benchmark, Result, Scorer, run_jobs
from toolbench.runner.forecast import added_up
from toolbench.runner.open_batches import keys_in_batches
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
        show_forecast(forecast, [*notes, *_still_in_batches([job.folder for job in jobs])])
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
    _warn_of_batches(result, runs)
    publish(folder, result, scorer.view(result), figures)
    return result


def _warn_of_batches(result: Mapping[str, object], runs: Sequence[Path]) -> None:
    warnings = result.get("warnings")
    if isinstance(warnings, list):
        warnings += _still_in_batches(runs)


def _still_in_batches(runs: Sequence[Path]) -> list[str]:
    requests = sum(len(keys_in_batches(run)) for run in runs)
    if not requests:
        return []
    return [f"The figures leave out {count(requests, 'request')} in batches that are not collected yet."]


def _warn_of_unstored(result: Mapping[str, object], runs: Sequence[Path]) -> None:
    warnings = result.get("warnings")
    dollars = unstored_under(*runs)
    if dollars and isinstance(warnings, list):
        warnings.append(
            f"The cost leaves out up to ${dollars:,.4f} for requests whose replies were never stored, because they "
            "timed out or the run was killed. --max-cost counts it as spent."
        )
