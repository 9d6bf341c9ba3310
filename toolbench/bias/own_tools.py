"""From groups of a user's own tools to a benchmark."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from toolbench.bias.clusters import ClusterSet
from toolbench.bias.queries.sieve import Sieve
from toolbench.catalogue.cluster_file import find_cluster
from toolbench.catalogue.groups import Group
from toolbench.catalogue.overlap import nearest_groups
from toolbench.core.text import count
from toolbench.formats.query_list import GroupedQuery
from toolbench.formats.tools.endpoint import Endpoint
from toolbench.models.embedding import Embedder


def share_out(
    rows: Sequence[GroupedQuery], groups: Sequence[Group], embedder: Callable[[], Embedder], path: Path
) -> tuple[list[list[str]], list[str]]:
    """The user's queries for each group, and notes on them. None is left out."""
    loose, notes = [query for key, query in rows if key is None], []
    guesses = iter([0] * len(loose))
    if loose and len(groups) > 1:
        guesses = iter(nearest_groups(loose, groups, embedder()))
        notes.append(
            f"{path.name} gives no group for {count(len(loose), 'query', 'queries')}, so each went to the group that "
            "it resembles. Check them in the benchmark file."
        )
    queries: list[list[str]] = [[] for _ in groups]
    for key, query in rows:
        queries[next(guesses) if key is None else find_cluster(groups, key, path)].append(query)
    sieves = [Sieve(group.members, 0) for group in groups]
    if hints := [q for sieve, own in zip(sieves, queries, strict=True) for q in own if sieve.names_a_provider(q)]:
        notes.append(
            f"A provider seems to be named in {count(len(hints), 'query', 'queries')}, such as '{hints[0]}'. "
            "Picking the provider that was asked for is no bias."
        )
    return queries, notes


def with_others(benchmark: ClusterSet, endpoints: Sequence[Endpoint]) -> ClusterSet:
    """Each cluster with all the other tools alongside, in the places where they were listed."""
    clusters = []
    for cluster in benchmark.clusters:
        own = {tool.id for tool in cluster.tools}
        others = tuple((place, entry.tool) for place, entry in enumerate(endpoints, 1) if entry.id not in own)
        clusters.append(replace(cluster, others=others))
    return replace(benchmark, clusters=tuple(clusters))
