"""From a batch that has ended to trials."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from toolbench.core.errors import RequestError
from toolbench.core.progress import progress_bar
from toolbench.core.store import Run
from toolbench.core.types import Case, Json, Trial
from toolbench.models.hosted.batch_api import BatchApi, RemoteBatch
from toolbench.models.prices import Pricing
from toolbench.runner.open_batches import OpenBatch, sync
from toolbench.runner.outcome import OutcomeReader, make_trial
from toolbench.runner.retries import retrying
from toolbench.runner.unstored import Unstored

_ENDINGS = {"expired": "expired", "cancelled": "was cancelled", "failed": "failed"}


@dataclass(frozen=True)
class BatchCollector:
    api: BatchApi
    run: Run
    pricing: Pricing
    read_outcome: OutcomeReader
    progress: bool

    def collect(self, batch: OpenBatch, remote: RemoteBatch) -> None:
        """Store a trial for each request, and only then close the batch, so a kill in between loses nothing.

        Raises RequestError if the batch stays open.
        """
        cases = batch.cases()
        answers = retrying()(self._answers, remote, cases)
        lost = remote.answered - sum(isinstance(answer, dict) for answer in answers.values())
        waits_for_lost = lost > 0 and not batch.record.was_short
        if waits_for_lost:
            cases = {request: case for request, case in cases.items() if request in answers}

        for trial in self._trials(cases, answers, remote):
            self.run.trials.append(trial)
        sync(self.run.trials.path)

        if waits_for_lost:
            batch.record.was_short = True
            batch.save()
            raise RequestError(f"its results lack {lost:,} of the {remote.answered:,} replies that it counts", "retry")
        if lost > 0:
            Unstored(self.run.folder).change(batch.set_aside(self.pricing) * lost / len(cases))
        batch.close()

    def _answers(self, remote: RemoteBatch, cases: dict[str, Case]) -> dict[str, Json | RequestError | None]:
        return {result.request_id: result.answer for result in self.api.results(remote) if result.request_id in cases}

    def _trials(
        self, cases: dict[str, Case], answers: dict[str, Json | RequestError | None], remote: RemoteBatch
    ) -> Iterator[Trial]:
        """In the order of asking, less those that an earlier collection stored."""
        finished = {trial.key for trial in self.run.trials if trial.outcome != "error"}
        with progress_bar(len(cases), "Collecting", "trial", show=self.progress, delay=1) as bar:
            for request, case in cases.items():
                if case.key not in finished:
                    yield self._trial(case, answers.get(request), remote)
                bar.update()

    def _trial(self, case: Case, answer: Json | RequestError | None, remote: RemoteBatch) -> Trial:
        if answer is None:
            return make_trial(case, "error", None, [], _why_unanswered(remote))
        try:
            reply = self.api.reply(case, answer)
        except RequestError as error:
            return make_trial(case, "error", None, [], str(error))

        cost = self.pricing.cost(reply.usage, reply.model) if reply.usage else None
        reply = replace(reply, batch=remote.id, cost_usd=cost)
        outcome, picked = self.read_outcome(case, reply)
        return make_trial(case, outcome, picked, [reply])


def _why_unanswered(remote: RemoteBatch) -> str:
    if remote.state == "done":
        return "the provider has no result for it in its batch"
    return f"its batch {ending_of(remote)}"


def ending_of(remote: RemoteBatch) -> str:
    """For a batch that ended before it was done."""
    cause = f" ({remote.cause})" if remote.cause else ""
    return _ENDINGS[remote.state] + cause
