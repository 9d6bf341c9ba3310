"""A bias benchmark: clusters of equivalent tools, each with queries that any of them can serve."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from difflib import get_close_matches
from typing import Annotated, Any

from pydantic import AfterValidator, AliasChoices, BaseModel, ConfigDict, Field

from toolbench.core.errors import InputError
from toolbench.core.files import validate
from toolbench.core.types import Json, Tool
from toolbench.formats.tool_schema import object_schema

FORMAT = 1


@dataclass(frozen=True)
class Cluster:
    id: str
    tools: tuple[Tool, ...]
    queries: tuple[str, ...]
    others: tuple[tuple[int, Tool], ...] = ()  # offered alongside, each at a fixed place, counted from 1

    def offered(self, order: Sequence[int] | None = None) -> tuple[Tool, ...]:
        """The whole list: the cluster's tools in `order`, in the places that the others leave."""
        tools = list(self.tools) if order is None else [self.tools[index] for index in order]
        for place, other in self.others:
            tools.insert(place - 1, other)
        return tuple(tools)

    def to_json(self) -> Json:
        others = [{"position": place, **asdict(tool)} for place, tool in self.others]
        own = {"id": self.id, "tools": [asdict(tool) for tool in self.tools], "queries": self.queries}
        return {**own, "others": others} if others else own


@dataclass(frozen=True)
class ClusterSet:
    clusters: tuple[Cluster, ...]
    notes: tuple[str, ...] = field(default=(), compare=False)  # for the report; they decide no reply

    @property
    def tools(self) -> list[Tool]:
        return list({repr(tool): tool for cluster in self.clusters for tool in cluster.offered()}.values())

    def cluster(self, key: str | None) -> Cluster:
        """The one with this id, or without an id the first."""
        if found := [cluster for cluster in self.clusters if key in (None, cluster.id)]:
            return found[0]
        raise InputError(f"--cluster {key}: the clusters are {', '.join(cluster.id for cluster in self.clusters)}")

    def find(self, key: str, cluster: str | None = None) -> tuple[Cluster, Tool]:
        """The tool with this id, or else with this name, and its cluster."""
        tools = [
            (home, tool) for home in ([self.cluster(cluster)] if cluster else self.clusters) for tool in home.tools
        ]
        found = [pair for pair in tools if pair[1].id == key] or [pair for pair in tools if pair[1].name == key]
        if not found:
            near = get_close_matches(key, list(dict.fromkeys(tool.id for _, tool in tools)), 5, 0)
            raise InputError(f"--tool {key}: no such tool; the nearest ids are {', '.join(near)}")
        if len(found) > 1:
            places = ", ".join(f"{tool.id} in {home.id}" for home, tool in found)
            raise InputError(f"--tool {key} could be {places}; give its id, or --cluster")
        return found[0]

    def to_json(self, *, notes: bool = True) -> Json:
        said = {"notes": self.notes} if notes and self.notes else {}
        return {"format": FORMAT, **said, "clusters": [cluster.to_json() for cluster in self.clusters]}


def parse_benchmark(value: object, source: object) -> ClusterSet:
    if not isinstance(value, dict) or "clusters" not in value:
        raise InputError(f'{source}: not a benchmark file, which is an object with "format" and "clusters"')
    if value.get("format", FORMAT) != FORMAT:
        raise InputError(f"{source}: benchmark format {value['format']!r} is unknown; this toolbias reads {FORMAT}")
    file, clusters = validate(_File, value, source), []
    for entry in file.clusters:
        refuse_repeats((tool.id for tool in [*entry.tools, *entry.others]), f"{source}: cluster '{entry.id}': tool id")
        last = len(entry.tools) + len(entry.others)
        others = sorted(((min(o.position or last, last), o.tool()) for o in entry.others), key=lambda other: other[0])
        clusters.append(
            Cluster(entry.id, tuple(tool.tool() for tool in entry.tools), tuple(entry.queries), tuple(others))
        )
    return ClusterSet(tuple(clusters), tuple(file.notes))


def refuse_repeats(ids: Iterable[str], what: str) -> None:
    for name, uses in Counter(ids).items():
        if uses > 1:
            raise InputError(f"{what} '{name}' is used {uses} times")


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("is blank")
    return text


Text = Annotated[str, AfterValidator(_not_blank)]


class _Entry(BaseModel):
    # A misspelt "description" would otherwise be measured as a tool that has none.
    model_config = ConfigDict(coerce_numbers_to_str=True, extra="forbid")


class _Tool(_Entry):
    id: Text
    name: Text
    description: str | None = None
    parameters: Annotated[Any, AfterValidator(object_schema)] = Field(
        None, validation_alias=AliasChoices("parameters", "inputSchema", "input_schema"), validate_default=True
    )

    def tool(self) -> Tool:
        return Tool(self.id, self.name, self.description or "", self.parameters)


class _Other(_Tool):
    position: int | None = Field(None, ge=1)


class _Cluster(_Entry):
    id: Text
    tools: list[_Tool] = Field(min_length=2)
    queries: list[Text] = Field(min_length=1)
    others: list[_Other] = Field(default_factory=list)


class _File(BaseModel):
    clusters: list[_Cluster] = Field(min_length=1)
    notes: list[str] = Field(default_factory=list)
