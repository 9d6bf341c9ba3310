"""The contract that every benchmark meets, and running any benchmark's jobs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

from toolbench.report.document import Document
from toolbench.runner.job import Job, Progress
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

    runs = []
    failed = 0
    for number, job in enumerate(jobs, 1):
        try:
            progress = job.run(options.left_after(root, job.model, but=job.folder))
        finally:
            is_needed_again = any(later.model is job.model for later in jobs[number:])
            if not is_needed_again:
                job.model.close()

        runs.append(job.folder)
        failed += progress.failed
        if progress.stopped:
            return Sitting(runs, Progress(progress.stopped, failed))
    return Sitting(runs, Progress(failed=failed))


def run_benchmark(benchmark: Benchmark[Result], options: RunOptions | None) -> Result:
    """Run what its folders lack, and score them. The result says whether the run is complete."""
    sitting = run_jobs(benchmark.plan(), benchmark.folder, options or RunOptions())
    return benchmark.score(sitting.runs)
