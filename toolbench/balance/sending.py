"""Putting a Balancer around the methods with which an SDK sends a request."""

import inspect
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import wraps
from typing import Any

from toolbench.balance.balancer import Balancer
from toolbench.balance.offer import Offer
from toolbench.balance.replies import DeferredManager, watched
from toolbench.core.types import Json

Conversation = Hashable | Callable[[], Hashable | None] | None
"""Its name, or a function that gives the name for each request."""

_MODEL_PATHS = ("chat/completions", "responses", "messages")


@dataclass(frozen=True)
class Balancing:
    """What one call of `wrap` shares among a client's resources and copies."""

    balancer: Balancer
    conversation: Conversation

    def offer(self, request: Json) -> Offer:
        return self.balancer.offer(request, self._conversation_now())

    async def aoffer(self, request: Json) -> Offer:
        return await self.balancer.aoffer(request, self._conversation_now())

    def _conversation_now(self) -> Hashable | None:
        return self.conversation() if callable(self.conversation) else self.conversation


def narrowing(send: Callable[..., Any], resource: Any, balancing: Balancing) -> Callable[..., Any]:
    def send_offer(args: tuple[Any, ...], offer: Offer) -> Any:
        with offer.closing_on_failure():
            return watched(send(*args, **offer.request), offer)

    @wraps(send)
    def send_narrowed(*args: Any, **request: Any) -> Any:
        return send_offer(args, balancing.offer(request))

    @wraps(send)
    async def await_narrowed(*args: Any, **request: Any) -> Any:
        offer = await balancing.aoffer(request)
        with offer.closing_on_failure():
            return watched(await send(*args, **offer.request), offer)

    @wraps(send)
    def manage_narrowed(*args: Any, **request: Any) -> Any:
        async def make_manager() -> Any:
            return send_offer(args, await balancing.aoffer(request))

        return DeferredManager(make_manager)

    # Under `with_streaming_response` the SDKs' coroutines are entered, not awaited. So is their `stream`.
    if _is_async(send):
        return manage_narrowed if "WithStream" in type(resource).__name__ else await_narrowed
    is_async_helper = _is_async(getattr(resource, "create", send)) and not inspect.isasyncgenfunction(send)
    return manage_narrowed if is_async_helper else send_narrowed


def narrowing_post(post: Callable[..., Any], balancing: Balancing) -> Callable[..., Any]:
    """For a client's `post`, with which LiteLLM sends its requests."""

    @wraps(post)
    def post_narrowed(path: str, **options: Any) -> Any:
        body = options.get("body")
        if not (isinstance(body, Mapping) and path.partition("?")[0].endswith(_MODEL_PATHS)):
            return post(path, **options)

        @wraps(post)  # so that it is seen to be async if `post` is
        def send(**request: Any) -> Any:
            return post(path, **{**options, "body": request})

        return narrowing(send, None, balancing)(**body)

    return post_narrowed


def _is_async(send: Callable[..., Any]) -> bool:
    """The SDKs put plain decorators around their coroutines."""
    undecorated = inspect.unwrap(send, stop=inspect.iscoroutinefunction)
    return inspect.iscoroutinefunction(undecorated)
