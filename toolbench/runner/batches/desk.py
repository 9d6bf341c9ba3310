"""One command's dealings with the batches of one run."""

from collections.abc import Sequence

from toolbench.core.errors import RequestError
from toolbench.core.store import Run
from toolbench.core.text import count
from toolbench.core.types import Case
from toolbench.models.base import Model
from toolbench.models.hosted.batch_api import BatchApi, RemoteBatch, batch_api_of
from toolbench.models.prices import Pricing
from toolbench.runner.batches.allowance import Allowance, Estimator
from toolbench.runner.batches.collecting import BatchCollector, ending_of
from toolbench.runner.batches.recovery import find_batch
from toolbench.runner.batches.submitting import Submitter
from toolbench.runner.open_batches import OpenBatch, open_batches
from toolbench.runner.options import RunOptions
from toolbench.runner.outcome import OutcomeReader
from toolbench.runner.retries import retrying

_QUEUE_SHARE = 0.7  # of the provider's queue that we fill, since our count of tokens is an estimate
_REASONS_SHOWN = 3


class BatchDesk:
    """Every run has one, since a command that sends no batch must not ask again what an earlier one sent."""

    def __init__(self, run: Run, model: Model, options: RunOptions, read_outcome: OutcomeReader) -> None:
        self._run = run
        self._model = model
        self._options = options
        self._read_outcome = read_outcome
        self._pricing = Pricing(model.name, options.price).in_batch()
        self._taken: set[str] = set()  # keys that this command has had its one try at, or that are in a batch
        self._reasons: dict[str, str] = {}  # by key: why there is no answer yet

    def collect(self) -> None:
        """Store the trials of every batch that has ended."""
        for batch in open_batches(self._run.folder):
            self._model.open()
            try:
                self._settle(batch)
            except RequestError as error:
                name = f"batch {batch.record.id}" if batch.record.id else "a batch"
                advice = f"; {_ways_out(batch)}" if error.status == 404 else ""
                self._hold(batch, f"{name} could not be collected ({error}){advice}")

    def set_aside(self) -> float:
        """What the open batches could cost."""
        return sum(batch.set_aside(self._pricing) for batch in open_batches(self._run.folder))

    def sendable(self, cases: Sequence[Case]) -> list[Case]:
        return [case for case in cases if case.key not in self._taken]

    def submit(self, cases: Sequence[Case], usd_left: float | None) -> None:
        """As many as there is room for. Raises RequestError."""
        replies = (reply for trial in self._run.trials for reply in trial.replies)
        estimator = Estimator(self._model, self._pricing, replies)
        claims = [estimator.claim(case) for case in cases]
        fitting, no_room = Allowance(usd_left, self._queue_left()).cut(claims)
        if no_room:
            self._reasons |= {case.key: no_room for case in cases[len(fitting) :]}

        Submitter(self._api, self._run.folder, self._model.location).submit(fitting, progress=self._options.progress)
        for batch in open_batches(self._run.folder):
            if self._taken.isdisjoint(batch.record.keys):
                self._hold(batch, f"{_name(batch)} was submitted, and may take up to 24 hours")

    def why_deferred(self, cases: Sequence[Case]) -> str | None:
        """What keeps any of these cases for a later command."""
        reasons = list(dict.fromkeys(self._reasons[case.key] for case in cases if case.key in self._reasons))
        if len(reasons) > _REASONS_SHOWN:  # a lack of room comes last, and needs the user most
            reasons[_REASONS_SHOWN - 1 : -1] = [count(len(reasons) - _REASONS_SHOWN, "more batch", "more batches")]
        return "; ".join(reasons) or None

    @property
    def _api(self) -> BatchApi:
        return batch_api_of(self._model)

    def _settle(self, batch: OpenBatch) -> None:
        remote = retrying()(self._api.retrieve, batch.record.id) if batch.record.id else self._recover(batch)
        if remote is None:
            return
        if remote.state == "running":
            answered = f", with {remote.answered:,} answered" if remote.answered else ""
            self._hold(batch, f"{_name(batch)} is still running{answered}")
            return

        if remote.queue_tokens:
            self._run.record(queue_tokens=remote.queue_tokens)
        collector = BatchCollector(self._api, self._run, self._pricing, self._read_outcome, self._options.progress)
        collector.collect(batch, remote)

        # What failed is left to the next command, so that one which collects a cancelled batch does not send it again.
        self._taken.update(batch.record.keys)
        if remote.state != "done":
            self._hold(batch, f"{_name(batch)} {ending_of(remote)}")

    def _recover(self, batch: OpenBatch) -> RemoteBatch | None:
        record = batch.record
        if record.location != self._model.location:
            self._hold(batch, f"a batch was sent to {record.location}; {_ways_out(batch)}")
            return None

        found = find_batch(self._api, record)
        if isinstance(found, RemoteBatch):
            record.id = found.id
            batch.save()
            return found

        if found == "never arrived":
            batch.close()
        else:
            requests = count(len(record.keys), "request")
            self._hold(batch, f"a batch of {requests} is still running, and is probably the one that this run sent")
        return None

    def _hold(self, batch: OpenBatch, reason: str) -> None:
        self._taken.update(batch.record.keys)
        self._reasons |= dict.fromkeys(batch.record.keys, reason)

    def _queue_left(self) -> float | None:
        """OpenAI tells an account's limit only by failing a batch that passes it."""
        limits: list[int] = [each["queue_tokens"] for each in self._run.sessions if "queue_tokens" in each]
        if not limits:
            return None
        waiting = sum(batch.record.tokens for batch in open_batches(self._run.folder))
        return _QUEUE_SHARE * limits[-1] - waiting


def _ways_out(batch: OpenBatch) -> str:
    return f"use the key and address that it was sent with, or delete {batch.path} to give it up"


def _name(batch: OpenBatch) -> str:
    return f"batch {batch.record.id} of {count(len(batch.record.keys), 'request')}"
