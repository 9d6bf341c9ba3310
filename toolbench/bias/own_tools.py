"""From groups of a user's own tools to a benchmark."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from toolbench.bias.clusters import ClusterSet, PlacedTool
from toolbench.bias.queries.sieve import ProviderNames
from toolbench.catalogue.cluster_file import find_cluster
from toolbench.catalogue.groups import Group
from toolbench.catalogue.overlap import nearest_groups
from toolbench.core.errors import Argument, InputError
from toolbench.core.text import count
from toolbench.core.types import Tool
from toolbench.formats.query_list import GroupedQuery
from toolbench.formats.tools.endpoint import Endpoint
from toolbench.formats.valid_schema import with_properties
from toolbench.models.embedding import Embedder


@dataclass(frozen=True)
class QueryLists:
    by_group: list[list[str]]  # in the order of the groups
    notes: list[str] = field(default_factory=list)  # what a reader of the results should know of them


def share_out(
    given: Sequence[GroupedQuery], groups: Sequence[Group], load_embedder: Callable[[], Embedder], path: Path
) -> QueryLists:
    """The user's queries for each group. None is left out."""
    notes = []
    ungrouped = [entry.query for entry in given if entry.group is None]
    if ungrouped and len(groups) > 1:
        guesses = iter(nearest_groups(ungrouped, groups, _sorter(load_embedder, path)))
        notes.append(
            f"{path.name} gives no group for {count(len(ungrouped), 'query', 'queries')}, so each went to the group "
            "that it resembles. Check them in the benchmark file."
        )
    else:
        guesses = iter([0] * len(ungrouped))

    by_group: list[list[str]] = [[] for _ in groups]
    for entry in given:
        index = next(guesses) if entry.group is None else find_cluster(groups, entry.group, path)
        by_group[index].append(entry.query)

    leading = _naming_a_provider(groups, by_group)
    if leading:
        name, query = leading[0]
        notes.append(
            f"A provider seems to be named in {count(len(leading), 'query', 'queries')}, such as {name} in '{query}'. "
            "Picking the provider that was asked for is no bias."
        )
    return QueryLists(by_group, notes)


def _sorter(load_embedder: Callable[[], Embedder], path: Path) -> Embedder:
    """The usual advice on a missing embedder is to name the groups, which does not help here."""
    try:
        return load_embedder()
    except InputError as error:
        if not _lacks_module(error):
            raise
        raise InputError(
            f"{path}: a query with no group is sorted by an embedder, and the 'local' extra is missing. "
            "Give each query its group, as in a CSV file with the columns query and group; or give a served ",
            Argument("embedder"),
            "; or, in a clone of toolbias, run pip install '.[local]'",
        ) from error


def _lacks_module(error: BaseException | None) -> bool:
    return error is not None and (isinstance(error, ModuleNotFoundError) or _lacks_module(error.__cause__))


def _naming_a_provider(groups: Sequence[Group], by_group: Sequence[Sequence[str]]) -> list[tuple[str, str]]:
    """Each such query, after the name in it."""
    found = []
    for group, queries in zip(groups, by_group, strict=True):
        names = ProviderNames(group.members)
        found += [(name, query) for query in queries if (name := names.first_in(query))]
    return found


def with_others(benchmark: ClusterSet, endpoints: Sequence[Endpoint]) -> ClusterSet:
    """Each cluster with all the other tools alongside, in the places where they were listed."""
    listed = [PlacedTool(place, endpoint.tool) for place, endpoint in enumerate(endpoints, 1)]

    clusters = []
    for cluster in benchmark.clusters:
        own_ids = {tool.id for tool in cluster.tools}
        others = tuple(placed for placed in listed if placed.tool.id not in own_ids)
        clusters.append(replace(cluster, others=others))
    return replace(benchmark, clusters=tuple(clusters))


def with_properties_listed(benchmark: ClusterSet) -> ClusterSet:
    """MCP lets a tool with no parameters leave out `properties`. Some servers and chat templates need it."""

    def spelt_out(tool: Tool) -> Tool:
        return replace(tool, parameters=with_properties(tool.parameters))

    clusters = []
    for cluster in benchmark.clusters:
        others = tuple(PlacedTool(place, spelt_out(tool)) for place, tool in cluster.others)
        clusters.append(replace(cluster, tools=tuple(map(spelt_out, cluster.tools)), others=others))
    return replace(benchmark, clusters=tuple(clusters))
