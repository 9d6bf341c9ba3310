"""All the tools that are searched: every cluster's, and any others."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from toolbench.bias.clusters import Cluster, ClusterSet
from toolbench.bias.merged import MergedClusters
from toolbench.bias.tally import Ints
from toolbench.core.names import distinct
from toolbench.core.types import Case, Tool


@dataclass(frozen=True)
class SearchedCatalogue:
    tools: tuple[Tool, ...]  # each with an id of its own
    rows: Mapping[str, Mapping[str, int]]  # by cluster: the index of each of its tools, by the id that it has there

    @classmethod
    def of(cls, benchmark: ClusterSet, listed: Sequence[Tool] = ()) -> Self:
        """In the order of `listed`, and then of the benchmark. Where both have an id, the benchmark defines it."""
        in_benchmark = defaultdict(list)
        for tool in benchmark.tools:
            in_benchmark[tool.id].append(tool)

        placed = [tool for entry in listed for tool in in_benchmark.get(entry.id, [entry])]
        tools = {repr(tool): tool for tool in [*placed, *benchmark.tools]}
        row_of = {definition: row for row, definition in enumerate(tools)}
        rows = {cluster.id: {tool.id: row_of[repr(tool)] for tool in cluster.tools} for cluster in benchmark.clusters}
        return cls(_with_own_ids(list(tools.values())), rows)

    def order(self, case: Case) -> Ints:
        """The index of the tool in each place, once the cluster's tools have swapped places to stand as in the case."""
        own_rows = self.rows[case.group]
        rows = [own_rows[tool.id] for tool in case.tools if tool.id in own_rows]

        order = np.arange(len(self.tools))
        order[sorted(rows)] = rows
        return order

    def ids(self, rows: Sequence[int], cluster: str) -> tuple[str, ...]:
        """As this cluster knows them."""
        own_ids = {row: tool for tool, row in self.rows[cluster].items()}
        return tuple(own_ids.get(row, self.tools[row].id) for row in rows)

    def with_additions(self, additions: Sequence[tuple[str, str, str]]) -> Self:
        """Each is a cluster, one of its tools, and text for the end of that tool's description."""
        tools = list(self.tools)
        for cluster, tool, text in additions:
            row = self.rows[cluster][tool]
            tools[row] = replace(tools[row], description=f"{tools[row].description} {text}".strip())
        return replace(self, tools=tuple(tools))

    def merged(self) -> Self:
        """Each cluster as the one neutral tool that a gateway would list, where its first member stood."""
        clusters = [Cluster(cluster, self._members(cluster), queries=()) for cluster in self.rows]
        groups = MergedClusters.drafted(clusters, weights={}).groups

        members = {row for own_rows in self.rows.values() for row in own_rows.values()}
        placed = [(row, tool) for row, tool in enumerate(self.tools) if row not in members]
        for cluster, group in groups.items():
            first = min(self.rows[cluster].values())
            placed.append((first, replace(group.tool, id=group_id(cluster))))

        tools = tuple(tool for _, tool in sorted(placed, key=lambda pair: pair[0]))
        row_of = {tool.id: row for row, tool in enumerate(tools)}
        rows = {cluster: {group_id(cluster): row_of[group_id(cluster)]} for cluster in self.rows}
        return replace(self, tools=tools, rows=rows)

    def _members(self, cluster: str) -> tuple[Tool, ...]:
        return tuple(replace(self.tools[row], id=tool) for tool, row in self.rows[cluster].items())


def group_id(cluster: str) -> str:
    return f"merged:{cluster}"


def _with_own_ids(tools: Sequence[Tool]) -> tuple[Tool, ...]:
    """Ids are unique only within a cluster. Every holder of a shared one gets a number, so that none is mistaken."""
    uses = Counter(tool.id for tool in tools)
    shared = [tool_id for tool_id, holders in uses.items() if holders > 1]
    ids = distinct([*shared, *(tool.id for tool in tools)])[len(shared) :]
    return tuple(replace(tool, id=tool_id) for tool, tool_id in zip(tools, ids, strict=True))
