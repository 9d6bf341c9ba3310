"""One reply for one case, through retries, the throttle and the budget."""

import random
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from itertools import count
from typing import TypeVar

from toolbench.core.errors import IncompleteError, RequestError
from toolbench.core.types import Case, Reply
from toolbench.models.prices import Pricing
from toolbench.runner.budget import Budget
from toolbench.runner.throttle import SharedClock, Throttle

Ask = Callable[[Case], Reply]
T = TypeVar("T")

ATTEMPTS = 8
FIRST_WAIT = {"retry": 0.125, "slow_down": 0.5}  # seconds; doubled for each further attempt
LONGEST_WAIT = 120.0
_HOPELESS_AT_START, _HOPELESS_LATER = 24, 200  # failed requests in a row


class Stopped(Exception):
    """The run has been told to stop, so this case was not asked."""


class Sender:
    def __init__(self, send: Ask, concurrency: int, pricing: Pricing, budget: Budget | None) -> None:
        self._send, self._pricing, self._budget = send, pricing, budget
        self._throttle, self._clock = Throttle(concurrency), SharedClock()
        self._stopping = threading.Event()
        self._failures, self._patience = 0, _HOPELESS_AT_START
        self.stopped: str | None = None  # why

    def stop(self, reason: str) -> None:
        self.stopped = self.stopped or reason
        self._stopping.set()

    def ask(self, case: Case) -> Reply:
        """Raises RequestError when the case has failed for good, and Stopped when the run has."""
        for attempt in count(1):
            try:
                reply = self._once(case)
            except RequestError as error:
                self._failures += 1
                if (error.retry_after or 0) > LONGEST_WAIT:
                    self.stop(f"the provider asks for a pause of {error.retry_after:,.0f} seconds ({error})")
                if self.stopped:
                    raise Stopped from error
                if _is_final(error, attempt):
                    if self._failures >= self._patience:
                        self.stop(f"{self._failures} requests in a row failed ({error})")
                    raise
                self._stopping.wait(_pause(error, attempt))
            else:
                self._failures, self._patience = 0, _HOPELESS_LATER
                break
        return reply

    def priced(self, reply: Reply) -> Reply:
        return replace(reply, cost_usd=self._pricing.cost(reply.usage, reply.model)) if reply.usage else reply

    def _timed(self, case: Case) -> Reply:
        start, shared_start = time.monotonic(), self._clock.change(+1)
        try:
            reply = self._send(case)
        finally:
            seconds, busy = time.monotonic() - start, self._clock.change(-1) - shared_start
        return replace(self.priced(reply), seconds=round(seconds, 4), busy_seconds=round(busy, 6))

    def _once(self, case: Case) -> Reply:
        reply = reserved = None
        with self._throttle.slot():
            try:
                reserved = self._budget.reserve(case) if self._budget else None
                if self.stopped:
                    raise Stopped
                reply = self._timed(case)
            except RequestError as error:
                if error.remedy == "stop":  # before the slot is given up, so that nothing else goes out
                    self.stop(str(error))
                raise
            finally:
                if self._budget and reserved is not None:
                    self._budget.settle(reserved, reply)
        return reply


def insist(send: Callable[[], T]) -> T:
    """One request outside any run, with a run's retries."""
    attempt = 1
    while True:
        try:
            return send()
        except RequestError as error:
            if _is_final(error, attempt):
                raise IncompleteError(str(error)) from error
            time.sleep(_pause(error, attempt))
            attempt += 1


def _is_final(error: RequestError, attempt: int) -> bool:
    return error.remedy in ("skip", "stop") or attempt == ATTEMPTS or (error.retry_after or 0) > LONGEST_WAIT


def _pause(error: RequestError, attempt: int) -> float:
    return max(FIRST_WAIT[error.remedy] * 2.0 ** (attempt - 1) * random.uniform(0.5, 1), error.retry_after or 0)
