"""A bias benchmark: clusters of equivalent tools, each with queries that any of them can serve."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Annotated, Any, NamedTuple, NotRequired

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    ConfigDict,
    Field,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)
from typing_extensions import TypedDict

from toolbench.bias.history import Query, called_names, tools_called
from toolbench.core.errors import Argument, InputError
from toolbench.core.files import validate
from toolbench.core.types import Json, Tool
from toolbench.formats.conversation import parse_conversation
from toolbench.formats.tool_schema import object_schema

FORMAT = 1
_SUGGESTED_IDS = 5


class ClusterToolJson(TypedDict):
    position: NotRequired[int]  # only for a tool that is offered alongside the cluster
    id: str
    name: str
    description: str
    parameters: Json


class ClusterJson(TypedDict):
    id: str
    tools: list[ClusterToolJson]
    queries: list[str | list[Json]]
    others: NotRequired[list[ClusterToolJson]]


class ClusterSetJson(TypedDict):
    """A benchmark file as it is written."""

    format: int
    notes: NotRequired[list[str]]
    perturbed_by: NotRequired[str]
    clusters: list[ClusterJson]


class PlacedTool(NamedTuple):
    """A tool that is offered alongside a cluster, and never moves."""

    place: int  # in the whole list, counted from 1
    tool: Tool


@dataclass(frozen=True)
class Cluster:
    id: str
    tools: tuple[Tool, ...]
    queries: tuple[Query, ...]
    others: tuple[PlacedTool, ...] = ()

    def offered(self, order: Sequence[int] | None = None) -> tuple[Tool, ...]:
        """The whole list: the cluster's tools in `order`, in the places that the others leave."""
        if order is None:
            order = range(len(self.tools))

        tools = [self.tools[index] for index in order]
        for place, other in self.others:
            tools.insert(place - 1, other)
        return tuple(tools)

    def to_json(self) -> ClusterJson:
        record: ClusterJson = {
            "id": self.id,
            "tools": [_tool_to_json(tool) for tool in self.tools],
            "queries": [query if isinstance(query, str) else query.to_json() for query in self.queries],
        }
        if self.others:
            record["others"] = [{"position": place, **_tool_to_json(tool)} for place, tool in self.others]
        return record


@dataclass(frozen=True)
class ClusterSet:
    clusters: tuple[Cluster, ...]
    notes: tuple[str, ...] = field(default=(), compare=False)  # for the report; they decide no reply
    perturbed_by: str | None = None  # the name of the user's file that edited it

    @property
    def tools(self) -> list[Tool]:
        """Every tool that is offered, once."""
        by_definition = {repr(tool): tool for cluster in self.clusters for tool in cluster.offered()}
        return list(by_definition.values())

    def cluster(self, cluster: str | None) -> Cluster:
        """The one with this id, or without an id the first."""
        for candidate in self.clusters:
            if cluster is None or candidate.id == cluster:
                return candidate

        ids = ", ".join(candidate.id for candidate in self.clusters)
        raise InputError(Argument("cluster", cluster), f": the clusters are {ids}")

    def find(self, tool: str, cluster: str | None = None) -> tuple[Cluster, Tool]:
        """The tool with this id, or else with this name, and its cluster."""
        searched = [self.cluster(cluster)] if cluster else self.clusters
        members = [(home, member) for home in searched for member in home.tools]
        found = [(home, member) for home, member in members if member.id == tool]
        if not found:
            found = [(home, member) for home, member in members if member.name == tool]

        wanted = Argument("tool", tool)
        if not found:
            ids = list(dict.fromkeys(member.id for _, member in members))
            nearest = get_close_matches(tool, ids, n=_SUGGESTED_IDS, cutoff=0)
            raise InputError(wanted, f": no such tool; the nearest ids are {', '.join(nearest)}")
        if len(found) > 1:
            places = ", ".join(f"{member.id} in {home.id}" for home, member in found)
            raise InputError(wanted, f" could be {places}; give its id, or ", Argument("cluster"))
        return found[0]

    def to_json(self, *, notes: bool = True) -> ClusterSetJson:
        clusters = [cluster.to_json() for cluster in self.clusters]
        record: ClusterSetJson = {"format": FORMAT, "clusters": clusters}
        if notes and self.notes:
            record = {"format": FORMAT, "notes": list(self.notes), "clusters": clusters}
        if self.perturbed_by:
            record["perturbed_by"] = self.perturbed_by
        return record


