"""From a request's tools to those that should be offered."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from toolbench.balance import failures, normaliser
from toolbench.balance.names import match_names
from toolbench.balance.notices import Notices
from toolbench.balance.offer import Offer
from toolbench.balance.turns import Opening, TurnKeeper
from toolbench.core.types import Tool
from toolbench.formats import requests
from toolbench.formats.tool_list import ListedTool, flattened, rebuilt
from toolbench.formats.tool_traffic import uses_in

Filter = Callable[[str, Sequence[Tool]], Collection[str]]
"""From a query and its candidates to the names of those that can serve it."""

_ONLY_GROUP = 0  # where no groups are given, all the tools are in this one

_Group = dict[str, ListedTool]
"""The members that a request lists, in its order."""


@dataclass(frozen=True)
class BalancerSettings:
    group_of: Mapping[str, int]
    weights: Mapping[str, float]
    filter: Filter | None
    per_conversation: bool
    normalise: bool

    def __deepcopy__(self, memo: object) -> Self:
        """They never change, and a filter may hold a model."""
        return self


@dataclass
class Narrowing:
    """The work on one request."""

    settings: BalancerSettings
    keeper: TurnKeeper
    notices: Notices
    offer: Offer
    _members: Mapping[str, str] = field(default_factory=dict)  # by the names that the request gives them

    def offered(self, entries: list[Any], messages: Any, conversation: Hashable | None, is_free: bool) -> list[Any]:
        tools = flattened(entries)
        self._members = self._match(tools)
        user_turns = requests.user_turns(messages)
        if conversation is None and self.settings.per_conversation and user_turns:
            conversation = Opening(hash(user_turns[0]))

        self.offer.expect(self._members, conversation)
        used = self._read_history(messages)
        if is_free:
            tools = self._narrowed(tools, user_turns, used, conversation)
        if self.settings.normalise:
            tools = [_in_plain_words(tool) for tool in tools]
        return rebuilt(entries, tools)

    def _match(self, tools: Sequence[ListedTool]) -> Mapping[str, str]:
        names = tuple(tool.name for tool in tools if tool.name is not None)
        group_of = self.settings.group_of
        if not group_of:
            return {name: name for name in names} if self.settings.filter else {}

        members = match_names(tuple(group_of), names)
        self.keeper.aliases.update(members)
        self.notices.check_names(group_of, members, names)
        return members

    def _read_history(self, messages: Any) -> dict[str, bool]:
        """The members that the conversation has used, each with whether its latest call went well."""
        latest = {}
        for use in uses_in(messages):
            member = self._members.get(use.name)
            if member is None:
                continue
            latest[member] = use
            if use.is_new and failures.has_failed(use):
                self.keeper.saw_result(member, ok=False)
            elif use.is_new and not failures.may_have_failed(use):
                self.keeper.saw_result(member, ok=True)
        return {member: not failures.may_have_failed(use) for member, use in latest.items()}

    def _narrowed(
        self, tools: list[ListedTool], user_turns: list[str], used: Mapping[str, bool], conversation: Hashable | None
    ) -> list[ListedTool]:
        groups = self._groups_among(tools)
        able = self._able(user_turns, groups)
        if not able and not self.settings.group_of:
            return tools

        offered = [tool for tool in tools if tool.name not in self._members]
        for number, group in groups.items():
            eligible = self._eligible(list(group), able)
            places = {name: place for place, name in enumerate(group) if name in eligible}
            choice = self.keeper.choose(number, places, used, conversation)
            if choice.turn:
                self.offer.add_turn(number, choice.turn)
            for name in choice.declined:
                self.notices.say_declined(name)

            # A used tool stays. If it has failed, it stands behind its sibling.
            for_other_jobs = [name for name in group if name in used and name not in places]
            tried = sorted((name for name in places if name in used), key=lambda name: not used[name])
            offered += _in_first_place(group, [*for_other_jobs, *choice.offered, *tried])
        return offered

    def _groups_among(self, tools: Sequence[ListedTool]) -> dict[int, _Group]:
        groups: dict[int, _Group] = {}
        for tool in tools:
            if member := self._members.get(tool.name or ""):
                number = self.settings.group_of.get(member, _ONLY_GROUP)
                groups.setdefault(number, {}).setdefault(member, tool)
        return groups

    def _able(self, user_turns: Sequence[str], groups: Mapping[int, _Group]) -> set[str]:
        """The members that the filter keeps. An empty set says nothing, as when it is not asked."""
        is_one_known_group = self.settings.group_of and len(groups) == 1
        if not self.settings.filter or not user_turns or is_one_known_group:
            return set()

        candidates = {name: _as_candidate(tool) for group in groups.values() for name, tool in group.items()}
        if len(candidates) < 2:
            return set()

        kept = set(self.settings.filter(user_turns[-1], list(candidates.values())))
        return {member for member, tool in candidates.items() if tool.name in kept}

    def _eligible(self, members: list[str], able: set[str]) -> list[str]:
        if not able:  # the filter has told us nothing, and the model may still decline
            return members

        kept = [name for name in members if name in able]
        if kept and self.settings.group_of:  # they are known to be equivalent, so its word on one holds for all
            return members
        return kept


def _in_first_place(group: _Group, names: Sequence[str]) -> list[ListedTool]:
    """So that a turn never changes the group's position. A tool in a namespace has to stay there."""
    first = next(iter(group.values()))
    tools = [group[name] for name in names]
    return [tool._replace(entry=first.entry) if tool.inner is None else tool for tool in tools]


def _as_candidate(listed: ListedTool) -> Tool:
    tool = requests.as_tool(listed.definition)
    name = listed.name or tool.name
    return Tool(name, name, tool.description, tool.parameters)


def _in_plain_words(tool: ListedTool) -> ListedTool:
    return tool._replace(definition=requests.reworded(tool.definition, normaliser.normalise))
