"""One model's work in one run folder: what is left of it, what that would cost, and starting or resuming it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from toolbench.core.errors import DeferredError, IncompleteError, InputError
from toolbench.core.store import Identity, Run, find_run, open_run
from toolbench.core.text import count
from toolbench.core.types import Case, Outcome, Reply, Trial
from toolbench.models.base import Model
from toolbench.runner.batches.desk import BatchDesk
from toolbench.runner.forecast import TYPICAL_CALL, Forecast, forecast
from toolbench.runner.open_batches import keys_in_batches
from toolbench.runner.options import RunOptions
from toolbench.runner.outcome import read_outcome
from toolbench.runner.runner import Runner

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Progress:
    """How far a job got."""

    stopped: str | None = None  # why it ended early
    failed: int = 0  # trials that repeating the job would try again
    is_deferred: bool = False  # whether it stopped only on account of its batches

    @property
    def is_complete(self) -> bool:
        return not self.stopped and not self.failed

    def raise_if_stopped(self) -> None:
        if self.stopped:
            raise DeferredError(self.stopped) if self.is_deferred else IncompleteError(self.stopped)


def side_by_side(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Do the work for each item. One that has to wait for a batch does not keep the others from submitting theirs."""
    results = []
    deferred = []
    for item in items:
        try:
            results.append(work(item))
        except DeferredError as error:
            deferred.append(str(error))
    if deferred:
        raise DeferredError(why_all_deferred(deferred))
    return results


def why_all_deferred(reasons: list[str]) -> str:
    first, *others = reasons
    return f"{first}; {count(len(others), 'other run')} must wait too" if others else first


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
        submitted = keys_in_batches(self.folder)
        unsent = [case for case in self.pending() if case.key not in submitted]
        return forecast(self.model, unsent, self.terms(options), self.typical_reply)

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
            progress = self.work(run, runner, options)
            return replace(progress, is_deferred=runner.is_deferred)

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
            desk = BatchDesk(run, self.model, options, self.read_outcome)
            desk.collect()
            yield run, self._runner(run, options, desk)

    def _runner(self, run: Run | None, options: RunOptions, desk: BatchDesk | None = None) -> Runner:
        history = run.trials.history() if run else ()
        return Runner(self.model, options, history, self.read_outcome, run.folder if run else None, desk)
