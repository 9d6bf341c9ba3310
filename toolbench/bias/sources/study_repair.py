"""Undoing the two errors of the study's extractor, which matched names by substring.

It credited a call to the first endpoint whose names contained the called ones, and gave it the place of the first
listed API whose name contained the called API's. Run forwards, that shows which calls could have given each row.
"""

from collections import defaultdict
from collections.abc import Sequence

from toolbench.bias.orderings import orders
from toolbench.catalogue.groups import Group
from toolbench.formats.toolbench.api import slug, split_name
from toolbench.formats.tools.endpoint import Endpoint


class Repair:
    def __init__(self, groups: Sequence[Group]) -> None:
        self._sizes = [len(group.members) for group in groups]
        self._callers = defaultdict[tuple[int, int, int, int], list[int]](list)
        for cluster, group in enumerate(groups):
            for called, member in enumerate(group.members):
                api, tool = split_name(member.tool.name)
                credited = next((n for n, m in enumerate(group.members) if _matches(m, api, tool)), called)
                for rotation, order in enumerate(orders(len(group.members), "cycle")):
                    places = (place for place, n in enumerate(order) if _matches(group.members[n], api, ""))
                    self._callers[cluster, rotation, credited, next(places, order.index(called))].append(called)

    def callers(self, cluster: int, rotation: int, endpoint: int, position: int) -> list[int]:
        """The endpoints whose call would have been recorded as this row."""
        return self._callers.get((cluster, rotation, endpoint, position), [])

    def doubt_to_credited(self, cluster: int, rotation: int, endpoint: int, position: int) -> tuple[int, int]:
        return self._placed(
            cluster, rotation, min(self.callers(cluster, rotation, endpoint, position), default=endpoint)
        )

    def doubt_to_hidden(self, cluster: int, rotation: int, endpoint: int, position: int) -> tuple[int, int]:
        return self._placed(
            cluster, rotation, max(self.callers(cluster, rotation, endpoint, position), default=endpoint)
        )

    def _placed(self, cluster: int, rotation: int, endpoint: int) -> tuple[int, int]:
        return endpoint, (endpoint - rotation) % self._sizes[cluster]


def _matches(member: Endpoint, api: str, tool: str) -> bool:
    return api in slug(member.name) and tool in slug(member.provider)
