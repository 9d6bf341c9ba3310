"""A bound on a whole exchange. An HTTP client times each read, so it never gives up on a server that trickles."""

import socket
import threading
import time
from contextlib import suppress
from typing import Any

import httpx2

_CONNECTED = ("connect_tcp.complete", "start_tls.complete")


class Deadline:
    """For one client that sends one request at a time. When the time is up, it cuts that client's connection.

    One timer serves many requests, since starting a thread for each would slow a fast server down.
    """

    def __init__(self, seconds: float) -> None:
        self.has_passed = False
        self._seconds = seconds
        self._lock = threading.Lock()
        self._due: float | None = None  # None between requests
        self._timer: threading.Timer | None = None
        self._socket: socket.socket | None = None

    def start(self, request: httpx2.Request) -> None:
        """The client's hook for requests."""
        request.extensions["trace"] = self._trace
        with self._lock:
            self.has_passed = False
            self._due = time.monotonic() + self._seconds
            if self._timer is None:
                self._check_in(self._seconds)

    def stop(self) -> None:
        with self._lock:
            self._due = None

    def close(self) -> None:
        with self._lock:
            if self._timer:
                self._timer.cancel()

    def _check_in(self, seconds: float) -> None:
        self._timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), self._check)
        self._timer.daemon = True
        self._timer.start()

    def _check(self) -> None:
        with self._lock:
            self._timer = None
            if self._due is None:
                return
            left = self._due - time.monotonic()
            if left > 0:
                self._check_in(left)
            else:
                self.has_passed = True
                self._cut()

    def _trace(self, event: str, info: dict[str, Any]) -> None:
        if event.endswith(_CONNECTED):
            self._socket = info["return_value"].get_extra_info("socket")
            if self.has_passed:
                self._cut()

    def _cut(self) -> None:
        if self._socket:
            with suppress(OSError):  # it is closed already
                # The method of a TLS socket would also drop the state that the reading thread is using.
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)
