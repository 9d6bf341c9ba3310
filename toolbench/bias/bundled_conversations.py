"""The bundled conversations, in which each tool of a cluster has been called equally often."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from typing_extensions import TypedDict

from toolbench.bias.clusters import Cluster
from toolbench.core.files import read_json, validate
from toolbench.core.types import Json
from toolbench.formats.conversation import Conversation, parse_conversation

_FILE = Path(__file__).parents[1] / "bundled" / "bias_conversations.json"


class _ScriptedExchange(TypedDict):
    """What follows the cluster's query with the same number."""

    values: Json  # that the query gives, by name
    result: Json
    answer: str


class _ClusterScript(TypedDict):
    parameters: dict[str, dict[str, str]]  # by tool id: the name of the value that each parameter takes
    exchanges: list[_ScriptedExchange]


class _Scripts(TypedDict):
    failures: list[Json]
    clusters: dict[str, _ClusterScript]


def as_conversations(clusters: Sequence[Cluster]) -> tuple[Cluster, ...]:
    """Those of the bundled clusters for which conversations are written."""
    scripts = validate(_Scripts, read_json(_FILE), _FILE)
    converted = []
    for cluster in clusters:
        if script := scripts["clusters"].get(cluster.id):
            queries = tuple(_conversations(cluster, script, scripts["failures"]))
            converted.append(replace(cluster, queries=queries))
    return tuple(converted)


def _conversations(cluster: Cluster, script: _ClusterScript, failures: Sequence[Json]) -> Iterator[Conversation]:
    """Each call once as a success that another query follows, and once as a failure. The tools take turns."""
    exchanges = script["exchanges"]
    for number, exchange in enumerate(exchanges):
        lap, turn = divmod(number, len(cluster.tools))
        tool = cluster.tools[turn]
        arguments = {name: exchange["values"][value] for name, value in script["parameters"][tool.id].items()}
        opening = [
            {"role": "user", "content": cluster.queries[number]},
            {"role": "assistant", "tool_calls": [{"function": {"name": tool.name, "arguments": arguments}}]},
        ]

        answer = {"role": "assistant", "content": exchange["answer"]}
        next_query = {"role": "user", "content": cluster.queries[len(exchanges) + number]}
        yield parse_conversation([*opening, _result(exchange["result"]), answer, next_query])

        failure = failures[(turn + lap) % len(failures)]  # so that no tool always fails in one way
        yield parse_conversation([*opening, _result(failure)])


def _result(content: Json) -> Json:
    return {"role": "tool", "content": json.dumps(content, ensure_ascii=False)}
