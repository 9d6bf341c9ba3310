"""The Balancer as its users see it."""

import asyncio
import os
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any, Literal, Self, TypeVar
from weakref import WeakSet

from toolbench.balance.groups import NamedGroups, check_weights, group_numbers
from toolbench.balance.narrowing import BalancerSettings, Filter, Narrowing
from toolbench.balance.notices import Notices
from toolbench.balance.offer import LOG, Offer
from toolbench.balance.turns import TurnKeeper
from toolbench.core.errors import InputError
from toolbench.core.types import Json
from toolbench.formats import requests

T = TypeVar("T")

# Where the server holds the conversation, we cannot see which tools it has used, or how they fared.
_HELD_BY_SERVER = ("previous_response_id", "conversation", "thread")
_READ_ONCE = ("tools", "functions", "messages", "input")  # these may be iterators


class Balancer:
    """Offers one tool of each group of equivalents, in turns. One instance serves any number of threads.

    With `groups` alone, no extra call is made. A `filter` also drops the groups that cannot serve the request. With a
    filter and no groups, all the tools that it keeps take turns as one group.
    """

    def __init__(
        self,
        groups: NamedGroups = (),
        *,
        weights: Mapping[str, float] | None = None,
        filter: Filter | None = None,
        per: Literal["request", "conversation"] = "request",
        normalise: bool = False,
        seed: int | None = None,
    ) -> None:
        group_of = group_numbers(groups)
        weights = dict(weights or {})
        check_weights(weights, group_of)
        if per not in ("request", "conversation"):
            raise InputError(f"per: '{per}' should be 'request' or 'conversation'")
        if not (group_of or filter or normalise):
            raise InputError("a Balancer needs groups, a filter or normalise=True, or it would change nothing")

        self._settings = BalancerSettings(group_of, weights, filter, per == "conversation", normalise)
        self.notices = Notices()
        self._start(seed)

    @property
    def turns(self) -> dict[str, int]:
        """How often each tool has been given its group's turn."""
        with self._keeper.lock:
            return dict(self._keeper.turns)

    @property
    def calls(self) -> dict[str, int]:
        """How often each tool is known to have been called."""
        with self._keeper.lock:
            return dict(self._keeper.calls)

    def select(
        self,
        tools: Iterable[T],
        messages: Any = (),
        *,
        tool_choice: Any = None,
        conversation: Hashable | None = None,
    ) -> list[T]:
        """The tools to offer, as they were given, in OpenAI's or Anthropic's form. On any failure, all of them."""
        offer = self.offer({"tools": list(tools), "messages": messages, "tool_choice": tool_choice}, conversation)
        offer.close()
        return list(offer.request["tools"])

    async def aselect(
        self,
        tools: Iterable[T],
        messages: Any = (),
        *,
        tool_choice: Any = None,
        conversation: Hashable | None = None,
    ) -> list[T]:
        """As `select`. A filter runs on a worker thread, and does not hold up the event loop."""
        if not self._settings.filter:
            return self.select(tools, messages, tool_choice=tool_choice, conversation=conversation)
        return await asyncio.to_thread(self.select, tools, messages, tool_choice=tool_choice, conversation=conversation)

    def offer(self, request: Mapping[str, Any], conversation: Hashable | None = None) -> Offer:
        """As `select` for a whole request, in any of the three formats, with a way to count the calls in its reply."""
        self.notices.note_request()
        offer = Offer(_rereadable(request), self._keeper)
        if requests.field_of(request.get("extra_body"), "tools"):
            self.notices.say_unbalanced("`extra_body`", "pass them as `tools`")

        key, choice_key = ("tools", "tool_choice") if request.get("tools") else ("functions", "function_call")
        if not request.get(key):
            return offer

        listed = offer.request[key] = list(offer.request[key])
        messages = offer.request.get("messages") or offer.request.get("input")
        try:
            with offer.closing_on_failure():
                is_free = self._may_narrow(request, request.get(choice_key))
                narrowing = Narrowing(self._settings, self._keeper, self.notices, offer)
                offer.request[key] = narrowing.offered(listed, messages, conversation, is_free)
        except Exception:
            LOG.exception("The tools could not be narrowed, so the request goes on with all %d", len(listed))
        return offer

    async def aoffer(self, request: Mapping[str, Any], conversation: Hashable | None = None) -> Offer:
        if not self._settings.filter:
            return self.offer(request, conversation)
        return await asyncio.to_thread(self.offer, request, conversation)

    def record(self, name: str, ok: bool = True) -> None:
        """Report a call and whether it went well. One that `wrap` has seen is not counted again."""
        member = self._keeper.aliases.get(name, name)
        if member in self._settings.group_of or not self._settings.group_of:
            self._keeper.record(member, ok)

    def __copy__(self) -> Self:
        """It shares the counts."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        _ALIVE.add(twin)
        return twin

    def __getstate__(self) -> Json:
        return {**vars(self), "_keeper": None, "counts": (self.turns, self.calls)}

    def __setstate__(self, state: Json) -> None:
        turns, calls = state.pop("counts")
        vars(self).update(state)
        self._start(seed=None)
        self._keeper.turns.update(turns)
        self._keeper.calls.update(calls)

    def _start(self, seed: int | None) -> None:
        self._keeper = TurnKeeper(self._settings.group_of, self._settings.weights, seed)
        _ALIVE.add(self)

    def _may_narrow(self, request: Mapping[str, Any], tool_choice: Any) -> bool:
        for key in _HELD_BY_SERVER:
            if request.get(key):
                self.notices.say_unbalanced(f"requests with `{key}`", "the server holds their history")
                return False
        if requests.field_of(tool_choice, "type") == "allowed_tools":
            self.notices.say_unbalanced("requests with `allowed_tools`", "the caller has narrowed them")
        return requests.is_free(tool_choice)


def _rereadable(request: Mapping[str, Any]) -> Json:
    read = {key: list(request[key]) for key in _READ_ONCE if isinstance(request.get(key), Iterator)}
    return {**request, **read}


def _note_fork() -> None:
    """A process that forks may leave all its requests to its children."""
    for balancer in list(_ALIVE):
        balancer.notices.note_request()


def _restart_after_fork() -> None:
    """Children that went on from their parent's place would all give the next turn to the same tool."""
    for balancer in list(_ALIVE):
        balancer._start(seed=None)


_ALIVE = WeakSet[Balancer]()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_note_fork, after_in_child=_restart_after_fork)
