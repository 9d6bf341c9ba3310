"""A model's work in one run folder: what is left of it, what that would cost, and starting or resuming it."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from toolbench.core.errors import IncompleteError
from toolbench.core.store import Run, find_run, open_run
from toolbench.core.types import Case, Json, Trial
from toolbench.models.base import Model
from toolbench.runner.forecast import Forecast, forecast
from toolbench.runner.options import RunOptions
from toolbench.runner.outcome import read_outcome
from toolbench.runner.runner import OutcomeReader, Runner


@dataclass(frozen=True)
class Job:
    model: Model
    folder: Path
    identity: Json
    options: RunOptions
    judge: OutcomeReader = read_outcome

    def stored(self) -> Run | None:
        return find_run(self.folder, self.identity)

    def pending(self, cases: Iterable[Case]) -> list[Case]:
        return self._runner(self.stored()).pending(cases)

    def forecast(self, cases: Iterable[Case], *typical_reply: int) -> Forecast:
        return forecast(self.model, self.pending(cases), self.options.price, *typical_reply)

    @contextmanager
    def open(self, **facts: object) -> Iterator[tuple[Run, Runner]]:
        """A missing key, price or model is refused before a folder is made."""
        if self.stored() is None:
            self._runner(None).open()
        with open_run(self.folder, self.identity, location=self.model.location, **facts) as run:
            yield run, self._runner(run)

    def complete(self, cases: Collection[Case], label: str) -> dict[str, Trial]:
        """A trial for each key. Raises IncompleteError if a request fails for good."""
        if pending := self.pending({case.key: case for case in cases}.values()):
            with self.open() as (run, runner):
                runner.run(pending, run.trials.append, label=label)
            if runner.stopped:
                raise IncompleteError(runner.stopped)
        trials = {trial.key: trial for trial in stored.trials} if (stored := self.stored()) else {}
        if error := next(filter(None, (trials[case.key].error for case in cases)), None):
            raise IncompleteError(f"a request to {self.model.name} failed ({error})")
        return trials

    def _runner(self, run: Run | None) -> Runner:
        return Runner(self.model, self.options, run.trials.history() if run else (), self.judge)
