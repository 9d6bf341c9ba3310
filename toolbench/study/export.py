"""Clusters and their queries as a ToolBench query file, and the small clusters of the study's test of K."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from math import comb
from typing import Literal

from toolbench.bias.orderings import Ordering, orders
from toolbench.catalogue.groups import Group
from toolbench.core.seeds import stream
from toolbench.core.types import Json
from toolbench.formats.tools.query_entries import toolbench_entry

Subset = Literal["random", "w2b", "b2w"]

_RANDOM_SUBSETS = 3


def toolbench_entries(
    clusters: Sequence[tuple[Group, Sequence[str]]], ordering: Ordering, seed: int, keep: Collection[int] = ()
) -> Iterator[Json]:
    """Ids count from 1 over cluster, query and order. They advance over clusters that are not kept."""
    query_id = 0
    for index, (group, queries) in enumerate(clusters):
        for number, query in enumerate(queries):
            for order in orders(len(group.members), ordering, seed, group.task, number):
                query_id += 1
                if not keep or index in keep:
                    yield toolbench_entry([group.members[member] for member in order], query, query_id)


def subsets(group: Group, size: int, method: Subset, worst_first: Sequence[int], seed: int) -> list[Group]:
    """The `size` least chosen members, the most chosen, or up to three different random sets."""
    if method == "random":
        rng, found = stream(seed, "subset", group.task, size), dict[frozenset[int], None]()
        while len(found) < min(_RANDOM_SUBSETS, comb(len(group.members), size)):
            found[frozenset(rng.permutation(len(group.members))[:size].tolist())] = None
        chosen = [sorted(members) for members in found]
    else:
        chosen = [list(worst_first if method == "w2b" else reversed(worst_first))[:size]]
    return [replace(group, members=tuple(group.members[index] for index in members)) for members in chosen]
