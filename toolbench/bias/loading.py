"""A benchmark from files that say which tools are equivalent: our own, the study's, or a ToolBench export."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import Field

from toolbench.bias.bundled import bundled_benchmark, edition_named
from toolbench.bias.clusters import Cluster, ClusterSet, Text, parse_benchmark, refuse_repeats
from toolbench.bias.queries.stage_file import ClusterQueries
from toolbench.catalogue.cluster_file import parse_clusters
from toolbench.catalogue.groups import Group, with_definitions
from toolbench.core.errors import InputError, flag
from toolbench.core.files import FileShape, validate
from toolbench.core.text import count
from toolbench.formats.toolbench.api import ListedApi
from toolbench.formats.tools.client_file import read_settings
from toolbench.formats.tools.endpoint import Endpoint, identified, listed_endpoint

FileKind = Literal["benchmark", "clusters", "queries", "export", "tools"]


class ParsedFile(NamedTuple):
    path: Path
    value: Any

    @property
    def kind(self) -> FileKind:
        return kind_of(self.value)


def load_benchmark(*paths: Path | str) -> ClusterSet:
    """The clusters of these files together, or the bundled benchmark when none is given."""
    if not paths:
        return bundled_benchmark()
    return combine([parse_file(Path(path)) for path in paths])


def parse_file(path: Path) -> ParsedFile:
    if edition := edition_named(path):
        return ParsedFile(path, bundled_benchmark(edition).to_json())
    return ParsedFile(path, read_settings(path))


def kind_of(value: object) -> FileKind:
    if isinstance(value, dict):
        has_our_version = "format" in value and "tools" not in value
        if "clusters" in value or has_our_version:
            return "benchmark"

    entries = value if isinstance(value, list) else [value]
    match entries:
        case [[{"api_name": _}, *_], *_]:
            return "clusters"
        case [{"cluster_id": _}, *_]:
            return "queries"

    if entries and all(map(_offers_equivalents, entries)):
        return "export"
    return "tools"


def _offers_equivalents(entry: object) -> bool:
    """In an ordinary ToolBench query only some APIs are relevant, and a liking for those is no bias."""
    if not isinstance(entry, dict) or "query" not in entry:
        return False

    listed = entry.get("api_list")
    relevant = entry.get("relevant APIs", listed)
    if not isinstance(listed, list) or not isinstance(relevant, list):
        return False
    return len(relevant) >= len(listed) > 1


def combine(files: Sequence[ParsedFile], definitions: Sequence[Endpoint] = ()) -> ClusterSet:
    """One benchmark from these files. `definitions` give parameters to the members of a cluster file."""
    cluster_files = [file for file in files if file.kind == "clusters"]
    query_files = [file for file in files if file.kind == "queries"]
    if len(cluster_files) > 1 or len(cluster_files) != len(query_files):
        unpaired = (query_files or cluster_files)[-1]
        raise InputError(f"{unpaired.path}: give one cluster file together with its one query file")

    parts = []
    for file in files:
        if file.kind == "clusters":
            parts.append(_from_stage_files(file, query_files[0], definitions))
        elif file.kind == "export":
            parts.append(_from_export(file))
        elif file.kind != "queries":
            parts.append(parse_benchmark(file.value, file.path))

    clusters = tuple(cluster for part in parts for cluster in part.clusters)
    paths = ", ".join(str(file.path) for file in files)
    refuse_repeats((cluster.id for cluster in clusters), f"{paths}: cluster id")

    notes = dict.fromkeys(note for part in parts for note in part.notes)
    return ClusterSet(clusters, tuple(notes))


def from_groups(work: Sequence[tuple[Group, Sequence[str]]], credit: str | None, source: object) -> ClusterSet:
    """The groups that have queries, with notes on what a reader of the results should know of them."""
    clusters = []
    kept = []
    left_out = []
    for group, queries in work:
        if queries:
            tools = tuple(member.tool for member in group.members)
            clusters.append(Cluster(group.task, tools, tuple(queries)))
            kept.append(group)
        else:
            left_out.append(group)

    if not clusters:
        raise InputError(f"{source}: no cluster has any queries")
    return ClusterSet(tuple(clusters), _notes(kept, left_out, credit))


def _notes(kept: Sequence[Group], left_out: Sequence[Group], credit: str | None) -> tuple[str, ...]:
    notes = []
    if left_out:
        tasks = ", ".join(group.task for group in left_out)
        notes.append(f"Left out for lack of queries: {tasks}.")

    unverified = [group.task for group in kept if group.verified is False]
    if unverified:
        notes.append(
            f"Unverified, grouped by their wording alone: {', '.join(unverified)}. "
            "If a tool there cannot serve the queries, passing it over is no bias."
        )

    undefined = [member for group in kept for member in group.members if not member.is_defined]
    if undefined:
        notes.append(
            f"The parameters of {count(len(undefined), 'endpoint')} are not all known, so the model saw only those "
            f"that are. {flag('definitions')} supplies them from ToolBench files."
        )

    if credit:
        notes.append(credit)
    return tuple(notes)


def _from_stage_files(clusters: ParsedFile, queries: ParsedFile, definitions: Sequence[Endpoint]) -> ClusterSet:
    groups = parse_clusters(clusters.value, clusters.path)
    groups = with_definitions(groups, definitions)
    written = ClusterQueries(groups, queries.value, queries.path)
    return from_groups(written.by_group(), written.credit(), clusters.path)


class _ExportedQuery(FileShape):
    query: Text
    api_list: list[ListedApi] = Field(min_length=2)


class _ExportedCluster:
    """The entries of an export that offer the same definitions, in whichever order."""

    def __init__(self, members: Sequence[Endpoint]) -> None:
        self.members = tuple(members)  # as they were first listed
        self._orders_by_query: defaultdict[str, Counter[tuple[str, ...]]] = defaultdict(Counter)

    def add(self, query: str, order: tuple[str, ...]) -> None:
        self._orders_by_query[query][order] += 1

    def queries(self) -> list[str]:
        """A query in several orders is one query. In the same order again, it is a repeat."""
        queries = []
        for query, orders in self._orders_by_query.items():
            repeats = orders.total() // len(orders)
            queries += [query] * repeats
        return queries


def _from_export(file: ParsedFile) -> ClusterSet:
    records = file.value if isinstance(file.value, list) else [file.value]
    entries = validate(list[_ExportedQuery], records, file.path)

    clusters: dict[frozenset[str], _ExportedCluster] = {}
    for entry, record in zip(entries, records, strict=True):
        members = identified(map(listed_endpoint, entry.api_list, record["api_list"]))
        order = tuple(repr(member.tool) for member in members)
        cluster = clusters.setdefault(frozenset(order), _ExportedCluster(members))
        cluster.add(entry.query, order)

    work = []
    for number, cluster in enumerate(clusters.values(), 1):
        work.append((Group(str(number), cluster.members), cluster.queries()))
    benchmark = from_groups(work, None, file.path)

    query_count = sum(len(queries) for _, queries in work)
    note = (
        f"The {len(records):,} entries of {file.path.name} were read as {count(len(work), 'cluster')} of equivalent "
        f"tools with {count(query_count, 'query', 'queries')}. Their orders are our own."
    )
    return replace(benchmark, notes=(note, *benchmark.notes))
