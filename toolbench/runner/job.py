"""One model's work in one run folder: what is left of it, what that would cost, and starting or resuming it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from toolbench.core.errors import IncompleteError, InputError
from toolbench.core.store import Identity, Run, find_run, open_run
from toolbench.core.types import Case, Outcome, Reply, Trial
from toolbench.models.base import Model
from toolbench.runner.forecast import TYPICAL_CALL, Forecast, forecast
from toolbench.runner.options import RunOptions
from toolbench.runner.outcome import read_outcome
from toolbench.runner.runner import Runner


@dataclass(frozen=True)
class Progress:
    """How far a job got."""

    stopped: str | None = None  # why it ended early
    failed: int = 0  # trials that repeating the job would try again

    @property
    def is_complete(self) -> bool:
        return not self.stopped and not self.failed

    def raise_if_stopped(self) -> None:
        if self.stopped:
            raise IncompleteError(self.stopped)


class Job:
    """Asks each case once. A benchmark that needs more overrides the methods of the second half."""

    typical_reply = TYPICAL_CALL  # in tokens, for forecasts

    def __init__(
        self, model: Model, folder: Path, identity: Identity, cases: Iterable[Case], label: str = "Trials"
    ) -> None:
        self.model = model
        self.folder = folder
        self.identity = identity
        self.cases = list(cases)
        self.label = label

    def stored(self) -> Run | None:
        return find_run(self.folder, self.identity)

    def pending(self) -> list[Case]:
        return self._runner(self.stored(), RunOptions()).pending(self.cases)

    def forecast(self, options: RunOptions) -> Forecast:
        price = self.terms(options).price
        return forecast(self.model, self.pending(), price, self.typical_reply)

    def check(self, options: RunOptions) -> None:
        """Refuse a missing key or price now, and not once other work is paid for."""
        runner = self._runner(None, self.terms(options))
        try:
            runner.check()
        except InputError:
            if self.pending():  # a finished run is scored again without a key
                raise

    def run(self, options: RunOptions) -> Progress:
        """Do what the folder lacks."""
        with self._open(self.terms(options)) as (run, runner):
            return self.work(run, runner, options)

    def complete(self, options: RunOptions) -> dict[str, Trial]:
        """Run, and give a trial for each key. Raises IncompleteError if a request fails for good."""
        if self.pending():
            self.run(options).raise_if_stopped()

        run = self.stored()
        trials = {trial.key: trial for trial in run.trials} if run else {}
        for case in self.cases:
            if error := trials[case.key].error:
                raise IncompleteError(f"a request to {self.model.name} failed ({error})")
        return trials

    # What a benchmark may override.

    def work(self, run: Run, runner: Runner, options: RunOptions) -> Progress:
        """Fill the open folder. `options` are as they were given, for any second model."""
        runner.run(runner.pending(self.cases), run.trials.append, label=self.label)
        return Progress(runner.stopped, runner.failures(self.cases))

    def read_outcome(self, case: Case, reply: Reply) -> tuple[Outcome, str | None]:
        """What a reply amounts to, and the id of the tool that it picked."""
        return read_outcome(case, reply)

    def terms(self, options: RunOptions) -> RunOptions:
        """The price and the cap as they apply to this job's model."""
        return options

    def facts(self) -> dict[str, object]:
        """What the manifest records about this sitting, beside the time and the model's location."""
        return {}

    def notes(self) -> list[str]:
        """What a dry run says beside its forecast."""
        return []

    @contextmanager
    def _open(self, options: RunOptions) -> Iterator[tuple[Run, Runner]]:
        if self.stored() is None:
            self._runner(None, options).open()  # a missing key, price or model is refused before a folder is made
        with open_run(self.folder, self.identity, location=self.model.location, **self.facts()) as run:
            yield run, self._runner(run, options)

    def _runner(self, run: Run | None, options: RunOptions) -> Runner:
        history = run.trials.history() if run else ()
        return Runner(self.model, options, history, self.read_outcome, run.folder if run else None)
