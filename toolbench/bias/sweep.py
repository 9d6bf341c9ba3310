"""Audits of one benchmark under several settings, each into a run folder of its own."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from toolbench.bias.clusters import ClusterSet
from toolbench.bias.design import Design
from toolbench.bias.reweighting import derive, earlier_passes, logits_key, sampling_of
from toolbench.bias.run import AuditJob, default_folder, identity_of
from toolbench.bias.selections import Selections
from toolbench.bias.settings import describe_differences
from toolbench.bias.sources.runs import model_settings, read_audit, read_run
from toolbench.bias.view import describe
from toolbench.core.errors import Argument, InputError
from toolbench.core.seeds import stream
from toolbench.core.store import is_run
from toolbench.core.types import Json
from toolbench.models.base import BatchModel, Model, model_identity
from toolbench.models.prompts import system_prompt_name
from toolbench.report import write_report
from toolbench.runner.forecast import Forecast
from toolbench.runner.job import Job, Progress
from toolbench.runner.options import RunOptions
from toolbench.runner.runner import Runner


@dataclass(frozen=True)
class Sweep:
    """A model on a design, for each combination."""

    combinations: Sequence[tuple[Model, Design]]
    folder: Path
    limit: int | None
    margin: float
    announce: Callable[[str], None]  # gets a line as each run starts

    def plan(self) -> list["SweepJob"]:
        """A combination that is given twice runs once."""
        combinations = {}
        for model, design in self.combinations:
            folder = self.folder / default_folder(model, design).name
            combinations[folder] = (model, design)

        jobs = [SweepJob(self, model, design, folder) for folder, (model, design) in combinations.items()]
        differences = describe_differences([job.settings() for job in jobs])
        for number, (job, difference) in enumerate(zip(jobs, differences, strict=True), 1):
            job.label = f"Run {number} of {len(jobs)}: {difference}"

        _share_logits(jobs)
        return jobs


class SweepJob(Job):
    """One run of a sweep, with its own report. Its cases are laid out only when needed, as a sweep has very many."""

    def __init__(self, sweep: Sweep, model: Model, design: Design, folder: Path) -> None:
        self.audit_identity = identity_of(model, design)
        super().__init__(model, folder, self.audit_identity, cases=())
        self.sweep = sweep
        self.design = design
        self.follows = False  # whether an earlier job of the sweep reads the same logits
        self.selections: Selections | None = None  # once it has run

    def settings(self) -> Json:
        return {
            **model_settings(model_identity(self.model)),
            "system_prompt": system_prompt_name(self.design.system_prompt),
            "ordering": self.design.ordering,
            "perturbation": self.design.benchmark.perturbed_by,
            "seed": self.design.seed,
            "k": max(len(cluster.tools) for cluster in self.design.benchmark.clusters),
        }

    def forecast(self, options: RunOptions) -> Forecast:
        return self._audit().forecast(options)

    def check(self, options: RunOptions) -> None:
        Runner(self.model, options).check()

    def run(self, options: RunOptions) -> Progress:
        self.sweep.announce(self.label)
        job = self._audit()
        for earlier in earlier_passes(self.folder, self.audit_identity):
            pending = {case.key for case in job.pending()}
            if not pending:
                break
            derive(earlier, self.folder, self.audit_identity, pending)

        if not self.follows or job.pending():
            progress = job.run(options)
            if progress.stopped:
                return progress

        audit = read_audit(self.folder, self.sweep.margin)
        write_report(self.folder, audit.report, describe(audit.report), figures=False)
        self.selections = audit.selections
        return Progress(failed=audit.selections.failed)

    def _audit(self) -> AuditJob:
        return AuditJob(self.model, self.design, self.folder, limit=self.sweep.limit, unforced=not self.follows)


def _share_logits(jobs: Sequence[SweepJob]) -> None:
    """Of the jobs that would read the same logits, the first asks its model for them all."""
    sharing = defaultdict(list)
    for job in jobs:
        if key := logits_key(job.audit_identity):
            sharing[key].append(job)

    for group in sharing.values():
        samplings = [sampling_of(job.audit_identity) for job in group]
        for job in group:
            job.follows = job is not group[0]
            if isinstance(job.model, BatchModel):
                job.model.further_samplings = samplings


def started_runs(jobs: Sequence[SweepJob]) -> list[Selections]:
    """Those that this command or an earlier one began."""
    return [job.selections or read_run(job.folder) for job in jobs if is_run(job.folder)]


def cut_to(benchmark: ClusterSet, size: int, seed: int) -> ClusterSet:
    """Each cluster with a seeded random `size` of its tools. A smaller size keeps some of those of a larger one."""
    clusters = []
    for cluster in benchmark.clusters:
        whole = len(cluster.tools)
        if not 2 <= size <= whole:
            raise InputError(Argument("size", size), f": should be from 2 to the {whole} tools of cluster {cluster.id}")

        shuffled = stream(seed, "subset", cluster.id).permutation(whole)
        kept = tuple(cluster.tools[index] for index in sorted(shuffled[:size]))
        clusters.append(replace(cluster, tools=kept))
    return replace(benchmark, clusters=tuple(clusters))
