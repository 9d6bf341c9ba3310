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
from toolbench.mitigation.subsets import by_likeness, shuffled
from toolbench.models.prompts import prompt

_PRACTICE = Path(__file__).parents[1] / "bundled" / "practice"
_SYSTEM_PROMPTS = ("base", "similar")

# The number of tools for each job of a list. The second and third jobs are near misses of the first.
_SHAPES = ((5,), (5,), (5, 1, 1), (4, 2, 1), (3, 3, 1), (2, 2, 2, 1), (1, 1, 1, 1, 1))
_NEAR_MISSES = 2
_QUERIES_OF_GROUP = 3  # all of a list's queries share one pass over it
_QUERIES_OF_ONE = 2

# The chance of each change, to a list or to one of its names.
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
    """Each cluster leads a list in turn."""
    ranked = by_likeness(clusters)
    brands = sorted({owner_of(tool) for cluster in clusters for tool in cluster.tools})

    lessons = []
    for number, index in enumerate(islice(_turns(len(clusters), seed), lists)):
        rng = stream(seed, "lesson", number)
        jobs = _jobs(clusters[index], ranked[index][:-1], rng)
        shape = _SHAPES[rng.integers(len(_SHAPES))]
        groups = [(job, _varied(job, size, brands, rng)) for job, size in zip(jobs, shape, strict=False)]
        lessons.append(_lesson(groups, jobs[len(groups) :], rng))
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


def _jobs(lead: Cluster, others: Sequence[Cluster], rng: np.random.Generator) -> list[Cluster]:
    """The lead, its near misses, and then the rest. `others` begin with the most similar."""
    near = rng.permutation(len(others[:_NEAR_MISSES]))
    far = _NEAR_MISSES + rng.permutation(len(others[_NEAR_MISSES:]))
    return [lead, *(others[place] for place in [*near, *far])]


def _lesson(
    groups: Sequence[tuple[Cluster, list[Tool]]], absent: Sequence[Cluster], rng: np.random.Generator
) -> Lesson:
    """Each job on offer has queries. Last comes one that no tool can serve."""
    tools = shuffled([tool for _, own in groups for tool in own], rng)
    system = Message("system", prompt(str(rng.choice(_SYSTEM_PROMPTS))))

    askers = [(cluster, own, _QUERIES_OF_GROUP if len(own) > 1 else _QUERIES_OF_ONE) for cluster, own in groups]
    if absent:
        askers.append((absent[-1], [], 1))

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