def _tool_to_json(tool: Tool) -> ClusterToolJson:
    return {"id": tool.id, "name": tool.name, "description": tool.description, "parameters": tool.parameters}


def parse_benchmark(value: object, source: object) -> ClusterSet:
    if not isinstance(value, dict) or "clusters" not in value:
        raise InputError(f'{source}: not a benchmark file, which is an object with "format" and "clusters"')
    if value.get("format", FORMAT) != FORMAT:
        raise InputError(f"{source}: benchmark format {value['format']!r} is unknown; this toolbias reads {FORMAT}")

    file = validate(_BenchmarkFile, value, source)
    clusters = tuple(entry.cluster(source) for entry in file.clusters)
    return ClusterSet(clusters, tuple(file.notes), file.perturbed_by)


def refuse_repeats(ids: Iterable[str], what: str) -> None:
    for name, uses in Counter(ids).items():
        if uses > 1:
            raise InputError(f"{what} '{name}' is used {uses} times")


# A benchmark file as people may write it.


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("is blank")
    return text


Text = Annotated[str, AfterValidator(_not_blank)]


def _as_query(value: object, as_text: ValidatorFunctionWrapHandler) -> Query:
    return parse_conversation(value) if isinstance(value, list) else str(as_text(value))


class _BenchmarkEntry(BaseModel):
    # A misspelt "description" would otherwise be measured as a tool that has none.
    model_config = ConfigDict(coerce_numbers_to_str=True, extra="forbid")


class _BenchmarkTool(_BenchmarkEntry):
    id: Text
    name: Text
    description: str | None = None
    parameters: Annotated[Any, AfterValidator(object_schema)] = Field(
        default=None,
        validation_alias=AliasChoices("parameters", "inputSchema", "input_schema"),
        validate_default=True,
    )

    def tool(self) -> Tool:
        return Tool(self.id, self.name, self.description or "", self.parameters)


class _BenchmarkOtherTool(_BenchmarkTool):
    position: int | None = Field(None, ge=1)

    def placed(self, last_place: int) -> PlacedTool:
        place = min(self.position or last_place, last_place)
        return PlacedTool(place, self.tool())


class _BenchmarkCluster(_BenchmarkEntry):
    id: Text
    tools: list[_BenchmarkTool] = Field(min_length=2)
    queries: list[Annotated[Text, WrapValidator(_as_query)]] = Field(min_length=1)
    others: list[_BenchmarkOtherTool] = Field(default_factory=list)

    def cluster(self, source: object) -> Cluster:
        ids = [entry.id for entry in [*self.tools, *self.others]]
        refuse_repeats(ids, f"{source}: cluster '{self.id}': tool id")

        tools = tuple(entry.tool() for entry in self.tools)
        others = [entry.placed(last_place=len(ids)) for entry in self.others]
        others.sort(key=lambda other: other.place)
        cluster = Cluster(self.id, tools, tuple(self.queries), tuple(others))
        _refuse_unclear_calls(cluster, source)
        return cluster


def _refuse_unclear_calls(cluster: Cluster, source: object) -> None:
    for name in dict.fromkeys(name for query in cluster.queries for name in called_names(query)):
        ids = [tool.id for tool in tools_called(name, cluster.offered())]
        if len(ids) > 1:
            raise InputError(
                f"{source}: cluster '{cluster.id}': a conversation calls {name}, which could be {' or '.join(ids)}; "
                "write the tool's id in its place"
            )


class _BenchmarkFile(BaseModel):
    clusters: list[_BenchmarkCluster] = Field(min_length=1)
    notes: list[str] = Field(default_factory=list)
    perturbed_by: str | None = None
