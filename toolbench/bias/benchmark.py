"""A bias benchmark: clusters of equivalent tools, each with queries that any of them can serve."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, AliasChoices, BaseModel, ConfigDict, Field

from toolbench.core.errors import InputError
from toolbench.core.files import read_json, validate
from toolbench.core.tool_schema import object_schema
from toolbench.core.types import Json, Tool

FORMAT = 1
BUNDLED = Path(__file__).parents[1] / "benchmarks" / "bias"


@dataclass(frozen=True)
class Cluster:
    id: str
    tools: tuple[Tool, ...]
    queries: tuple[str, ...]


@dataclass(frozen=True)
class Benchmark:
    clusters: tuple[Cluster, ...]

    @property
    def tools(self) -> list[Tool]:
        return [tool for cluster in self.clusters for tool in cluster.tools]

    def to_json(self) -> Json:
        return {"format": FORMAT, "clusters": [asdict(cluster) for cluster in self.clusters]}


def load_benchmark(*paths: Path | str) -> Benchmark:
    """The clusters of these benchmark files together, or the bundled benchmark when none is given."""
    files = [Path(path) for path in paths] or sorted(BUNDLED.glob("*.json"))
    clusters = [cluster for file in files for cluster in parse_benchmark(read_json(file), file).clusters]
    _refuse_repeats((cluster.id for cluster in clusters), f"{', '.join(map(str, files))}: cluster id")
    return Benchmark(tuple(clusters))


def parse_benchmark(value: object, source: object) -> Benchmark:
    if not isinstance(value, dict) or "clusters" not in value:
        raise InputError(f'{source}: not a benchmark file, which is an object with "format" and "clusters"')
    if value.get("format", FORMAT) != FORMAT:
        raise InputError(f"{source}: benchmark format {value['format']!r} is unknown; this toolbias reads {FORMAT}")
    clusters = []
    for entry in validate(_File, value, source).clusters:
        _refuse_repeats((tool.id for tool in entry.tools), f"{source}: cluster '{entry.id}': tool id")
        tools = tuple(Tool(tool.id, tool.name, tool.description or "", tool.parameters) for tool in entry.tools)
        clusters.append(Cluster(entry.id, tools, tuple(entry.queries)))
    return Benchmark(tuple(clusters))


def _refuse_repeats(ids: Iterable[str], what: str) -> None:
    for name, uses in Counter(ids).items():
        if uses > 1:
            raise InputError(f"{what} '{name}' is used {uses} times")


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("is blank")
    return text


_Text = Annotated[str, AfterValidator(_not_blank)]


class _Entry(BaseModel):
    # A misspelt "description" would otherwise be measured as a tool that has none.
    model_config = ConfigDict(coerce_numbers_to_str=True, extra="forbid")


class _Tool(_Entry):
    id: _Text
    name: _Text
    description: str | None = None
    parameters: Annotated[Any, AfterValidator(object_schema)] = Field(
        None, validation_alias=AliasChoices("parameters", "inputSchema", "input_schema"), validate_default=True
    )


class _Cluster(_Entry):
    id: _Text
    tools: list[_Tool] = Field(min_length=2)
    queries: list[_Text] = Field(min_length=1)


class _File(BaseModel):
    clusters: list[_Cluster] = Field(min_length=1)
