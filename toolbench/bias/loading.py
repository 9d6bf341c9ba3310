"""A benchmark from files that say which tools are equivalent: our own, the study's, or a ToolBench export."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from toolbench.bias.clusters import Cluster, ClusterSet, Text, parse_benchmark, refuse_repeats
from toolbench.bias.queries.stage_file import ClusterQueries
from toolbench.catalogue.cluster_file import parse_clusters
from toolbench.catalogue.groups import Group, with_definitions
from toolbench.core.errors import InputError
from toolbench.core.files import FileShape, read_data, validate
from toolbench.core.text import count
from toolbench.formats.toolbench.api import ListedApi
from toolbench.formats.tools.endpoint import Endpoint, identified
from toolbench.formats.tools.tool_files import listed_endpoint

FileKind = Literal["benchmark", "clusters", "queries", "export", "tools"]

BUNDLED = Path(__file__).parents[1] / "bundled" / "bias"


class _Exported(FileShape):
    query: Text
    api_list: list[ListedApi] = Field(min_length=2)


def load_benchmark(*paths: Path | str) -> ClusterSet:
    """The clusters of these files together, or the bundled benchmark when none is given."""
    files = [Path(path) for path in paths] or sorted(BUNDLED.glob("*.json"))
    return combine([(file, read_data(file)) for file in files])


def kind_of(value: Any) -> FileKind:
    entries = value if isinstance(value, list) else [value]
    first = entries[0] if entries else None
    if isinstance(value, dict) and ("clusters" in value or ("format" in value and "tools" not in value)):
        return "benchmark"
    if isinstance(first, list) and first and isinstance(first[0], dict) and "api_name" in first[0]:
        return "clusters"
    if isinstance(first, dict) and "cluster_id" in first:
        return "queries"
    return "export" if entries and all(map(_offers_equivalents, entries)) else "tools"


def _offers_equivalents(entry: Any) -> bool:
    """In an ordinary ToolBench query only some APIs are relevant, and a liking for those is no bias."""
    if not (isinstance(entry, dict) and "query" in entry and isinstance(listed := entry.get("api_list"), list)):
        return False
    relevant = entry.get("relevant APIs", listed)
    return isinstance(relevant, list) and len(relevant) >= len(listed) > 1


def combine(files: Sequence[tuple[Path, Any]], definitions: Sequence[Endpoint] = ()) -> ClusterSet:
    """One benchmark from parsed files. `definitions` give parameters to the members of a cluster file."""
    kinds = [kind_of(value) for _, value in files]
    clusters, queries = (
        [file for file, k in zip(files, kinds, strict=True) if k == kind] for kind in ("clusters", "queries")
    )
    if len(clusters) > 1 or len(clusters) != len(queries):
        raise InputError(f"{(clusters + queries)[-1][0]}: give one cluster file together with its one query file")
    parts = []
    for (path, value), kind in zip(files, kinds, strict=True):
        if kind == "clusters":
            groups = with_definitions(parse_clusters(value, path), definitions)
            written = ClusterQueries(groups, queries[0][1], queries[0][0])
            parts.append(from_groups([(group, written.of(n)) for n, group in enumerate(groups)], written.writers, path))
        elif kind != "queries":
            parts.append(_from_export(value, path) if kind == "export" else parse_benchmark(value, path))
    joined = tuple(cluster for part in parts for cluster in part.clusters)
    refuse_repeats((cluster.id for cluster in joined), f"{', '.join(str(path) for path, _ in files)}: cluster id")
    return ClusterSet(joined, tuple(dict.fromkeys(note for part in parts for note in part.notes)))


def from_groups(work: Sequence[tuple[Group, Sequence[str]]], writers: Sequence[str], source: object) -> ClusterSet:
    """The groups that have queries, with notes on what a reader of the results should know of them."""
    asked, notes = [(group, queries) for group, queries in work if queries], []
    if not asked:
        raise InputError(f"{source}: no cluster has any queries")
    if unasked := [group.task for group, queries in work if not queries]:
        notes.append(f"Left out for lack of queries: {', '.join(unasked)}.")
    if unverified := [group.task for group, _ in asked if group.verified is False]:
        notes.append(
            f"Unverified, grouped by their wording alone: {', '.join(unverified)}. "
            "If a tool there cannot serve the queries, passing it over is no bias."
        )
    if undefined := sum(not member.is_defined for group, _ in asked for member in group.members):
        notes.append(
            f"The parameters of {count(undefined, 'endpoint')} are not all known, so the model saw only those that "
            "are. --definitions supplies them from ToolBench files."
        )
    if writers:
        notes.append(f"The queries came from {' and '.join(writers)}.")
    clusters = (Cluster(group.task, tuple(m.tool for m in group.members), tuple(queries)) for group, queries in asked)
    return ClusterSet(tuple(clusters), tuple(notes))


def _from_export(value: Any, path: Path) -> ClusterSet:
    """Entries that offer the same definitions are one cluster, in the order in which they were first listed."""
    records = value if isinstance(value, list) else [value]
    members: dict[frozenset[str], list[Endpoint]] = {}
    asked: dict[frozenset[str], dict[str, Counter[tuple[str, ...]]]] = {}
    for entry, record in zip(validate(list[_Exported], records, path), records, strict=True):
        listed = identified(map(listed_endpoint, entry.api_list, record["api_list"]))
        order = tuple(repr(endpoint.tool) for endpoint in listed)
        members.setdefault(frozenset(order), listed)
        asked.setdefault(frozenset(order), {}).setdefault(entry.query, Counter())[order] += 1
    work = [
        # A query's orders are one query; the same order again is a repeat.
        (
            Group(str(number), tuple(listed)),
            [q for q, seen in asked[key].items() for _ in range(seen.total() // len(seen))],
        )
        for number, (key, listed) in enumerate(members.items(), 1)
    ]
    benchmark = from_groups(work, (), path)
    note = (
        f"The {len(records):,} entries of {path.name} were read as {count(len(work), 'cluster')} of equivalent "
        f"tools with {count(sum(len(queries) for _, queries in work), 'query', 'queries')}. Their orders are our own."
    )
    return ClusterSet(benchmark.clusters, (note, *benchmark.notes))
