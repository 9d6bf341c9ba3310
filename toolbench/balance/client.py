"""Adding a Balancer to an OpenAI or Anthropic client."""

import inspect
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any, TypeVar, cast

from toolbench.balance.balancer import Balancer

C = TypeVar("C")

_REQUESTS = ("create", "parse", "stream")
_RESOURCES = ("chat", "completions", "responses", "messages", "beta", "with_raw_response", "with_streaming_response")
_CLIENTS = ("with_options", "copy")


def wrap(client: C, balancer: Balancer) -> C:
    """The client, sync or async, with the tools of each request narrowed. The original is left as it was."""
    return cast(C, _Wrapped(client, balancer))


class _Wrapped:
    _inner: Any
    _balancer: Balancer

    def __init__(self, inner: Any, balancer: Balancer) -> None:
        vars(self).update(_inner=inner, _balancer=balancer)

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # libraries check a client's type
        return type(self._inner)

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._inner, name)
        if name in _REQUESTS:
            return _narrowing(value, self._balancer)
        if name in _CLIENTS:
            return lambda *given, **named: wrap(value(*given, **named), self._balancer)
        return wrap(value, self._balancer) if name in _RESOURCES else value

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._inner, name, value)

    def __enter__(self) -> Any:
        return wrap(self._inner.__enter__(), self._balancer)

    def __exit__(self, *failure: object) -> Any:
        return self._inner.__exit__(*failure)

    async def __aenter__(self) -> Any:
        return wrap(await self._inner.__aenter__(), self._balancer)

    async def __aexit__(self, *failure: object) -> Any:
        return await self._inner.__aexit__(*failure)


def _narrowing(send: Callable[..., Any], balancer: Balancer) -> Callable[..., Any]:
    @wraps(send)
    def sync(*given: Any, **request: Any) -> Any:
        if _can_narrow(request):
            request["tools"] = balancer.select(
                request["tools"], _turns(request), tool_choice=request.get("tool_choice")
            )
        return send(*given, **request)

    @wraps(send)
    async def awaited(*given: Any, **request: Any) -> Any:
        if _can_narrow(request):
            choice = request.get("tool_choice")
            request["tools"] = await balancer.aselect(request["tools"], _turns(request), tool_choice=choice)
        return await send(*given, **request)

    return awaited if inspect.iscoroutinefunction(inspect.unwrap(send, stop=inspect.iscoroutinefunction)) else sync


def _can_narrow(request: dict[str, Any]) -> bool:
    """Where the server holds the conversation, we cannot see which tools it has used."""
    return bool(request.get("tools")) and not (request.get("previous_response_id") or request.get("conversation"))


def _turns(request: dict[str, Any]) -> Any:
    key = "messages" if "messages" in request else "input"
    if isinstance(request.get(key), Iterator):
        request[key] = list(request[key])
    return request.get(key)
