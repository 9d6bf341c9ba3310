"""Runs cases against a model and hands over each trial as soon as it ends."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, groupby
from pathlib import Path

from toolbench.core.errors import Argument, InputError, RequestError
from toolbench.core.progress import progress_bar
from toolbench.core.types import Case, Reply, Trial
from toolbench.models.base import BatchModel, LanedModel, Model
from toolbench.models.hosted.batch_api import batch_api_of
from toolbench.models.prices import Pricing
from toolbench.runner.batches.desk import BatchDesk
from toolbench.runner.batching import Batcher
from toolbench.runner.budget import Budget, Purse, charge
from toolbench.runner.options import RunOptions
from toolbench.runner.outcome import OutcomeReader, make_trial, read_outcome
from toolbench.runner.prompt_cache import PromptCache
from toolbench.runner.sender import Ask, Sender, Stopped
from toolbench.runner.unstored import Unstored

Solver = Callable[[Case, Ask], Trial]
Store = Callable[[Trial], None]

INTERRUPTED = "it was interrupted"
_GRACE_SECONDS = 10.0  # that an interrupt waits for the requests in flight
_POLL_SECONDS = 0.02


class Runner:
    """`history` is what the run holds already: its cost counts against the cap, and what it finished is not redone."""

    def __init__(
        self,
        model: Model,
        options: RunOptions,
        history: Iterable[Trial] = (),
        read: OutcomeReader = read_outcome,
        folder: Path | None = None,
        desk: BatchDesk | None = None,
    ) -> None:
        self._model = model
        self._options = options
        self._read_outcome = read
        self._opened = False
        self._desk = desk
        self._cache = PromptCache(model, options)
        self._deferred: str | None = None
        if options.batch:
            batch_api_of(model)
        self._local = model if isinstance(model, BatchModel) else None
        if self._local and options.max_cost is not None:
            raise InputError(Argument("max_cost"), " is for served models, not hf:")

        pricing = Pricing(model.name, options.price)
        self._purse = None
        if options.max_cost is not None:
            unstored = Unstored(folder) if folder else None
            self._purse = Purse(options.max_cost, unstored.usd if unstored else 0.0, unstored)
            self._purse.spent += desk.set_aside() if desk else 0.0
        self._finished: dict[str, bool] = {}  # False for a key whose last try failed
        for trial in history:
            self._finished[trial.key] = trial.outcome != "error"
            if self._purse:
                self._purse.spent += sum(charge(reply, model, pricing) for reply in trial.replies)

        self._budget = Budget(self._purse, model, pricing) if self._purse else None
        self._batcher = Batcher(self._local) if self._local else None
        send = self._batcher.send if self._batcher else model.reply
        self._sender = Sender(send, options.concurrency, pricing, self._budget)

    @property
    def stopped(self) -> str | None:
        """Why the run ended early, if it did."""
        return self._sender.stopped or self._deferred

    @property
    def is_deferred(self) -> bool:
        """Whether it ended only on account of its batches, which holds up no other run."""
        return bool(self._deferred) and not self._sender.stopped

    def pending(self, cases: Iterable[Case]) -> list[Case]:
        """The cases still to run. Those that failed before come last, so that they cannot stall the rest."""
        unfinished = (case for case in cases if not self._finished.get(case.key))
        return sorted(unfinished, key=lambda case: case.key in self._finished)

    def failures(self, cases: Iterable[Case] | None = None) -> int:
        """How many of these cases, or of all that the run holds, failed when they were last tried."""
        keys = self._finished if cases is None else {case.key for case in cases}
        return sum(self._finished.get(key) is False for key in keys)

    def open(self) -> None:
        if not self._opened:
            self._model.open()
            self._opened = True

    def check(self) -> None:
        """Refuse a missing key, without loading any weights."""
        if not self._local:
            self.open()

    def beside(self, model: Model) -> Ask:
        """A way to ask a second model during the run, under the same cap. If it cannot go on, nor can the run."""
        model.open()
        pricing = Pricing(model.name, self._options.price)
        if isinstance(model, BatchModel):
            sender = Sender(model.reply, 1, pricing, budget=None)
        else:
            budget = Budget(self._purse, model, pricing, stores_at_once=True) if self._purse else None
            sender = Sender(model.reply, self._options.concurrency, pricing, budget)

        def ask(case: Case) -> Reply:
            try:
                return sender.ask(case)
            finally:
                if sender.stopped:
                    self._sender.stop(sender.stopped)

        return ask

    def run(self, cases: Sequence[Case], store: Store, attempt: Solver | None = None, label: str = "Trials") -> None:
        """Run each case once: as one request, or as whatever `attempt` does with the model."""
        if not cases or self.stopped:
            return
        if attempt and self._options.batch:
            raise InputError(Argument("batch"), " is not for searches, in which each request depends on the last reply")

        sendable = self._desk.sendable(cases) if self._desk else cases
        if not attempt:
            sendable = self._cache.marked(sendable)
        if sendable and self._options.batch:
            self._submit(sendable)
        elif sendable:
            self._ask(sendable, store, attempt, label)
        self._deferred = self._desk.why_deferred(cases) if self._desk else None

    def _submit(self, cases: Sequence[Case]) -> None:
        assert self._desk  # batches need a folder
        self.open()
        try:
            self._desk.submit(cases, self._purse.cap - self._purse.spent if self._purse else None)
        except RequestError as error:
            self._sender.stop(f"a batch could not be submitted: {error}")
        except KeyboardInterrupt:
            self._sender.stop(INTERRUPTED)

    def _ask(self, cases: Sequence[Case], store: Store, attempt: Solver | None, label: str) -> None:
        lock = threading.Lock()
        closed = False
        bar = progress_bar(len(cases), label, "trial", show=self._options.progress)

        def keep(trial: Trial) -> None:
            with lock:
                if not closed:  # a request that outlived an interrupt must not write to a folder that we have left
                    store(trial)
                    if self._budget:
                        self._budget.stored(trial.replies)
                    self._finished[trial.key] = trial.outcome != "error"
                    bar.update()

        try:
            self.open()
            if self._local and not attempt:
                self._run_batches(self._local, cases, keep)
            else:
                self._run_threads(cases, keep, attempt or self._one_request)
        except KeyboardInterrupt:
            self._sender.stop(INTERRUPTED)
        finally:
            with lock:
                closed = True
            bar.close()

    def _run_batches(self, model: BatchModel, cases: Sequence[Case], keep: Store) -> None:
        by_list = list(chain(*_by_tool_list(cases)))
        for case, answer in model.replies(by_list, self._options.concurrency):
            if isinstance(answer, RequestError):
                keep(_failed(case, [], str(answer)))
            else:
                keep(self._answered(case, self._sender.priced(answer)))

    def _run_threads(self, cases: Sequence[Case], keep: Store, attempt: Solver) -> None:
        queue, threads = self._share_out(cases)
        crashes: list[BaseException] = []

        def work() -> None:
            try:
                for case in _taken_from(queue):
                    if self.stopped:
                        return
                    if trial := self._try(case, attempt):
                        keep(trial)
            except BaseException as error:  # a full disk, say: stop paying for what cannot be kept
                crashes.append(error)
                self._sender.stop(str(error))

        workers = [threading.Thread(target=work, daemon=True) for _ in range(threads)]
        try:
            for worker in workers:
                worker.start()
            self._wait_for(workers)
        except KeyboardInterrupt:
            self._sender.stop(INTERRUPTED)
            if not self._batcher:
                _let_finish(workers)
        if crashes:
            raise crashes[0]

    def _share_out(self, cases: Sequence[Case]) -> tuple[deque[list[Case]], int]:
        """The portions that a thread takes at a time, and the number of threads."""
        threads = self._options.concurrency
        if isinstance(self._model, LanedModel):
            portions = deque(_by_tool_list(cases))
            threads = min(threads, self._model.lanes() or threads)
        else:
            portions = deque([case] for case in cases)
        return portions, min(threads, len(portions))

    def _wait_for(self, workers: Sequence[threading.Thread]) -> None:
        """A local model answers the workers on this thread."""
        while alive := _count_alive(workers):
            if self._batcher:
                self._batcher.serve(alive)
            else:
                time.sleep(_POLL_SECONDS)

    def _try(self, case: Case, attempt: Solver) -> Trial | None:
        """None if the run stopped before anything was paid for."""
        replies: list[Reply] = []

        def ask(step: Case) -> Reply:
            replies.append(self._sender.ask(step))
            return replies[-1]

        try:
            return attempt(case, ask)
        except RequestError as error:
            return _failed(case, replies, str(error))
        except InputError as error:
            self._sender.stop(error.with_flags())
            return _failed(case, replies, error.with_flags())
        except Stopped:
            return _failed(case, replies, f"cut short: {self.stopped}") if replies else None

    def _one_request(self, case: Case, ask: Ask) -> Trial:
        return self._answered(case, ask(case))

    def _answered(self, case: Case, reply: Reply) -> Trial:
        outcome, picked = self._read_outcome(case, reply)
        return make_trial(case, outcome, picked, [reply])


def _by_tool_list(cases: Iterable[Case]) -> list[list[Case]]:
    """Cases with one tool list share the costly part of the prompt."""

    def tool_list(case: Case) -> tuple[str, list[str]]:
        return case.group, [tool.id for tool in case.tools]

    return [list(alike) for _, alike in groupby(sorted(cases, key=tool_list), tool_list)]


def _taken_from(queue: deque[list[Case]]) -> Iterator[Case]:
    """Other threads take from the same queue."""
    with suppress(IndexError):
        while True:
            yield from queue.popleft()


def _failed(case: Case, replies: Sequence[Reply], error: str) -> Trial:
    return make_trial(case, "error", None, replies, error)


def _count_alive(workers: Sequence[threading.Thread]) -> int:
    return sum(worker.is_alive() for worker in workers)


def _let_finish(workers: Sequence[threading.Thread]) -> None:
    """The requests in flight are paid for. A second interrupt gives them up."""
    deadline = time.monotonic() + _GRACE_SECONDS
    while time.monotonic() < deadline and _count_alive(workers):
        time.sleep(_POLL_SECONDS)
