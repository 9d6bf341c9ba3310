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

Filter = Callable[[str, Sequence[Tool]], Collection[str]]
"""From a query and its candidates to the names of those that can serve it."""

NamedGroups = Iterable[Iterable[str]] | Mapping[str, Iterable[str]]
"""The names of equivalent tools: a list of groups, or a map whose keys are only labels."""

_LOG = logging.getLogger("toolbench.mitigation")
_ONLY_GROUP = 0  # where no groups are given, all the tools are in this one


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
        group_of = _group_numbers(groups)
        weights = dict(weights or {})
        _check_weights(weights, group_of)
        if per not in ("request", "conversation"):
            raise InputError(f"per: '{per}' should be 'request' or 'conversation'")
        if not (group_of or filter or normalise):
            raise InputError("a Balancer needs groups, a filter or normalise=True, or it would change nothing")

        self._group_of = group_of
        self._schedule = Schedule(weights, seed)
        self._filter = filter
        self._per_conversation = per == "conversation"
        self._normalise = normalise

    @property
    def turns(self) -> dict[str, int]:
        """How often each tool has been given its group's turn."""
        return self._schedule.counts()

    def select(
        self,
        tools: Iterable[T],
        messages: Any = (),
        *,
        tool_choice: Any = None,
        conversation: Hashable | None = None,
    ) -> list[T]:
        """The tools to offer, as they were given, in OpenAI's or Anthropic's form. On any failure, all of them."""
        listed = list(tools)
        try:
            offered = listed
            if requests.is_free(tool_choice):
                offered = self._narrowed(listed, messages, conversation)
            if self._normalise:
                offered = [requests.reworded(tool, normaliser.normalise) for tool in offered]
        except Exception:
            _LOG.exception("The tools could not be narrowed, so the request goes on with all %d", len(listed))
            return listed
        return offered

    async def aselect(
        self,
        tools: Iterable[T],
        messages: Any = (),
        *,
        tool_choice: Any = None,
        conversation: Hashable | None = None,
    ) -> list[T]:
        """As `select`. A filter runs on a worker thread, and does not hold up the event loop."""
        if not self._filter:
            return self.select(tools, messages, tool_choice=tool_choice, conversation=conversation)
        return await asyncio.to_thread(self.select, tools, messages, tool_choice=tool_choice, conversation=conversation)

    def _narrowed(self, tools: list[T], messages: Any, conversation: Hashable | None) -> list[T]:
        user_turns = requests.user_turns(messages)
        in_use = requests.called_names(messages)
        if conversation is None and self._per_conversation and user_turns:
            conversation = hash(user_turns[0])

        names = [requests.name_of(tool) for tool in tools]
        groups = self._groups_among(names)
        able = self._able(user_turns, groups, tools)
        if not able and not self._group_of:
            return tools

        # What is offered of a group stands where its first member stood, so a turn never changes the position.
        members: set[str] = set()
        offered_at: dict[int, list[T]] = {}
        for group, slots in groups.items():
            chosen = self._choose(group, list(slots), able, in_use, conversation)
            offered_at[min(slots.values())] = [tools[slots[name]] for name in chosen]
            members.update(slots)

        offered = []
        for slot, name in enumerate(names):
            if name not in members:
                offered.append(tools[slot])
            elif slot in offered_at:
                offered += offered_at[slot]
        return offered

    def _groups_among(self, names: Sequence[str | None]) -> dict[int, dict[str, int]]:
        """For each group in a request's list, the slot in which each of its members first stands."""
        all_take_turns = self._filter and not self._group_of
        groups: dict[int, dict[str, int]] = {}
        for slot, name in enumerate(names):
            if name is None:
                continue
            group = _ONLY_GROUP if all_take_turns else self._group_of.get(name)
            if group is not None:
                groups.setdefault(group, {}).setdefault(name, slot)
        return groups

    def _able(self, user_turns: Sequence[str], groups: Mapping[int, Mapping[str, int]], tools: list[T]) -> set[str]:
        """The names that the filter keeps. An empty set says nothing, as when it is not asked."""
        is_one_known_group = self._group_of and len(groups) == 1
        if not self._filter or not user_turns or is_one_known_group:
            return set()

        slots = [slot for members in groups.values() for slot in members.values()]
        if len(slots) < 2:
            return set()

        candidates = [requests.as_tool(tools[slot]) for slot in slots]
        kept = set(self._filter(user_turns[-1], candidates))
        return {tool.name for tool in candidates if tool.name in kept}

    def _choose(
        self,
        group: int,
        members: list[str],
        able: set[str],
        in_use: set[str],
        conversation: Hashable | None,
    ) -> list[str]:
        """The members that the conversation has used, and the one whose turn it is unless one of those will do."""
        used = [name for name in members if name in in_use]
        eligible = self._eligible(members, able)
        if not eligible or in_use.intersection(eligible):
            return used

        places = {name: place for place, name in enumerate(members) if name in eligible}
        return [*used, self._schedule.take(group, places, conversation)]

    def _eligible(self, members: list[str], able: set[str]) -> list[str]:
        if not able:  # the filter has told us nothing, and the model may still decline
            return members

        kept = [name for name in members if name in able]
        if kept and self._group_of:  # they are known to be equivalent, so the filter's word on one holds for all
            return members
        return kept


def _group_numbers(groups: NamedGroups) -> dict[str, int]:
    """The number of each name's group."""
    if isinstance(groups, Mapping):
        groups = groups.values()

    group_of: dict[str, int] = {}
    for number, group in enumerate(groups):
        if isinstance(group, str):
            raise InputError(f"groups: should be lists of names, such as [['{group}', 'another']]")
        for name in group:
            if group_of.setdefault(name, number) != number:
                raise InputError(f"groups: {name} is in more than one")
    return group_of


def _check_weights(weights: Mapping[str, float], group_of: Mapping[str, int]) -> None:
    for name, weight in weights.items():
        if not 0 <= weight < math.inf:
            raise InputError(f"weights: {name} has {weight}, and should have zero or more")
        if group_of and name not in group_of:
            raise InputError(f"weights: {name} is in no group")

        for other, group in group_of.items():
            if group == group_of[name] and other not in weights:
                raise InputError(f"weights: {name} has one, so {other} in its group needs one too")
