"""The contract that every benchmark meets, and running any benchmark's jobs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

from toolbench.report.document import Document
from toolbench.runner.job import Job, Progress, why_all_deferred
from toolbench.runner.open_batches import open_batches
from toolbench.runner.options import RunOptions

Result = TypeVar("Result", bound=Mapping[str, object])
"""A TypedDict, which is written as report.json."""


class Scorer(Protocol[Result]):
    """The half of a benchmark that needs no model. `toolbias report` uses it alone."""

    def score(self, runs: Sequence[Path]) -> Result:
        """The result of these run folders, from what they hold and nothing else."""

    def view(self, result: Result) -> Document:
        """What the terminal and the page say of the result."""


class Benchmark(Scorer[Result], Protocol[Result]):
    @property
    def folder(self) -> Path:
        """Where the report goes. The cap on cost is for all the runs in it."""

    def plan(self) -> Sequence[Job]:
        """The cases to ask: a job for each run folder."""


@dataclass(frozen=True)
class Sitting:
    """What one command did of a benchmark's jobs."""

    runs: list[Path]  # the folders of the jobs that were started
    progress: Progress


def run_jobs(jobs: Sequence[Job], root: Path, options: RunOptions) -> Sitting:
    """Run the jobs in order, under one cap, until one stops early. A model is closed after its last job."""
    for job in jobs:
        job.check(options)

    # Those with batches go first, since collecting them gives back most of what they hold of the cap.
    in_turn = sorted(jobs, key=lambda job: not open_batches(job.folder))
    ended: dict[Job, Progress] = {}
    for number, job in enumerate(in_turn, 1):
        try:
            progress = job.run(options.left_after(root, job.model, but=job.folder))
        finally:
            is_needed_again = any(later.model is job.model for later in in_turn[number:])
            if not is_needed_again:
                job.model.close()

        ended[job] = progress
        if progress.stopped and not progress.is_deferred:
            break
    return Sitting([job.folder for job in jobs if job in ended], _together(list(ended.values())))


def _together(ended: Sequence[Progress]) -> Progress:
    failed = sum(progress.failed for progress in ended)
    reasons = [progress.stopped for progress in ended if progress.stopped]
    if not reasons:
        return Progress(failed=failed)
    if ended[-1].stopped and not ended[-1].is_deferred:
        return Progress(ended[-1].stopped, failed)
    return Progress(why_all_deferred(reasons), failed, is_deferred=True)


def run_benchmark(benchmark: Benchmark[Result], options: RunOptions | None) -> Result:
    """Run what its folders lack, and score them. The result says whether the run is complete."""
    sitting = run_jobs(benchmark.plan(), benchmark.folder, options or RunOptions())
    return benchmark.score(sitting.runs)
