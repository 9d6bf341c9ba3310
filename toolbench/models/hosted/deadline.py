"""A bound on a whole exchange. An HTTP client times each read, so it never gives up on a server that trickles."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import httpx2

_CONNECTED = ("connect_tcp.complete", "start_tls.complete")


class Deadline:
    """For one client that sends one request at a time. When the time is up, it cuts that client's connection."""

    def __init__(self, seconds: float) -> None:
        self.has_passed = False
        self._seconds = seconds
        self._timer: threading.Timer | None = None
        self._socket: socket.socket | None = None

    def watch(self, request: httpx2.Request) -> None:
        """The client's hook for requests. The time runs from here."""
        request.extensions["trace"] = self._trace
        self._timer = threading.Timer(min(self._seconds, threading.TIMEOUT_MAX), self._expire)
        self._timer.daemon = True
        self._timer.start()

    @contextmanager
    def running(self) -> Iterator[None]:
        self.has_passed = False
        try:
            yield
        finally:
            if self._timer:
                self._timer.cancel()
                self._timer.join()  # or it could cut the next request

    def _trace(self, event: str, info: dict[str, Any]) -> None:
        if event.endswith(_CONNECTED):
            self._socket = info["return_value"].get_extra_info("socket")
            if self.has_passed:
                self._expire()

    def _expire(self) -> None:
        self.has_passed = True
        if self._socket:
            with suppress(OSError):  # it is closed already
                # The method of a TLS socket would also drop the state that the reading thread is using.
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)
