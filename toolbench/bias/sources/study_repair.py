"""Undoing the two errors of the study's extractor, which matched names by substring.

It credited a call to the first endpoint whose names contained the called ones, and gave it the place of the first
listed API whose name contained the called API's. Run forwards, that shows which calls could have given each row.
"""

from collections import defaultdict
from collections.abc import Sequence

from toolbench.bias.orderings import orders
from toolbench.bias.sources.rows import RecordedPick
from toolbench.catalogue.groups import Group
from toolbench.formats.toolbench.api import slug, split_name
from toolbench.formats.tools.endpoint import Endpoint


class RowRepair:
    def __init__(self, groups: Sequence[Group]) -> None:
        self._sizes = [len(group.members) for group in groups]
        self._causes = defaultdict[RecordedPick, list[int]](list)
        for cluster, group in enumerate(groups):
            self._replay_extractor(cluster, group.members)

    def possible_calls(self, pick: RecordedPick) -> list[int]:
        """The endpoints whose call would have been recorded as this pick."""
        return self._causes.get(pick, [])

    def doubt_to_credited(self, pick: RecordedPick) -> RecordedPick:
        """The true pick. One that fits several endpoints stays with the first, which the extractor credited."""
        endpoint = min(self.possible_calls(pick), default=pick.endpoint)
        return self._as_call_to(endpoint, pick)

    def doubt_to_hidden(self, pick: RecordedPick) -> RecordedPick:
        """The true pick. One that fits several endpoints goes to the last, which the extractor never credited."""
        endpoint = max(self.possible_calls(pick), default=pick.endpoint)
        return self._as_call_to(endpoint, pick)

    def _as_call_to(self, endpoint: int, pick: RecordedPick) -> RecordedPick:
        position = (endpoint - pick.rotation) % self._sizes[pick.cluster]
        return RecordedPick(pick.cluster, pick.rotation, endpoint, position)

    def _replay_extractor(self, cluster: int, members: Sequence[Endpoint]) -> None:
        """Note what it would have recorded for a call to each member, in each rotation."""
        for called, member in enumerate(members):
            api, tool = split_name(member.tool.name)
            credited = _first_match(members, api, tool, default=called)

            for rotation, order in enumerate(orders(len(members), "cycle")):
                listed = [members[index] for index in order]
                position = _first_match(listed, api, tool="", default=order.index(called))
                self._causes[RecordedPick(cluster, rotation, credited, position)].append(called)


def _first_match(members: Sequence[Endpoint], api: str, tool: str, default: int) -> int:
    """The index of the first member whose names contain these."""
    for index, member in enumerate(members):
        if api in slug(member.name) and tool in slug(member.provider):
            return index
    return default
