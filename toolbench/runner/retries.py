"""When a failed request is tried again, and after how long."""

import random
import time
from collections.abc import Callable
from typing import TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception

from toolbench.core.errors import IncompleteError, RequestError

T = TypeVar("T")

ATTEMPTS = {"retry": 8, "slow_down": 9}  # the waits for a rate limit add up to more than its minute
FIRST_WAIT = {"retry": 0.125, "slow_down": 0.5}  # seconds; doubled for each further attempt
LONGEST_WAIT = 120.0


def retrying(sleep: Callable[[float], object] = time.sleep) -> Retrying:
    """Call this with a function that sends a request. It raises the last RequestError if no attempt succeeds."""

    def wait(seconds: float) -> None:
        sleep(seconds)

    return Retrying(retry=retry_if_exception(_may_pass), stop=_is_last, wait=_pause, sleep=wait, reraise=True)


def insist(send: Callable[[], T]) -> T:
    """One request outside any run, with a run's retries."""
    try:
        return retrying()(send)
    except RequestError as error:
        raise IncompleteError(str(error)) from error


def asks_too_long_a_pause(error: RequestError) -> bool:
    return (error.retry_after or 0) > LONGEST_WAIT


def _may_pass(error: BaseException) -> bool:
    return isinstance(error, RequestError) and error.remedy in FIRST_WAIT and not asks_too_long_a_pause(error)


def _pause(state: RetryCallState) -> float:
    error = _error_of(state)
    backoff = FIRST_WAIT[error.remedy] * 2.0 ** (state.attempt_number - 1)
    return max(backoff * random.uniform(0.5, 1), error.retry_after or 0)


def _is_last(state: RetryCallState) -> bool:
    return state.attempt_number >= ATTEMPTS[_error_of(state).remedy]


def _error_of(state: RetryCallState) -> RequestError:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, RequestError)
    return error
