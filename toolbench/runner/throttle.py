"""How many requests may be in flight: fewer after a rate limit, more again while none comes."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from toolbench.core.errors import RequestError

_CUT = 0.7


class Throttle:
    def __init__(self, ceiling: int) -> None:
        self._ceiling = ceiling
        self.limit = float(ceiling)
        self._in_flight = self._cuts = 0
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
                    self.limit, self._cuts = max(self.limit * _CUT, 1.0), self._cuts + 1
                self._room.notify(max(int(self.limit) - self._in_flight, 0))


class SharedClock:
    """It runs at 1/n of real time while n requests are in flight, so their readings add up to the time in use."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._reading, self._read_at, self._users = 0.0, 0.0, 0

    def change(self, users: int) -> float:
        with self._lock:
            now = time.monotonic()
            self._reading += (now - self._read_at) / self._users if self._users else 0
            self._read_at, self._users = now, self._users + users
            return self._reading
