"""Running an audit: asking a model every case of a design, into a run folder."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from toolbench.bias.design import Design
from toolbench.bias.early_results import EarlyResults
from toolbench.bias.early_stop import EarlyStop
from toolbench.bias.manifest import AuditIdentity
from toolbench.bias.metrics import DEFAULT_MARGIN
from toolbench.bias.result import AuditReport, Until
from toolbench.bias.schedule import LOCAL, SERVED
from toolbench.bias.score import AuditScorer
from toolbench.bias.stopping import StopRule
from toolbench.bias.verdict_forecast import describe_forecast
from toolbench.core.errors import Argument, InputError
from toolbench.core.store import Run, has_first_defaults, is_run
from toolbench.core.types import Trial
from toolbench.models.base import BatchModel, ChoosingModel, LanedModel, Model, folder_name, model_identity
from toolbench.report.document import Document
from toolbench.runner.forecast import Forecast
from toolbench.runner.job import Job, Progress
from toolbench.runner.options import RunOptions
from toolbench.runner.runner import Runner

_UNFORCED_TRIALS = 20
_UNFORCED_TOKENS = {"native": 48, "text": 128}  # enough to reach the tool's name


def run_audit(
    model: Model,
    design: Design,
    folder: Path | str,
    *,
    limit: int | None = None,
    precision: float | None = None,
    until: Until | None = None,
    margin: float = DEFAULT_MARGIN,
    options: RunOptions | None = None,
    unforced: bool = True,
) -> None:
    """Run what `folder` still lacks of each cluster's first `limit` queries. `score_run` then tells how it went.

    With `precision`, stop once half the width of δ_model's interval is no more than that. With `until="verdict"`, stop
    once the provider verdict at `margin` is known. Without `unforced`, exact choice samples no free replies. The model
    is left open. A folder of the first release keeps that release's defaults.
    """
    folder = Path(folder)
    if is_run(folder) and has_first_defaults(folder):
        design = design.with_first_defaults()
        model = model.with_first_defaults() if isinstance(model, BatchModel) else model

    job = AuditJob(model, design, folder, limit=limit, rule=StopRule(precision, until, margin), unforced=unforced)
    job.run(options or RunOptions())


def identity_of(model: Model, design: Design) -> AuditIdentity:
    return {"kind": "bias", "model": model_identity(model), **design.for_model(model).to_json()}


def default_folder(model: Model, design: Design) -> Path:
    """A folder of its own for each set of settings, so that repeating a command resumes it."""
    return Path("runs") / folder_name(model, identity_of(model, design))


class AuditJob(Job):
    """One model's audit."""

    def __init__(
        self,
        model: Model,
        design: Design,
        folder: Path,
        *,
        limit: int | None = None,
        rule: StopRule | None = None,
        unforced: bool = True,
        early_results: bool = False,
    ) -> None:
        self.design = design.for_model(model)
        self.limit = limit
        self.rule = rule or StopRule()
        self.unforced = unforced
        goes_by_cluster = isinstance(model, BatchModel | LanedModel)
        self._shows_early_results = early_results and goes_by_cluster
        self._pace = LOCAL if goes_by_cluster else SERVED
        if self.rule.until and design.ordering == "none":
            raise InputError(
                Argument("until"), " waits for a verdict, which ", Argument("ordering", "none"), " cannot give"
            )
        super().__init__(model, folder, identity_of(model, design), chain(*self.design.rounds(limit)))

    def check(self, options: RunOptions) -> None:
        # A run that stopped early leaves cases unasked, yet needs no key to be scored again.
        may_be_finished = self.rule.may_stop and self.stored()
        if not may_be_finished:
            super().check(options)

    def work(self, run: Run, runner: Runner, options: RunOptions) -> Progress:
        if self.rule.may_stop:
            EarlyStop(self.design, self.limit, self.rule, self._pace, options.batch).ask(run, runner)
        else:
            self._ask_all(run, runner, options)

        stopped = runner.stopped
        if self.unforced and not stopped:
            stopped = self._sample_unforced(run, options)

        run.record(stopped=stopped, notes=self._lasting_notes())
        return Progress(stopped, runner.failures())  # the report covers the whole folder, and so do its failures

    def facts(self) -> dict[str, object]:
        facts: dict[str, object] = {"limit": self.limit, "precision": self.rule.precision, "until": self.rule.until}
        if self.rule.until:
            facts["margin"] = self.rule.margin
        return facts

    def notes(self) -> list[str]:
        if self.design.ordering == "none" or self.design.retrieved:
            return self._lasting_notes()
        clusters = self.design.benchmark.clusters
        forecast = describe_forecast(clusters, self.limit, len(self.cases), self.rule.margin, self._pace)
        return [*self._lasting_notes(), forecast]

    def _ask_all(self, run: Run, runner: Runner, options: RunOptions) -> None:
        pending = runner.pending(self.cases)
        if not (pending and self._shows_early_results and options.progress):
            runner.run(pending, run.trials.append)
            return

        early = EarlyResults(self.design.benchmark.clusters, run.trials, pending)

        def store(trial: Trial) -> None:
            run.trials.append(trial)
            early.add(trial)

        runner.run(pending, store)

    def _lasting_notes(self) -> list[str]:
        """Those that the report has too."""
        benchmark = self.design.benchmark
        return [*benchmark.notes, *self.model.notes(benchmark.tools)]

    def _sample_unforced(self, run: Run, options: RunOptions) -> str | None:
        """Exact choice forces a call, so a few free replies show whether the model would have made one.

        Gives the reason if it stopped early.
        """
        model = self.model
        if not (isinstance(model, ChoosingModel) and model.exact):
            return None

        log = run.log("unforced")
        stored = {trial.key for trial in log if trial.outcome != "error"}
        room = max(_UNFORCED_TRIALS - len(stored), 0)
        sample = [case for case in self.cases if case.rotation == 0][:_UNFORCED_TRIALS]
        pending = [case for case in sample if case.key not in stored][:room]
        if not pending:
            return None

        protocol = model_identity(model).get("protocol", "native")
        runner = Runner(model.unforced(_UNFORCED_TOKENS[protocol]), options)
        runner.run(pending, log.append, label="Unforced sample")
        return runner.stopped


