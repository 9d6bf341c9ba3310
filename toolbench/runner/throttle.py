"""How many requests may be in flight: fewer after a rate limit, more again while none comes."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from toolbench.core.errors import RequestError

_CUT = 0.7  # what a rate limit leaves of the limit


class Throttle:
    def __init__(self, ceiling: int) -> None:
        self._ceiling = ceiling
        self.limit = float(ceiling)
        self._in_flight = 0
        self._cuts = 0
        self._room = threading.Condition()

    @contextmanager
    def slot(self) -> Iterator[None]:
        with self._room:
            self._room.wait_for(lambda: self._in_flight < int(self.limit))
            self._in_flight += 1
            cuts_before = self._cuts
        throttled = False
        try:
            yield
        except RequestError as error:
            throttled = error.remedy == "slow_down"
            raise
        finally:
            with self._room:
                self._in_flight -= 1
                if not throttled:
                    self.limit = min(self.limit + 1 / self.limit, self._ceiling)
                elif cuts_before == self._cuts:  # requests that went out together count as one signal
                    self.limit = max(self.limit * _CUT, 1.0)
                    self._cuts += 1
                free_slots = max(int(self.limit) - self._in_flight, 0)
                self._room.notify(free_slots)


class SharedClock:
    """It runs at 1/n of real time while n requests are in flight, so their readings add up to the time in use."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._reading = 0.0
        self._read_at = 0.0
        self._users = 0

    def change(self, users: int) -> float:
        """Add this many users, or take them away, and read the clock."""
        with self._lock:
            now = time.monotonic()
            if self._users:
                self._reading += (now - self._read_at) / self._users
            self._read_at = now
            self._users += users
            return self._reading
