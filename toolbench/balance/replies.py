"""Reading the calls in an SDK's reply as they pass, while the caller gets the SDK's own objects."""

import json
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import AbstractAsyncContextManager, AbstractContextManager, suppress
from typing import Any

from toolbench.balance.offer import Offer

# Where raw responses, streams and the streaming helpers keep their HTTP response.
_HTTP_RESPONSE = ("http_response", "response", "_response")


def watched(reply: Any, offer: Offer) -> Any:
    """The reply, with its calls reported to `offer` as soon as they have arrived."""
    response = _http_response(reply)
    if response is None and _is_manager(reply):
        return _WatchedManager(reply, offer)

    if response is None:
        offer.read(reply)
        offer.close()
    elif response.is_closed:
        reader = _BodyReader(response, offer)
        reader.feed(response.content)
        reader.close()
    else:
        _tap(response, offer)
    return reply


class DeferredManager:
    """For `async with`, where the manager can be made only once the tools are chosen, which is awaited."""

    def __init__(self, make: Callable[[], Awaitable[Any]]) -> None:
        self._make = make

    async def __aenter__(self) -> Any:
        self._manager = await self._make()
        return await self._manager.__aenter__()

    async def __aexit__(self, *failure: object) -> Any:
        return await self._manager.__aexit__(*failure)


class _WatchedManager:
    """Stands in for a context manager that sends its request when it is entered."""

    def __init__(self, manager: Any, offer: Offer) -> None:
        self._manager = manager
        self._offer = offer

    def __enter__(self) -> Any:
        with self._offer.closing_on_failure():
            return watched(self._manager.__enter__(), self._offer)

    def __exit__(self, *failure: object) -> Any:
        self._offer.close()
        return self._manager.__exit__(*failure)

    async def __aenter__(self) -> Any:
        with self._offer.closing_on_failure():
            return watched(await self._manager.__aenter__(), self._offer)

    async def __aexit__(self, *failure: object) -> Any:
        self._offer.close()
        return await self._manager.__aexit__(*failure)


class _BodyReader:
    """Takes a body in pieces: one JSON value, or server-sent events with one in each."""

    def __init__(self, response: Any, offer: Offer) -> None:
        self._is_stream = "event-stream" in response.headers.get("content-type", "")
        self._offer = offer
        self._unread = bytearray()

    def feed(self, piece: bytes) -> None:
        self._unread += piece
        if self._is_stream and b"\n" in piece:
            *lines, self._unread = self._unread.split(b"\n")
            for line in lines:
                self._read(line)

    def close(self) -> None:
        self._read(self._unread)
        self._offer.close()

    def _read(self, data: bytearray) -> None:
        if b'"name"' not in data:  # most events are text, and need no parsing
            return
        with suppress(ValueError):  # what is wrong with a reply is for the SDK to say
            self._offer.read(json.loads(data.removeprefix(b"data:")))


def _tap(response: Any, offer: Offer) -> None:
    """Every way of reading an httpx response goes through one of two methods."""
    reader = _BodyReader(response, offer)
    read_bytes = response.iter_bytes
    await_bytes = response.aiter_bytes

    def untap() -> None:
        """So that the body is counted once, and the response is not kept alive by a cycle."""
        for method in ("iter_bytes", "aiter_bytes"):
            vars(response).pop(method, None)

    def iter_bytes(*args: Any, **options: Any) -> Iterator[bytes]:
        untap()
        try:
            for piece in read_bytes(*args, **options):
                reader.feed(piece)
                yield piece
        finally:
            reader.close()

    async def aiter_bytes(*args: Any, **options: Any) -> AsyncIterator[bytes]:
        untap()
        try:
            async for piece in await_bytes(*args, **options):
                reader.feed(piece)
                yield piece
        finally:
            reader.close()

    response.iter_bytes = iter_bytes
    response.aiter_bytes = aiter_bytes


def _http_response(reply: Any) -> Any:
    for attribute in _HTTP_RESPONSE:
        response = getattr(reply, attribute, None)
        if hasattr(type(response), "aiter_bytes"):
            return response
    return None


def _is_manager(reply: Any) -> bool:
    """A stream is a context manager too, but has been sent."""
    is_entered = isinstance(reply, AbstractContextManager | AbstractAsyncContextManager)
    return is_entered and not isinstance(reply, Iterable | AsyncIterable)
