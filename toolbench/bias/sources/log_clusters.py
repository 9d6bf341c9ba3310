"""Sorting logged requests into clusters, although they need not all offer the same tools."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from toolbench.bias.result import CallShares
from toolbench.bias.sources.log_store import LoggedRequest, RequestStore
from toolbench.bias.sources.log_tally import LogRoster
from toolbench.catalogue.groups import Group
from toolbench.core.errors import Argument, InputError
from toolbench.core.types import Trial
from toolbench.runner.outcome import outcome_of_calls

_AUDIT_QUERIES = 100  # for each group, at most


@dataclass
class _Members:
    """The requests of one cluster."""

    group: str
    tools: tuple[str, ...]
    places: "array[int]" = field(default_factory=lambda: array("q"))  # in the store
    conversations: "array[int]" = field(default_factory=lambda: array("q"))  # as hashes


class LogClusters:
    """A request counts for the group of the tool that it called first, among the members that it offered.

    Shares compare only among the same rivals, so each part of a group that was offered is a cluster of its own.
    As a collection, it is the log's trials. A conversation stands for a query.
    """

    def __init__(
        self, store: RequestStore, groups: Sequence[Group], ids: Mapping[str, str], built_in: set[str]
    ) -> None:
        """`ids` has each tool's id by its full name, and `built_in` the ids of the providers' own tools."""
        self.groups = groups
        self.unrivalled = 0  # requests whose pick was the only member of its group on offer
        self.unplaced = Counter[str]()  # by group: picks among rivals that are unknown, or in an unknown order
        self.malformed = 0  # replies whose first call cannot be read
        self.strangers = Counter[str]()  # first calls to names that were not offered
        self._store = store
        self._ids = ids
        self._groups = {group.task: tuple(member.id for member in group.members) for group in groups}
        self._group_of = _groups_by_tool(groups)
        self._passed_over = built_in - self._group_of.keys()
        self._calls = Counter[str]()  # by tool
        self._openings = defaultdict[tuple[str, bool], dict[str, None]](dict)  # by group, and whether they are queries
        self._clusters = {task: _Members(task, tools) for task, tools in self._groups.items()}

        for place, request in enumerate(store):
            self._place(place, request)

        self._cluster_at = np.full(len(store), -1, np.int32)
        self._number_at = np.zeros(len(store), np.int32)
        self._first_places = [self._number_conversations(*numbered) for numbered in enumerate(self._clusters.values())]

    def __len__(self) -> int:
        return len(self._store)

    def __contains__(self, trial: object) -> bool:
        return any(trial == own for own in self)

    def __iter__(self) -> Iterator[Trial]:
        names = list(self._clusters)
        for request, cluster, number in zip(self._store, self._cluster_at.data, self._number_at.data, strict=True):
            group = names[cluster] if cluster >= 0 else ""
            yield self._trial(request, group, f"{group}/{number}" if group else "")

    def rosters(self, unread: int) -> list[LogRoster]:
        """A group that was only ever offered in part gives way to its parts. `unread` records may be of any."""
        with_picks = {members.group for members in self._clusters.values() if members.places}
        return [
            self._roster(cluster, first_places, unread + self.doubted(members.group))
            for (cluster, members), first_places in zip(self._clusters.items(), self._first_places, strict=True)
            if members.places or members.group not in with_picks
        ]

    def doubted(self, group: str) -> int:
        """The replies that were kept, are not scored, and may have picked among this group's tools."""
        names = [tool.rpartition(".")[2] for tool in self._groups[group]]
        near_misses = [times for stranger, times in self.strangers.items() if any(name in stranger for name in names)]
        return self.malformed + self.unplaced[group] + sum(near_misses)

    def call_shares(self) -> list[CallShares]:
        """Without groups, of all the tools that were called."""
        shares = []
        for group, tools in (self._groups or {"all tools": tuple(self._calls)}).items():
            if total := sum(self._calls[tool] for tool in tools):
                tool_share = {tool: self._calls[tool] / total for tool in tools}
                shares.append(CallShares(group=group, calls=total, tool_share=tool_share))
        return shares

    def queries(self, group: str) -> tuple[str, ...]:
        """The first that led to the group's tools."""
        return tuple(self._openings[group, True] or self._openings[group, False])

    def _place(self, place: int, request: LoggedRequest) -> None:
        called = [name for _, name in self._counted_calls(request)]
        self._calls.update(filter(None, called))
        picked = called[0] if called else None
        order = self._order(request)

        if picked == "" or (picked is None and request.ending == "malformed"):
            self.malformed += 1
        elif picked and request.offered is not None and picked not in order:
            self.strangers[picked] += 1
        elif picked in self._group_of:
            self._place_in_group(place, request, self._group_of[picked], order)

    def _place_in_group(self, place: int, request: LoggedRequest, group: str, order: tuple[str, ...]) -> None:
        if request.is_query is not None:
            openings = self._openings[group, bool(request.is_query)]
            if len(openings) < _AUDIT_QUERIES:
                openings[request.conversation] = None

        absent = [tool for tool in self._groups[group] if tool not in order]
        rivals = tuple(tool for tool in self._groups[group] if tool not in absent)
        if len(rivals) == 1:
            self.unrivalled += 1
        elif not (rivals and request.has_order):
            self.unplaced[group] += 1
        else:
            cluster = f"{group} without {', '.join(absent)}" if absent else group
            if cluster not in self._clusters:
                self._clusters[cluster] = _Members(group, rivals)
            self._clusters[cluster].places.append(place)
            self._clusters[cluster].conversations.append(hash(request.conversation))

    def _number_conversations(self, cluster: int, members: _Members) -> Sequence[int]:
        """As they first appear. It gives the place of each one's first request."""
        places = np.asarray(members.places)
        _, firsts, conversation = np.unique(members.conversations, return_index=True, return_inverse=True)
        numbers = firsts.argsort().argsort()

        self._cluster_at[places] = cluster
        self._number_at[places] = numbers[conversation]
        return places[np.sort(firsts)].data

    def _roster(self, cluster: str, first_places: Sequence[int], unread: int) -> LogRoster:
        return LogRoster(
            id=cluster,
            tools=self._clusters[cluster].tools,
            queries=(),
            conversations=len(first_places),
            conversation=lambda number: self._store.conversation(first_places[number]),
            unread=unread,
        )

    def _trial(self, request: LoggedRequest, group: str, query_id: str) -> Trial:
        order = self._order(request)
        if request.ending is None:
            return Trial(request.key, "", "", 0, order, "error", error="the request failed")

        calls = self._counted_calls(request)
        reply = request.reply(calls)
        known = order if request.offered is not None else [name for _, name in calls if name]
        outcome, picked = outcome_of_calls(reply, {name: name for name in known})
        return Trial(request.key, group, query_id, 0, order, outcome, picked, (reply,))

    def _order(self, request: LoggedRequest) -> tuple[str, ...]:
        return tuple(self._ids.get(name, name) for name in request.offered or ())

    def _counted_calls(self, request: LoggedRequest) -> tuple[tuple[int, str], ...]:
        """A search that the provider ran on the way does not hide the pick that follows it, unless it is a rival."""
        calls = tuple(enumerate(self._ids.get(name, name) for name in request.called))
        return tuple(call for call in calls if call[1] not in self._passed_over) or calls


def _groups_by_tool(groups: Sequence[Group]) -> dict[str, str]:
    group_of = {}
    for group in groups:
        for member in group.members:
            if member.id in group_of:
                raise InputError(Argument("group"), ": in a log, a tool can be in one group only")
            group_of[member.id] = group.task
    return group_of
