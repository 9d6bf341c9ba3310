"""Which tools are resting after failures."""

import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

FAILURES_BEFORE_REST = 3  # in a row
FIRST_REST = 5.0  # seconds
LONGEST_REST = 120.0


@dataclass
class _Trouble:
    failures: int = 0
    rest: float = 0.0  # the length of its latest rest, or zero before the first
    resting_until: float = 0.0
    is_on_trial: bool = False


class Health:
    """A tool that keeps failing rests. Then it gets one call on trial, and if that fails too it rests twice as long.

    One instance serves any number of threads.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._troubles: dict[str, _Trouble] = {}

    def usable(self, names: Iterable[str]) -> list[str]:
        """Those that are not resting. If all are, then all of them, so that a group is never taken down."""
        listed = list(names)
        awake = [name for name in listed if not self.is_resting(name)]
        return awake or listed

    def is_resting(self, name: str) -> bool:
        trouble = self._troubles.get(name)
        return trouble is not None and self._clock() < trouble.resting_until

    def chosen(self, name: str) -> None:
        """Note that it is about to be used. After a rest this is its trial, and other calls wait for the result."""
        with self._lock:
            trouble = self._troubles.get(name)
            if trouble and trouble.rest and not self.is_resting(name):
                trouble.is_on_trial = True
                trouble.resting_until = self._clock() + trouble.rest

    def record(self, name: str, ok: bool, *, rest_at_once: bool = False) -> None:
        """The result of a call. `rest_at_once` is for a failure that is too costly to repeat, such as a hang."""
        with self._lock:
            if ok:
                self._troubles.pop(name, None)
                return

            trouble = self._troubles.setdefault(name, _Trouble())
            trouble.failures += 1
            if self.is_resting(name) and not trouble.is_on_trial:
                return  # calls that were already under way do not lengthen the rest

            if rest_at_once or trouble.rest or trouble.failures >= FAILURES_BEFORE_REST:
                trouble.rest = min(2 * trouble.rest or FIRST_REST, LONGEST_REST)
                trouble.resting_until = self._clock() + trouble.rest
                trouble.is_on_trial = False
