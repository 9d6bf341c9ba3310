"""From a request's tools to those that should be offered."""

import asyncio
import logging
import math
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypeVar

from toolbench.balance import normaliser
from toolbench.balance.schedule import Schedule
from toolbench.core.errors import InputError
from toolbench.core.types import Tool
from toolbench.formats import requests

T = TypeVar("T")
Filter = Callable[
    [str, Sequence[Tool]], Collection[str]
]  # a query and candidates, to the names of those that can serve it

_LOG = logging.getLogger("toolbench.mitigation")


class Balancer:
    """Offers one tool of each group of equivalents, in turns. One instance serves any number of threads.

    With `groups` alone, no extra call is made. A `filter` also drops the groups that cannot serve the request. With a
    filter and no groups, all the tools that it keeps take turns as one group.
    """

    def __init__(
        self,
        groups: Iterable[Iterable[str]] | Mapping[str, Iterable[str]] = (),
        *,
        weights: Mapping[str, float] | None = None,
        filter: Filter | None = None,
        per: Literal["request", "conversation"] = "request",
        normalise: bool = False,
        seed: int | None = None,
    ) -> None:
        self._group = _numbered(groups.values() if isinstance(groups, Mapping) else groups)
        for name, weight in (weights or {}).items():
            if not 0 <= weight < math.inf:
                raise InputError(f"weights: {name} has {weight}, and should have zero or more")
            if self._group and name not in self._group:
                raise InputError(f"weights: {name} is in no group")
            if lacking := [n for n, g in self._group.items() if g == self._group[name] and n not in (weights or {})]:
                raise InputError(f"weights: {name} has one, so {lacking[0]} in its group needs one too")
        if per not in ("request", "conversation"):
            raise InputError(f"per: '{per}' should be 'request' or 'conversation'")
        if not (self._group or filter or normalise):
            raise InputError("a Balancer needs groups, a filter or normalise=True, or it would change nothing")
        self._schedule, self._filter = Schedule(dict(weights or {}), seed), filter
        self._sticky, self._normalise = per == "conversation", normalise

    @property
    def turns(self) -> dict[str, int]:
        """How often each tool has been given its group's turn."""
        return self._schedule.counts()

    def select(
        self, tools: Iterable[T], messages: Any = (), *, tool_choice: Any = None, conversation: Hashable | None = None
    ) -> list[T]:
        """The tools to offer, as they were given, in OpenAI's or Anthropic's form. On any failure, all of them."""
        listed = list(tools)
        try:
            kept = self._kept(listed, messages, conversation) if requests.is_free(tool_choice) else listed
            return [requests.reworded(tool, normaliser.normalise) for tool in kept] if self._normalise else kept
        except Exception:
            _LOG.exception("The tools could not be narrowed, so the request goes on with all %d", len(listed))
            return listed

    async def aselect(
        self, tools: Iterable[T], messages: Any = (), *, tool_choice: Any = None, conversation: Hashable | None = None
    ) -> list[T]:
        """As `select`. A filter runs on a worker thread, and does not hold up the event loop."""
        if not self._filter:
            return self.select(tools, messages, tool_choice=tool_choice, conversation=conversation)
        return await asyncio.to_thread(self.select, tools, messages, tool_choice=tool_choice, conversation=conversation)

    def _kept(self, tools: list[T], messages: Any, conversation: Hashable | None) -> list[T]:
        names, said, used = (
            [requests.name_of(tool) for tool in tools],
            requests.said(messages),
            requests.called(messages),
        )
        if conversation is None and self._sticky and said:
            conversation = hash(said[0])
        slots: dict[int, dict[str, int]] = {}  # for each group, where its members stand
        for slot, name in enumerate(names):
            if name is not None and (name in self._group if self._group else self._filter):
                slots.setdefault(self._group.get(name, 0), {}).setdefault(name, slot)
        candidates = {name: tools[slot] for members in slots.values() for name, slot in members.items()}
        able = self._able(said, candidates) if len(slots) > 1 or not self._group else set()
        if not able and not self._group:
            return tools
        able = able or set(candidates)  # a filter that keeps nothing has told us nothing, and the model may decline
        offered = {slot: [tool] for slot, tool in enumerate(tools)}
        for group, members in slots.items():
            chosen = [name for name in members if name in used]
            # Members of a known group are equivalent, so the filter's word on one holds for all.
            eligible = list(members) if self._group and able & members.keys() else [n for n in members if n in able]
            if eligible and not (chosen and (self._group or set(chosen) & set(eligible))):
                places = {name: place for place, name in enumerate(members) if name in eligible}
                chosen.append(self._schedule.take(group, places, conversation))
            offered |= {slot: [] for slot, name in enumerate(names) if name in members}
            offered[min(members.values())] = [tools[members[name]] for name in chosen]  # always the same slot
        return [tool for standing in offered.values() for tool in standing]

    def _able(self, said: Sequence[str], candidates: Mapping[str, Any]) -> set[str]:
        if not (self._filter and said and len(candidates) > 1):
            return set()
        return set(self._filter(said[-1], [requests.as_tool(tool) for tool in candidates.values()])) & candidates.keys()


def _numbered(groups: Iterable[Iterable[str]]) -> dict[str, int]:
    numbers: dict[str, int] = {}
    for number, group in enumerate(groups):
        if isinstance(group, str):
            raise InputError(f"groups: should be lists of names, such as [['{group}', 'another']]")
        for name in group:
            if numbers.setdefault(name, number) != number:
                raise InputError(f"groups: {name} is in more than one")
    return numbers
