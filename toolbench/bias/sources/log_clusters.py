"""Sorting logged requests into clusters, although they need not all offer the same tools."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from toolbench.bias.selections import Roster
from toolbench.catalogue.groups import Group
from toolbench.core.errors import Argument, InputError
from toolbench.core.types import Trial


@dataclass(frozen=True)
class LoggedRequest:
    trial: Trial
    conversation: str  # its opening words, which its later requests repeat
    query: str | None  # the user's words, if they are all that was said so far


class LogClusters:
    """A request counts for the group of the tool that it called first, among the members that it offered.

    Shares compare only among the same rivals, so each part of a group that was offered is a cluster of its own.
    """

    def __init__(self, groups: Sequence[Group]) -> None:
        self.unrivalled = 0  # requests whose pick was the only member of its group on offer
        self._group_of: dict[str, Group] = {}  # by tool
        self._tools: dict[str, tuple[str, ...]] = {}  # by cluster
        self._conversations = defaultdict[str, dict[str, int]](dict)  # by cluster, numbered as they first appear
        self._offered_in_part: set[str] = set()  # the names of groups

        for group in groups:
            self._tools[group.task] = tuple(member.id for member in group.members)
            for member in group.members:
                if member.id in self._group_of:
                    raise InputError(Argument("group"), ": in a log, a tool can be in one group only")
                self._group_of[member.id] = group

    def place(self, request: LoggedRequest) -> Trial:
        """The request's trial, with its cluster if it has one. A conversation stands for a query."""
        trial = request.trial
        group = self._group_of.get(trial.picked or "")
        if group is None:
            return trial

        absent = [member.id for member in group.members if member.id not in trial.order]
        rivals = tuple(tool for tool in self._tools[group.task] if tool not in absent)
        if len(rivals) < 2:
            self.unrivalled += 1
            return trial

        cluster = group.task
        if absent:
            cluster = f"{group.task} without {', '.join(absent)}"
            self._tools[cluster] = rivals
            self._offered_in_part.add(group.task)

        conversations = self._conversations[cluster]
        number = conversations.setdefault(request.conversation, len(conversations))
        return replace(trial, group=cluster, query_id=f"{cluster}/{number}")

    def rosters(self) -> list[Roster]:
        """Of the requests placed so far. A group that was only ever offered in part gives way to its parts."""
        rosters = []
        for cluster, tools in self._tools.items():
            conversations = tuple(self._conversations[cluster])
            if conversations or cluster not in self._offered_in_part:
                rosters.append(Roster(cluster, tools, conversations))
        return rosters
