"""The bundled benchmark: its two editions, the control in which tools differ by name alone, and conversations."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from toolbench.bias.bundled_conversations import as_conversations
from toolbench.bias.clusters import Cluster, ClusterSet, parse_benchmark
from toolbench.core.files import read_json
from toolbench.core.types import Json

Edition = Literal["first", "second", "control", "conversations"]

PREFIX = "bundled:"
_ROOT = Path(__file__).parents[1] / "bundled"
FOLDERS: dict[Edition, Path] = {
    "first": _ROOT / "bias",
    "second": _ROOT / "bias_2",
    "control": _ROOT / "bias_2",
    "conversations": _ROOT / "bias_2",
}
_CONTROL_NOTE = "This is the control: a cluster's tools have one description and one schema, and differ by name alone."
_CONVERSATIONS_NOTE = "The earlier calls and their results are model-written. No tool was run."


def bundled_benchmark(edition: Edition = "second") -> ClusterSet:
    parts = [parse_benchmark(read_json(path), path) for path in sorted(FOLDERS[edition].glob("*.json"))]
    clusters = tuple(cluster for part in parts for cluster in part.clusters)
    notes = tuple(dict.fromkeys(note for part in parts for note in part.notes))
    if edition == "conversations":
        return ClusterSet(as_conversations(clusters), (*notes, _CONVERSATIONS_NOTE))
    if edition != "control":
        return ClusterSet(clusters, notes)

    definitions = read_json(_ROOT / "bias_control.json")
    controls = tuple(_alike(cluster, definitions[cluster.id]) for cluster in clusters)
    return ClusterSet(controls, (*notes, _CONTROL_NOTE))


def edition_named(path: Path) -> Edition | None:
    """`bundled:control` and the like stand for a file."""
    for edition in FOLDERS:
        if str(path) == PREFIX + edition:
            return edition
    return None


def _alike(cluster: Cluster, definition: Json) -> Cluster:
    tools = [
        replace(tool, description=definition["description"], parameters=definition["parameters"])
        for tool in cluster.tools
    ]
    return replace(cluster, tools=tuple(tools))