class Audit(AuditScorer):
    """The bias benchmark: one job, reported in its own folder."""

    def __init__(self, job: AuditJob, margin: float = DEFAULT_MARGIN, mitigate_command: str | None = None) -> None:
        super().__init__(margin)
        self.job = job
        self.mitigate_command = mitigate_command

    def view(self, result: AuditReport) -> Document:
        document = super().view(result)
        if not (self.mitigate_command and result["complete"] and result["delta_model"]):
            return document
        purpose = "Next, this measures two fixes against this audit, and ends with what to deploy:"
        return replace(document, commands=[*document.commands, (purpose, self.mitigate_command)])

    @property
    def folder(self) -> Path:
        return self.job.folder

    def plan(self) -> Sequence[Job]:
        return [self.job]


@dataclass(frozen=True)
class AuditSeries:
    """Audits that share a limit, and one cap on cost for all the runs under `root`.

    They are run one at a time, since the next may depend on the last. Models are left open.
    """

    root: Path
    limit: int | None
    options: RunOptions

    def job(self, model: Model, design: Design, folder: Path, unforced: bool = True) -> AuditJob:
        return AuditJob(model, design, folder, limit=self.limit, unforced=unforced)

    def folder_for(self, label: str, model: Model, design: Design) -> Path:
        """A folder of its own for each set of settings."""
        settings_digest = default_folder(model, design).name.rpartition("-")[2]
        return self.root / f"{label}-{settings_digest}"

    def options_for(self, model: Model, folder: Path) -> RunOptions:
        """With what the runs outside `folder` leave of the cap."""
        return self.options.left_after(self.root, model, but=folder)

    def forecast(self, model: Model, design: Design, folder: Path) -> Forecast:
        return self.job(model, design, folder).forecast(self.options)

    def run(self, model: Model, design: Design, folder: Path, unforced: bool = True) -> None:
        """Raises IncompleteError if the run stops early."""
        job = self.job(model, design, folder, unforced)
        progress = job.run(self.options_for(model, folder))
        progress.raise_if_stopped()
