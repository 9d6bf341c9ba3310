"""Running an audit: asking a model every case of a design, into a run folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from toolbench.bias.design import Design
from toolbench.bias.metrics import score
from toolbench.bias.precision import GROWTH, LOCAL_GROWTH, is_precise, looks
from toolbench.bias.score import tallies
from toolbench.core.errors import IncompleteError
from toolbench.core.store import Run
from toolbench.core.types import Case, Json
from toolbench.models.base import BatchModel, Model, folder_name
from toolbench.runner.forecast import Forecast
from toolbench.runner.old_job import Job
from toolbench.runner.options import RunOptions
from toolbench.runner.runner import Runner

_UNFORCED_TRIALS = 20
_UNFORCED_TOKENS = {"native": 48, "text": 128}  # enough to reach the name


def run_audit(
    model: Model,
    design: Design,
    folder: Path | str,
    *,
    limit: int | None = None,
    precision: float | None = None,
    options: RunOptions | None = None,
    unforced: bool = True,
) -> None:
    """Run what `folder` still lacks of each cluster's first `limit` queries. `score_run` then tells how it went.

    With `precision`, stop once half the width of δ_model's interval is no more than that. Without `unforced`, exact
    choice samples no free replies.
    """
    options, rounds = options or RunOptions(), design.rounds(limit)
    assignment = Job(model, Path(folder), identity_of(model, design), options)
    with assignment.open(limit=limit, precision=precision) as (run, runner):
        growth = LOCAL_GROWTH if isinstance(model, BatchModel) else GROWTH
        for size in looks(len(rounds), growth) if precision else [len(rounds)]:
            runner.run(runner.pending(chain(*rounds[:size])), run.trials.append)
            if runner.stopped:
                break
            if precision and size < len(rounds) and is_precise(score(tallies(design, run.trials)), precision):
                run.record(precise_after=size)
                break
        stopped = runner.stopped
        if unforced and isinstance(model, BatchModel) and model.exact and not stopped:
            stopped = _sample_unforced(model, rounds, run, options)
        run.record(stopped=stopped, notes=[*design.benchmark.notes, *model.notes(design.benchmark.tools)])


@dataclass(frozen=True)
class Series:
    """Audits that belong together. The cap on cost is for all the runs under `root`."""

    root: Path
    limit: int | None
    options: RunOptions

    def options_for(self, model: Model, folder: Path) -> RunOptions:
        """With what the runs outside `folder` leave of the cap."""
        return self.options.left_after(self.root, model, but=folder)

    def run(self, model: Model, design: Design, folder: Path, unforced: bool = True) -> None:
        """Raises IncompleteError if the run stops early."""
        run_audit(model, design, folder, limit=self.limit, options=self.options_for(model, folder), unforced=unforced)
        if stopped := Run(folder).sessions[-1]["stopped"]:
            raise IncompleteError(stopped)


def forecast_audit(model: Model, design: Design, folder: Path, limit: int | None, options: RunOptions) -> Forecast:
    return Job(model, folder, identity_of(model, design), options).forecast(chain(*design.rounds(limit)))


def default_folder(model: Model, design: Design) -> Path:
    """A folder of its own for each set of settings, so that repeating a command resumes it."""
    return Path("runs") / folder_name(model, identity_of(model, design))


def identity_of(model: Model, design: Design) -> Json:
    return {"kind": "bias", "model": model.identity, **design.to_json()}


def _sample_unforced(model: BatchModel, rounds: Sequence[list[Case]], run: Run, options: RunOptions) -> str | None:
    """Exact choice forces a call. A few free replies show whether the model would have made one."""
    log = run.log("unforced")
    cases = [case for case in chain(*rounds) if case.rotation == 0][:_UNFORCED_TRIALS]
    stored = {trial.key for trial in log}
    cases = [case for case in cases if case.key not in stored][: max(_UNFORCED_TRIALS - len(stored), 0)]
    if not cases:
        return None
    runner = Runner(model.unforced(_UNFORCED_TOKENS[model.identity["protocol"]]), options)
    runner.run(cases, log.append, label="Unforced sample")
    return runner.stopped
