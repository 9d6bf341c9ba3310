"""A saved benchmark with its tools as their sources define them today. Groups, queries and ids stay."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from toolbench.bias.clusters import Cluster, ClusterSet, PlacedTool
from toolbench.bias.history import Query, tools_called, with_calls_edited
from toolbench.core.errors import InputError
from toolbench.core.text import count
from toolbench.core.types import Call, Json, Tool
from toolbench.formats.tool_schema import object_schema
from toolbench.formats.tools.endpoint import Endpoint
from toolbench.formats.tools.tool_files import Catalogue
from toolbench.formats.valid_schema import with_properties

_NAMED = 5  # tools in one message


def refreshed(benchmark: ClusterSet, catalogue: Catalogue, source: object) -> ClusterSet:
    """Its notes say what changed. `source` names the saved benchmark, for messages."""
    saved = {tool.id: tool for tool in benchmark.tools}
    found = _counterparts(saved, catalogue)
    taken = {endpoint.id for endpoint in found.values()}
    unused = [endpoint.id for endpoint in catalogue.endpoints if endpoint.id not in taken]

    rivals = {tool.id for cluster in benchmark.clusters for tool in cluster.tools}
    vanished = [tool for tool in saved if tool not in found]
    if vanished_rivals := [tool for tool in vanished if tool in rivals]:
        raise InputError(_no_longer_listed(vanished_rivals, unused, source))

    changes = [change for tool in benchmark.tools if tool.id in found for change in _changes(tool, found[tool.id])]
    notes = list(dict.fromkeys(changes)) or [f"The fresh definitions of {count(len(found), 'tool')} are as saved."]
    if vanished:
        notes.append(f"Gone from the fresh definitions, and so not offered alongside: {_some(vanished)}.")
    if unused:
        notes.append(f"In the fresh definitions but not in the benchmark, and so not offered: {_some(unused)}.")

    clusters = tuple(_refreshed_cluster(cluster, found) for cluster in benchmark.clusters)
    return ClusterSet(clusters, tuple(dict.fromkeys([*benchmark.notes, *catalogue.notes, *notes])))


def _counterparts(saved: Mapping[str, Tool], catalogue: Catalogue) -> dict[str, Endpoint]:
    """By the saved id. A tool is known by that id, or else by its name, or else by its description."""
    endpoints = catalogue.endpoints
    by_id = {endpoint.id: endpoint for endpoint in endpoints}
    found = {tool: by_id[tool] for tool in saved if tool in by_id}

    sources = {_source_of(endpoint.id) for endpoint in endpoints}
    for field in ("name", "description"):
        for tool in saved.values():
            if tool.id in found or not getattr(tool, field):
                continue

            taken = {endpoint.id for endpoint in found.values()}
            alike = [each for each in endpoints if getattr(each.outline, field) == getattr(tool, field)]
            free = [each for each in alike if each.id not in taken]
            if _source_of(tool.id) in sources:  # then another provider's tool cannot stand in for it
                free = [each for each in free if _source_of(each.id) == _source_of(tool.id)]
            if len(free) == 1:
                found[tool.id] = free[0]
    return found


def _source_of(tool_id: str) -> str:
    return tool_id.rpartition("/")[0]


def _refreshed_cluster(cluster: Cluster, found: Mapping[str, Endpoint]) -> Cluster:
    tools = tuple(_refreshed_tool(tool, found[tool.id]) for tool in cluster.tools)

    others = []
    gone = 0
    for place, tool in cluster.others:
        if tool.id in found:
            others.append(PlacedTool(place - gone, _refreshed_tool(tool, found[tool.id])))
        else:
            gone += 1

    fresh = replace(cluster, tools=tools, others=tuple(others))
    queries = tuple(_calling_the_same(query, cluster.offered(), fresh.offered()) for query in cluster.queries)
    return replace(fresh, queries=queries)


def _calling_the_same(query: Query, saved: Sequence[Tool], fresh: Sequence[Tool]) -> Query:
    """Where a name has come to mean another tool or none, a conversation's call gives the id instead."""
    if isinstance(query, str):
        return query

    def edited(call: Call) -> Call:
        meant = [tool.id for tool in tools_called(call.name, saved)]
        found = [tool.id for tool in tools_called(call.name, fresh)]
        is_offered = any(tool.id in meant for tool in fresh)
        return replace(call, name=meant[0]) if is_offered and found != meant else call

    return replace(query, messages=with_calls_edited(query.messages, edited))


def _refreshed_tool(saved: Tool, endpoint: Endpoint) -> Tool:
    """Parameters that did not change stay as they were spelt, so that an unchanged benchmark resumes its run."""
    fresh = endpoint.tool
    parameters = _spelt_out(fresh.parameters)
    if parameters == _spelt_out(saved.parameters):
        parameters = saved.parameters
    return Tool(saved.id, fresh.name, fresh.description, parameters)


def _spelt_out(parameters: Json) -> Json:
    return object_schema(with_properties(parameters))


def _changes(saved: Tool, endpoint: Endpoint) -> Iterator[str]:
    fresh = _refreshed_tool(saved, endpoint)
    if fresh.name != saved.name:
        yield f"{saved.id} was renamed from {saved.name} to {fresh.name}. It keeps its id."
    if _source_of(saved.id) not in ("", _source_of(endpoint.id)):
        yield f"{saved.id} is not listed under that id, so {endpoint.id} was taken for it."

    edited = [part for part in ("description", "parameters") if getattr(fresh, part) != getattr(saved, part)]
    if edited:
        yield f"{saved.id} has changed its {' and its '.join(edited)} since the benchmark was saved."


def _no_longer_listed(vanished: Sequence[str], unused: Sequence[str], source: object) -> str:
    message = f"{source}: the fresh definitions lack {_some(vanished)}. Give every source, or take out what is gone"
    sources = set(map(_source_of, vanished))
    candidates = [tool for tool in unused if _source_of(tool) in sources]
    if candidates:
        message += f". If one was renamed, put the new name under its old id: its source also lists {_some(candidates)}"
    return message


def _some(tools: Sequence[str]) -> str:
    named = ", ".join(tools[:_NAMED])
    return named if len(tools) <= _NAMED else f"{named} and {len(tools) - _NAMED:,} more"
