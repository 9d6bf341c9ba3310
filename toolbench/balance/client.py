"""Adding a Balancer to an OpenAI or Anthropic client."""

import copy
import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

from toolbench.balance.balancer import Balancer
from toolbench.balance.sending import Balancing, Conversation, narrowing, narrowing_post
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
_COPIERS = ("with_options", "with_middleware", "copy")

# The other ways to send tools, each with the reason why they pass as they are.
_FIXED_TOOLS = "the server keeps one list of tools for the whole conversation"
_OUT_OF_REACH = {
    "agents": _FIXED_TOOLS,
    "assistants": _FIXED_TOOLS,
    "threads": _FIXED_TOOLS,
    "thread": _FIXED_TOOLS,
    "realtime": _FIXED_TOOLS,
    "connect": "its requests go over a WebSocket",
    "batches": "narrow each request with Balancer.select",
}


def wrap(client: Client, balancer: Balancer, *, conversation: Conversation = None) -> Client:
    """The client, sync or async, with the tools of each request narrowed. The original is left as it was.

    `conversation` names the one that its requests belong to, or is a function that gives that name for each request.
    """
    inner: Any = client
    if type(inner) is _BalancedClient and inner._balancing.balancer is balancer:
        inner = inner._inner

    balancing = Balancing(balancer, conversation)
    if any(hasattr(inner, name) for name in ("create", *_RESOURCES)):
        balancer.notices.expect_requests(balancing)
    else:
        balancer.notices.say_unbalanced(type(inner).__name__, "wrap takes an OpenAI or Anthropic client")
    return cast(Client, _BalancedClient(inner, balancing))


class _BalancedClient:
    """Stands in for a client, or for one of its resources such as `client.chat`."""

    _inner: Any
    _balancing: Balancing

    def __init__(self, inner: Any, balancing: Balancing) -> None:
        # An assignment would go through __setattr__ to the inner client.
        vars(self).update(_inner=inner, _balancing=balancing)

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # libraries check a client's type
        return type(self._inner)

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._inner, name)
        if name in _SENDERS:
            return narrowing(attribute, self._inner, self._balancing)
        if name == "post":
            return narrowing_post(attribute, self._balancing)
        if name in _COPIERS:
            return lambda *args, **options: self._wrapped(attribute(*args, **options))
        if name in _RESOURCES or (name == "_client" and hasattr(self._inner, "tool_runner")):
            return self._wrapped(attribute)
        if name == "tool_runner":
            # It sends through its resource's `_client`. A thread would fix the tools, and so bar a sibling.
            return partial(type(self._inner).tool_runner, self, **_without_thread(attribute))
        if name in _OUT_OF_REACH:
            self._balancing.balancer.notices.say_unbalanced(f"`{name}`", _OUT_OF_REACH[name])
        return attribute

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._inner, name, value)

    def __copy__(self) -> Any:
        return self._wrapped(copy.copy(self._inner))

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        """An SDK's client holds locks and connections, which its copies share."""
        return self.__copy__()

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return _BalancedClient, (self._inner, self._balancing)

    def __enter__(self) -> Any:
        return self._wrapped(self._inner.__enter__())

    def __exit__(self, *failure: object) -> Any:
        return self._inner.__exit__(*failure)

    async def __aenter__(self) -> Any:
        return self._wrapped(await self._inner.__aenter__())

    async def __aexit__(self, *failure: object) -> Any:
        return await self._inner.__aexit__(*failure)

    def _wrapped(self, inner: Any) -> Any:
        return _BalancedClient(inner, self._balancing)


def _without_thread(tool_runner: Callable[..., Any]) -> Json:
    has_threads = "thread" in inspect.signature(tool_runner).parameters
    return {"thread": False} if has_threads else {}
