"""Clusters and their queries as a ToolBench query file, and the small clusters of the study's test of K."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from math import comb
from typing import Literal

from toolbench.bias.clusters import Cluster
from toolbench.bias.orderings import Ordering, orders
from toolbench.bias.tool_edits import owner_of
from toolbench.catalogue.groups import Group
from toolbench.core.seeds import stream
from toolbench.core.types import Json
from toolbench.formats.tools.endpoint import Endpoint, identified
from toolbench.formats.tools.query_entries import toolbench_entry

Subset = Literal["random", "w2b", "b2w"]
"""The study's names: drawn at random, taken from worst to best, or from best to worst."""

_RANDOM_SUBSETS = 3


def exported_group(cluster: Cluster) -> Group:
    """ToolBench files every API under a category and a provider. The cluster and the tool's id stand for those."""
    members = []
    for tool in cluster.tools:
        provider = owner_of(tool) or tool.id
        members.append(
            Endpoint(provider, tool.name, tool.description, {"parameters": tool.parameters}, category=cluster.id)
        )
    return Group(cluster.id, tuple(identified(members)))


def toolbench_entries(
    clusters: Sequence[tuple[Group, Sequence[str]]], ordering: Ordering, seed: int, keep: Collection[int] = ()
) -> Iterator[Json]:
    """Ids count from 1 over cluster, query and order. They advance over clusters that are not kept."""
    query_id = 0
    for index, (group, queries) in enumerate(clusters):
        is_kept = not keep or index in keep
        for number, query in enumerate(queries):
            for order in orders(len(group.members), ordering, seed, group.task, query=number):
                query_id += 1
                if is_kept:
                    listed = [group.members[member] for member in order]
                    yield toolbench_entry(listed, query, query_id)


def subsets(group: Group, size: int, method: Subset, worst_first: Sequence[int], seed: int) -> list[Group]:
    """The `size` least chosen members, the most chosen, or up to three different random sets."""
    if method == "random":
        return [_with_members(group, indices) for indices in _random_subsets(group, size, seed)]

    ranked = worst_first if method == "w2b" else worst_first[::-1]
    return [_with_members(group, ranked[:size])]


def _random_subsets(group: Group, size: int, seed: int) -> list[list[int]]:
    rng = stream(seed, "subset", group.task, size)
    possible = comb(len(group.members), size)
    wanted = min(_RANDOM_SUBSETS, possible)

    drawn: list[list[int]] = []
    while len(drawn) < wanted:
        shuffled = rng.permutation(len(group.members)).tolist()
        indices = sorted(shuffled[:size])
        if indices not in drawn:
            drawn.append(indices)
    return drawn


def _with_members(group: Group, indices: Sequence[int]) -> Group:
    members = tuple(group.members[index] for index in indices)
    return replace(group, members=members)
