"""Adding a Balancer to an OpenAI or Anthropic client."""

import inspect
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any, TypeVar, cast

from toolbench.balance.balancer import Balancer
from toolbench.core.types import Json

Client = TypeVar("Client")

# The attributes of a client that send a request, that lead to one which does, and that make another client.
_SENDERS = ("create", "parse", "stream")
_RESOURCES = (
    "chat",
    "completions",
    "responses",
    "messages",
    "beta",
    "with_raw_response",
    "with_streaming_response",
)
_COPIERS = ("with_options", "copy")


def wrap(client: Client, balancer: Balancer) -> Client:
    """The client, sync or async, with the tools of each request narrowed. The original is left as it was."""
    return cast(Client, _BalancedClient(client, balancer))


class _BalancedClient:
    """Stands in for a client, or for one of its resources such as `client.chat`."""

    _inner: Any
    _balancer: Balancer

    def __init__(self, inner: Any, balancer: Balancer) -> None:
        # An assignment would go through __setattr__ to the inner client.
        vars(self).update(_inner=inner, _balancer=balancer)

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # libraries check a client's type
        return type(self._inner)

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._inner, name)
        if name in _SENDERS:
            return _narrowing(attribute, self._balancer)
        if name in _COPIERS:
            return _wrapping(attribute, self._balancer)
        if name in _RESOURCES:
            return wrap(attribute, self._balancer)
        return attribute

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._inner, name, value)

    def __enter__(self) -> Any:
        entered = self._inner.__enter__()
        return wrap(entered, self._balancer)

    def __exit__(self, *failure: object) -> Any:
        return self._inner.__exit__(*failure)

    async def __aenter__(self) -> Any:
        entered = await self._inner.__aenter__()
        return wrap(entered, self._balancer)

    async def __aexit__(self, *failure: object) -> Any:
        return await self._inner.__aexit__(*failure)


def _wrapping(copy: Callable[..., Any], balancer: Balancer) -> Callable[..., Any]:
    def wrapped_copy(*args: Any, **options: Any) -> Any:
        return wrap(copy(*args, **options), balancer)

    return wrapped_copy


def _narrowing(send: Callable[..., Any], balancer: Balancer) -> Callable[..., Any]:
    @wraps(send)
    def send_narrowed(*args: Any, **request: Any) -> Any:
        if _can_narrow(request):
            request["tools"] = balancer.select(
                request["tools"],
                _messages(request),
                tool_choice=request.get("tool_choice"),
            )
        return send(*args, **request)

    @wraps(send)
    async def await_narrowed(*args: Any, **request: Any) -> Any:
        if _can_narrow(request):
            request["tools"] = await balancer.aselect(
                request["tools"],
                _messages(request),
                tool_choice=request.get("tool_choice"),
            )
        return await send(*args, **request)

    return await_narrowed if _is_async(send) else send_narrowed


def _is_async(send: Callable[..., Any]) -> bool:
    """The SDKs put plain decorators around their coroutines."""
    undecorated = inspect.unwrap(send, stop=inspect.iscoroutinefunction)
    return inspect.iscoroutinefunction(undecorated)


def _can_narrow(request: Json) -> bool:
    # Where the server holds the conversation, we cannot see which tools it has used.
    if request.get("previous_response_id") or request.get("conversation"):
        return False
    return bool(request.get("tools"))


def _messages(request: Json) -> Any:
    """The request's conversation. One that can be read only once is replaced with a list, which can still be sent."""
    key = "messages" if "messages" in request else "input"
    if isinstance(request.get(key), Iterator):
        request[key] = list(request[key])
    return request.get(key)
