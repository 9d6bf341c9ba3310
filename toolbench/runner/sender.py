"""One reply for one case, through retries, the throttle and the budget."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace

from toolbench.core.errors import ReplyTimeoutError, RequestError
from toolbench.core.types import Case, Reply
from toolbench.models.prices import Pricing
from toolbench.runner.budget import Budget
from toolbench.runner.retries import asks_too_long_a_pause, retrying
from toolbench.runner.throttle import SharedClock, Throttle

Ask = Callable[[Case], Reply]

# Failed requests in a row after which a run gives up.
_HOPELESS_AT_START = 24
_HOPELESS_LATER = 200


class Stopped(Exception):
    """The run has been told to stop, so this case was not asked."""


class Sender:
    def __init__(self, send: Ask, concurrency: int, pricing: Pricing, budget: Budget | None) -> None:
        self._send = send
        self._pricing = pricing
        self._budget = budget
        self._throttle = Throttle(concurrency)
        self._clock = SharedClock()
        self._stopping = threading.Event()
        self._failures = 0
        self._patience = _HOPELESS_AT_START
        self.stopped: str | None = None  # why

    def stop(self, reason: str) -> None:
        self.stopped = self.stopped or reason
        self._stopping.set()

    def ask(self, case: Case) -> Reply:
        """Raises RequestError when the case has failed for good, and Stopped when the run has."""
        try:
            reply = retrying(sleep=self._stopping.wait)(self._attempt, case)
        except RequestError as error:
            if self._failures >= self._patience:
                self.stop(f"{self._failures} requests in a row failed ({error})")
            raise
        self._failures = 0
        self._patience = _HOPELESS_LATER
        return reply

    def priced(self, reply: Reply) -> Reply:
        if not reply.usage:
            return reply
        return replace(reply, cost_usd=self._pricing.cost(reply.usage, reply.model))

    def _attempt(self, case: Case) -> Reply:
        try:
            return self._within_limits(case)
        except RequestError as error:
            self._failures += 1
            if asks_too_long_a_pause(error):
                self.stop(f"the provider asks for a pause of {error.retry_after:,.0f} seconds ({error})")
            if self.stopped:
                raise Stopped from error
            raise

    def _within_limits(self, case: Case) -> Reply:
        reply = None
        reserved = None
        timed_out = False
        with self._throttle.slot():
            try:
                if self._budget:
                    reserved = self._budget.reserve(case)
                if self.stopped:
                    raise Stopped
                reply = self._timed(case)
            except RequestError as error:
                timed_out = isinstance(error, ReplyTimeoutError)
                if error.remedy == "stop":  # before the slot is given up, so that nothing else goes out
                    self.stop(str(error))
                raise
            finally:
                if self._budget and reserved is not None:
                    self._budget.settle(reserved, reply, timed_out=timed_out)
        return reply

    def _timed(self, case: Case) -> Reply:
        start = time.monotonic()
        shared_start = self._clock.change(+1)
        try:
            reply = self._send(case)
        finally:
            seconds = time.monotonic() - start
            busy_seconds = self._clock.change(-1) - shared_start
        return replace(self.priced(reply), seconds=round(seconds, 4), busy_seconds=round(busy_seconds, 6))
