"""A user's own perturbation: a Python file that edits each cluster of a benchmark.

A run stores the edited benchmark, so scoring it never needs the file.
"""

import json
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from random import Random

from toolbench.bias.clusters import Cluster, ClusterSet, parse_benchmark
from toolbench.bias.history import Query, called_names, tools_called, with_calls_renamed
from toolbench.core.digests import digest
from toolbench.core.errors import InputError
from toolbench.core.files import read_text
from toolbench.core.user_code import blaming, run_source

_Perturb = Callable[[object, Random], object]
_SIGNATURE = "perturb(cluster, random)"


def perturbed(benchmark: ClusterSet, file: Path, seed: int) -> ClusterSet:
    perturb = _load(file)
    clusters = tuple(_edited(cluster, perturb, file, seed) for cluster in benchmark.clusters)
    if _in_order(clusters) == _in_order(benchmark.clusters):
        raise InputError(f"{file}: changes nothing in this benchmark")
    return replace(benchmark, clusters=clusters, perturbed_by=file.stem)


def _in_order(clusters: tuple[Cluster, ...]) -> str:
    """The model sees the order of a schema's keys, which equality does not."""
    return json.dumps([cluster.to_json() for cluster in clusters])


def _load(file: Path) -> _Perturb:
    if file.suffix != ".py":
        raise InputError(f"{file}: a perturbation is a .py file that defines {_SIGNATURE}")

    source = read_text(file)
    module = run_source(source, str(file), f"perturbation-{digest(source)[:6]}")
    perturb: _Perturb | None = getattr(module, "perturb", None)
    if not callable(perturb):
        raise InputError(f"{file}: defines no {_SIGNATURE}")
    return perturb


def _edited(cluster: Cluster, perturb: _Perturb, file: Path, seed: int) -> Cluster:
    """Earlier calls are handed over under their tools' ids, so that they follow a tool that is renamed."""
    called = {name for query in cluster.queries for name in called_names(query)}
    ids = {name: tool.id for name in called for tool in tools_called(name, cluster.offered())}
    given = deepcopy(_with_calls(cluster, ids).to_json())

    with blaming(str(file)):
        returned = perturb(given, Random(digest(seed, cluster.id)))
        written = json.dumps(given if returned is None else returned, allow_nan=False)

    [edited] = parse_benchmark({"clusters": [json.loads(written)]}, f"{file}, on cluster {cluster.id}").clusters
    if edited.id != cluster.id or {tool.id for tool in edited.tools} != {tool.id for tool in cluster.tools}:
        raise InputError(f"{file}: in cluster {cluster.id}, it changes the ids or the number of tools, which pair runs")

    offered = edited.offered()
    names = {tool.id: tool.name for tool in offered if len(tools_called(tool.name, offered)) == 1}
    return _with_calls(edited, names)


def _with_calls(cluster: Cluster, names: Mapping[str, str]) -> Cluster:
    def renamed(query: Query) -> Query:
        return query if isinstance(query, str) else replace(query, messages=with_calls_renamed(query.messages, names))

    return replace(cluster, queries=tuple(map(renamed, cluster.queries)))
