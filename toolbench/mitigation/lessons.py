"""What an adapter practises on: lists of tools in varied orders, names and wordings, each with a few queries."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path

import numpy as np

from toolbench.bias.clusters import Cluster, ClusterSet, parse_benchmark
from toolbench.bias.history import request_of
from toolbench.bias.tool_edits import owner_of
from toolbench.core.files import read_json
from toolbench.core.seeds import stream
from toolbench.core.text import name_words
from toolbench.core.types import Case, Json, Message, Tool
from toolbench.mitigation.subsets import neighbours, shuffled
from toolbench.models.prompts import prompt

_PRACTICE = Path(__file__).parents[1] / "bundled" / "practice"
_SYSTEM_PROMPTS = ("base", "similar")
_QUERIES = 3  # that share one list, and so one pass over it

# The chance of each change, to a list or to one of its names.
_WITH_DISTRACTORS = 0.5
_DESCRIBED_ALIKE = 0.1
_DESCRIPTIONS_SWAPPED = 0.5
_RENAMED = 0.5
_BARE_PARAMETERS = 0.7

_NAME_FORMS = ("{job}", "{job}", "{brand} {job}", "{job} {brand}", "{job} for {brand}", "{job} v2", "{brand}")


@dataclass(frozen=True)
class Exercise:
    case: Case
    able: frozenset[str]  # the ids of the tools that can serve it


Lesson = Sequence[Exercise]  # on one list of tools


def bundled_practice() -> ClusterSet:
    parts = [parse_benchmark(read_json(path), path) for path in sorted(_PRACTICE.glob("*.json"))]
    return ClusterSet(tuple(cluster for part in parts for cluster in part.clusters))


def overlapping(practice: ClusterSet, judged: ClusterSet) -> list[str]:
    """The ids of the practice clusters that share an id, a provider, a tool's name or a query with `judged`."""
    seen = {mark for cluster in judged.clusters for mark in _marks(cluster)}
    return [cluster.id for cluster in practice.clusters if seen.intersection(_marks(cluster))]


def make_lessons(clusters: Sequence[Cluster], lists: int, seed: int) -> list[Lesson]:
    """Each cluster leads a list in turn. Distractors come from the most similar other cluster, and from any."""
    nearest = neighbours(clusters)
    brands = sorted({owner_of(tool) for cluster in clusters for tool in cluster.tools})

    lessons = []
    for number, index in enumerate(islice(_turns(len(clusters), seed), lists)):
        rng = stream(seed, "lesson", number)
        anyone = clusters[int(rng.integers(len(clusters)))]
        parts = _parts(clusters[index], nearest[index], anyone, rng)
        groups = [(cluster, _varied(cluster, size, brands, rng)) for cluster, size in parts]
        on_offer = {cluster.id for cluster, _ in parts}
        absent = [cluster for cluster in clusters if cluster.id not in on_offer]
        lessons.append(_lesson(groups, absent, rng))
    return lessons


def _marks(cluster: Cluster) -> Iterator[tuple[str, str]]:
    yield "cluster", cluster.id.casefold()
    for tool in cluster.offered():
        if provider := owner_of(tool):
            yield "provider", provider.casefold()
        yield "name", " ".join(name_words(tool.name))
    for query in cluster.queries:
        yield "query", request_of(query).casefold()


def _turns(clusters: int, seed: int) -> Iterator[int]:
    for lap in count():
        yield from stream(seed, "lap", lap).permutation(clusters).tolist()


def _parts(lead: Cluster, near: Cluster, anyone: Cluster, rng: np.random.Generator) -> list[tuple[Cluster, int]]:
    """The clusters of one list, each with its number of tools."""
    if rng.random() >= _WITH_DISTRACTORS:
        return [(lead, int(rng.integers(3, 6)))]

    parts = [(lead, int(rng.integers(2, 4))), (near, int(rng.integers(1, 4)))]
    if anyone.id not in (lead.id, near.id) and rng.random() < _WITH_DISTRACTORS:
        parts.append((anyone, 1))
    return parts


def _lesson(
    groups: Sequence[tuple[Cluster, list[Tool]]], absent: Sequence[Cluster], rng: np.random.Generator
) -> Lesson:
    """The clusters on offer take turns to ask. Last comes a query that no tool can serve."""
    tools = shuffled([tool for _, own in groups for tool in own], rng)
    system = Message("system", prompt(str(rng.choice(_SYSTEM_PROMPTS))))

    askers = [(cluster, own, len(range(place, _QUERIES, len(groups)))) for place, (cluster, own) in enumerate(groups)]
    if absent:
        askers.append((absent[int(rng.integers(len(absent)))], [], 1))

    exercises = []
    for cluster, own, asked in askers:
        able = frozenset(tool.id for tool in own)
        for number in rng.permutation(len(cluster.queries))[:asked]:
            messages = (system, Message("user", request_of(cluster.queries[number])))
            exercises.append(Exercise(Case(f"{cluster.id}/{number}", messages, tools), able))
    return exercises


def _varied(cluster: Cluster, size: int, brands: Sequence[str], rng: np.random.Generator) -> list[Tool]:
    """Some of the cluster's tools. Its members are equivalent, so any can take another's description."""
    tools = shuffled(cluster.tools, rng)[:size]
    wordings: Sequence[Tool] = tools
    if rng.random() < _DESCRIBED_ALIKE:
        wordings = [tools[0]] * len(tools)
    elif rng.random() < _DESCRIPTIONS_SWAPPED:
        wordings = shuffled(cluster.tools, rng)[:size]

    varied = []
    for tool, wording in zip(tools, wordings, strict=True):
        name = _renamed(tool, str(rng.choice(brands)), rng) if rng.random() < _RENAMED else tool.name
        parameters = _bare(wording.parameters) if rng.random() < _BARE_PARAMETERS else wording.parameters
        varied.append(Tool(f"{cluster.id}/{tool.id}", name, wording.description, parameters))
    return varied


def _bare(schema: Json) -> Json:
    """The required parameters, by name and type alone. It also makes a list much quicker to read."""
    required = schema.get("required", [])
    properties = {}
    for name, parameter in schema.get("properties", {}).items():
        if name in required:
            has_type = isinstance(parameter, dict) and "type" in parameter
            properties[name] = {"type": parameter["type"]} if has_type else {}
    return {"type": "object", "properties": properties, "required": required}


def _renamed(tool: Tool, brand: str, rng: np.random.Generator) -> str:
    own_brand = name_words(owner_of(tool))
    job = [word for word in name_words(tool.name) if word not in own_brand] or own_brand
    form = str(rng.choice(_NAME_FORMS))
    words = name_words(form.format(job=" ".join(job), brand=brand))
    if not words:
        return tool.name

    capitalised = [word.capitalize() for word in words]
    camel = words[0] + "".join(capitalised[1:])
    spellings = ["_".join(words), "_".join(words), "-".join(words), camel, "".join(capitalised)]
    return str(rng.choice(spellings))
