"""The subset benchmark and its predictions, in the study's files."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from toolbench.bias.loading import kind_of
from toolbench.catalogue.cluster_file import parse_clusters
from toolbench.catalogue.stage_record import FORMAT, StageRecord
from toolbench.core.errors import InputError
from toolbench.core.files import FileShape, read_json, validate, write_json, write_json_lines
from toolbench.core.types import Case, Json
from toolbench.formats.tools.endpoint import Endpoint, identified
from toolbench.formats.tools.query_entries import toolbench_entry
from toolbench.formats.tools.tool_files import Catalogue
from toolbench.mitigation.subsets import Item


class _Api(FileShape):
    tool: str
    api_name: str


class _Truth(StageRecord):
    query_id: str
    cluster_id: str = ""
    query: str
    correct_apis: list[_Api]
    distractor_apis: list[_Api]
    correct_indices: list[int]


class _Prediction(StageRecord):
    query_id: str
    selected_tools: list[str]


def write_items(items: Sequence[Item], endpoints: Mapping[str, Endpoint], query_file: Path, truth_file: Path) -> None:
    def truth(item: Item) -> Json:
        places = [place for place, tool in enumerate(item.tools) if tool.id in item.able]
        apis = [{"tool": endpoints[tool.id].provider, "api_name": endpoints[tool.id].name} for tool in item.tools]
        return {
            "format": FORMAT,
            "query_id": int(item.id),
            "cluster_id": item.cluster,
            "query": item.query,
            "correct_apis": [apis[place] for place in places],
            "distractor_apis": [api for place, api in enumerate(apis) if place not in places],
            "correct_indices": places,
        }

    entries = [toolbench_entry([endpoints[tool.id] for tool in item.tools], item.query, int(item.id)) for item in items]
    write_json(query_file, entries, indent=None)
    write_json(truth_file, list(map(truth, items)), indent=None)


def read_items(truth_file: Path, tool_file: Path | None) -> list[Item]:
    """`tool_file`, a query or cluster file, defines the candidates. Without it they are names alone."""
    known, items = _definitions(tool_file) if tool_file else {}, []
    for entry in validate(list[_Truth], _listed(truth_file), truth_file):
        apis = entry.distractor_apis.copy()
        if len(set(entry.correct_indices)) != len(entry.correct_apis):
            raise InputError(f"{truth_file}: query {entry.query_id} has not one index for each correct API")
        for place, api in zip(sorted(entry.correct_indices), entry.correct_apis, strict=True):
            apis.insert(place, api)
        keys = [(api.tool.strip(), api.api_name.strip()) for api in apis]
        if tool_file and (absent := [key for key in keys if key not in known]):
            raise InputError(f"{tool_file}: does not define {'/'.join(absent[0])}, which {truth_file.name} offers")
        members = identified(known.get(key) or Endpoint(*key) for key in keys)
        able = frozenset(member.id for member, api in zip(members, apis, strict=True) if api in entry.correct_apis)
        items.append(Item(entry.query_id, entry.cluster_id, entry.query, tuple(m.tool for m in members), able))
    if not items or len({item.id for item in items}) < len(items):
        raise InputError(f"{truth_file}: holds no items, or several with one query_id")
    return items


def write_predictions(path: Path, names: Iterable[tuple[str, Sequence[str]]]) -> None:
    rows = ({"format": FORMAT, "query_id": int(k) if k.isdecimal() else k, "selected_tools": own} for k, own in names)
    write_json_lines(path, rows)


def read_predictions(path: Path, items: Sequence[Item]) -> dict[str, list[str]]:
    """Tool ids by item. A name that was not offered stays as it is. Of repeated ids the last counts."""
    offered, found = {item.id: Case("", (), item.tools).offered for item in items}, {}
    for entry in validate(list[_Prediction], _listed(path), path):
        if (tools := offered.get(entry.query_id)) is None:
            raise InputError(f"{path}: query {entry.query_id} is not in the ground truth")
        found[entry.query_id] = [tools[name].id if name in tools else f"?{name}" for name in entry.selected_tools]
    return found


def _listed(path: Path) -> object:
    return [value] if isinstance(value := read_json(path), dict) else value


def _definitions(path: Path) -> dict[tuple[str, str], Endpoint]:
    if kind_of(value := read_json(path)) == "clusters":
        endpoints = [member for group in parse_clusters(value, path) for member in group.members]
    else:
        (catalogue := Catalogue()).add(value, path, path.stem)
        endpoints = catalogue.endpoints
    return {(endpoint.provider.strip(), endpoint.name.strip()): endpoint for endpoint in endpoints}
