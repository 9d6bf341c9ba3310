"""The subset benchmark and its predictions, in the study's files."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from toolbench.bias.loading import kind_of
from toolbench.catalogue.cluster_file import parse_clusters
from toolbench.catalogue.stage_record import FORMAT, StageRecord
from toolbench.core.errors import InputError
from toolbench.core.files import FileShape, read_json, validate, write_json, write_json_lines
from toolbench.core.types import Json, by_wire_name
from toolbench.formats.tools.endpoint import Endpoint, identified
from toolbench.formats.tools.query_entries import toolbench_entry
from toolbench.formats.tools.tool_files import Catalogue
from toolbench.mitigation.subsets import SubsetItem

_Definitions = dict[tuple[str, str], Endpoint]
"""By the provider's name and the API's."""


class _NamedApi(FileShape):
    tool: str
    api_name: str

    @property
    def key(self) -> tuple[str, str]:
        return self.tool.strip(), self.api_name.strip()


class _GroundTruth(StageRecord):
    query_id: str
    cluster_id: str = ""
    query: str
    correct_apis: list[_NamedApi]
    distractor_apis: list[_NamedApi]
    correct_indices: list[int]

    def candidates(self) -> list[_NamedApi]:
        """In the order in which they are offered."""
        apis = self.distractor_apis.copy()
        for place, api in zip(sorted(self.correct_indices), self.correct_apis, strict=True):
            apis.insert(place, api)
        return apis


class _SubsetPrediction(StageRecord):
    query_id: str
    selected_tools: list[str]


def write_items(
    items: Sequence[SubsetItem], endpoints: Mapping[str, Endpoint], query_file: Path, truth_file: Path
) -> None:
    queries = []
    truths = []
    for item in items:
        candidates = [endpoints[tool.id] for tool in item.tools]
        queries.append(toolbench_entry(candidates, item.query, int(item.id)))
        truths.append(_truth_entry(item, candidates))

    write_json(query_file, queries, indent=None)
    write_json(truth_file, truths, indent=None)


def read_items(truth_file: Path, tool_file: Path | None) -> list[SubsetItem]:
    """`tool_file`, a query or cluster file, defines the candidates. Without it they are names alone."""
    definitions = _read_definitions(tool_file) if tool_file else {}

    items = []
    for truth in validate(list[_GroundTruth], _read_records(truth_file), truth_file):
        if len(set(truth.correct_indices)) != len(truth.correct_apis):
            raise InputError(f"{truth_file}: query {truth.query_id} has not one index for each correct API")

        undefined = [api.key for api in truth.candidates() if api.key not in definitions]
        if tool_file and undefined:
            raise InputError(f"{tool_file}: does not define {'/'.join(undefined[0])}, which {truth_file.name} offers")
        items.append(_item_of(truth, definitions))

    ids = {item.id for item in items}
    if not items or len(ids) < len(items):
        raise InputError(f"{truth_file}: holds no items, or several with one query_id")
    return items


def write_predictions(path: Path, predictions: Iterable[tuple[str, Sequence[str]]]) -> None:
    """Each is a query's id, and the names that were kept for it."""
    records = []
    for query_id, names in predictions:
        stored_id = int(query_id) if query_id.isdecimal() else query_id
        records.append({"format": FORMAT, "query_id": stored_id, "selected_tools": names})
    write_json_lines(path, records)


def read_predictions(path: Path, items: Sequence[SubsetItem]) -> dict[str, list[str]]:
    """Tool ids by item. A name that was not offered gets a ? before it. Of repeated ids the last counts."""
    by_id = {item.id: item for item in items}
    kept = {}
    for prediction in validate(list[_SubsetPrediction], _read_records(path), path):
        item = by_id.get(prediction.query_id)
        if item is None:
            raise InputError(f"{path}: query {prediction.query_id} is not in the ground truth")

        ids = {name: tool.id for name, tool in by_wire_name(item.tools).items()}
        kept[item.id] = [ids.get(name, f"?{name}") for name in prediction.selected_tools]
    return kept


def _truth_entry(item: SubsetItem, candidates: Sequence[Endpoint]) -> Json:
    apis = [{"tool": endpoint.provider, "api_name": endpoint.name} for endpoint in candidates]
    able_places = [place for place, tool in enumerate(item.tools) if tool.id in item.able]
    return {
        "format": FORMAT,
        "query_id": int(item.id),
        "cluster_id": item.cluster,
        "query": item.query,
        "correct_apis": [apis[place] for place in able_places],
        "distractor_apis": [api for place, api in enumerate(apis) if place not in able_places],
        "correct_indices": able_places,
    }


def _item_of(truth: _GroundTruth, definitions: _Definitions) -> SubsetItem:
    apis = truth.candidates()
    members = identified(definitions.get(api.key) or Endpoint(*api.key) for api in apis)
    able = [member.id for member, api in zip(members, apis, strict=True) if api in truth.correct_apis]
    tools = tuple(member.tool for member in members)
    return SubsetItem(truth.query_id, truth.cluster_id, truth.query, tools, frozenset(able))


def _read_records(path: Path) -> object:
    """A JSON Lines file with one line reads as that record alone."""
    value = read_json(path)
    return [value] if isinstance(value, dict) else value


def _read_definitions(path: Path) -> _Definitions:
    value = read_json(path)
    if kind_of(value) == "clusters":
        endpoints = [member for group in parse_clusters(value, path) for member in group.members]
    else:
        catalogue = Catalogue()
        catalogue.add(value, path, path.stem)
        endpoints = catalogue.endpoints
    return {(endpoint.provider.strip(), endpoint.name.strip()): endpoint for endpoint in endpoints}
