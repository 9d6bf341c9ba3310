"""The table of each endpoint's features, in the shape of the study's final_features.json."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from pydantic import Field

from toolbench.bias.clusters import Cluster
from toolbench.bias.result import ClusterScores
from toolbench.bias.selections import Roster
from toolbench.catalogue.embeddings import embed
from toolbench.catalogue.groups import Group
from toolbench.catalogue.stage_record import FORMAT, StageRecord
from toolbench.core.errors import Argument, InputError
from toolbench.core.files import checked, read_json, validate
from toolbench.explain.features.result import FEATURE_LABELS, FeatureRow
from toolbench.explain.features.text import text_features
from toolbench.formats.tools.endpoint import Endpoint
from toolbench.models.embedding import Embedder

_SECONDS_A_DAY = 86_400
_MILLISECONDS_A_DAY = 86_400_000
_LATEST_IN_SECONDS = 1e11  # a larger Unix time is in milliseconds


class _StoredFeatureRow(StageRecord):
    """A row of anyone's table, which may lack most columns."""

    cluster_id: str
    api: int = Field(ge=0)
    id: str | None = None
    selection_rate: dict[str, float] = Field(default_factory=dict)
    avg_similarity_tool_desc: float | None = None
    avg_similarity_api_desc: float | None = None
    age_days: float | None = None
    desc_name_length_sum: float | None = None
    num_params: float | None = None
    flesch_reading_ease: float | None = None
    positive_word_count: float | None = None


def read_features(path: Path) -> list[FeatureRow]:
    stored = validate(list[_StoredFeatureRow], read_json(path), path)
    rows = [checked(FeatureRow, row.model_dump(), path) for row in stored]

    values = [row[feature] for row in rows for feature in FEATURE_LABELS]
    if all(value is None for value in values):
        raise InputError(f"{path}: holds none of the features {', '.join(FEATURE_LABELS)}")

    endpoints = {(row["cluster_id"], row["api"]) for row in rows}
    if len(endpoints) < len(rows):
        raise InputError(f"{path}: an endpoint has several rows")
    return rows


def as_group(cluster: Cluster) -> Group:
    """A benchmark knows no provider's text and no dates."""
    members = [
        Endpoint("", tool.name, tool.description, {"parameters": tool.parameters}, id=tool.id) for tool in cluster.tools
    ]
    return Group(cluster.id, tuple(members))


def build_features(
    groups: Sequence[Group],
    rosters: Sequence[Roster],
    scores: Mapping[str, Sequence[ClusterScores]],
    embedder: Embedder,
) -> list[FeatureRow]:
    """A row for each tool of the rosters. `scores` give its shares, by each model's label."""
    endpoints = _endpoints_of(rosters, groups)
    newest_day = _newest_day(groups)

    rows: list[FeatureRow] = []
    for roster in rosters:
        if not roster.queries:
            continue
        members = endpoints[roster.id]
        similarity = _similarities(members, roster.queries, embedder)
        for index, member in enumerate(members):
            row: FeatureRow = {
                "format": FORMAT,
                "cluster_id": roster.id,
                "api": index,
                "id": member.id,
                "avg_similarity_tool_desc": similarity.get(member.provider_description),
                "avg_similarity_api_desc": similarity.get(member.description),
                "age_days": _age_in_days(member, newest_day),
                "num_params": _count_parameters(member),
                **text_features(member.tool.name, member.provider_description, member.description),
                "selection_rate": _shares_of(member.id, roster.id, scores),
            }
            rows.append(row)
    return rows


def _endpoints_of(rosters: Sequence[Roster], groups: Sequence[Group]) -> dict[str, list[Endpoint]]:
    """By cluster, in the roster's order."""
    known = {(group.task, member.id): member for group in groups for member in group.members}
    endpoints = {}
    for roster in rosters:
        absent = [tool for tool in roster.tools if (roster.id, tool) not in known]
        if absent:
            raise InputError(
                f"the clusters do not hold {absent[0]}; give the ",
                Argument("clusters"),
                " that these selections were made on",
            )
        endpoints[roster.id] = [known[roster.id, tool] for tool in roster.tools]
    return endpoints


def _similarities(members: Sequence[Endpoint], queries: Sequence[str], embedder: Embedder) -> dict[str, float]:
    """The mean similarity to the queries of each of the members' texts."""
    mean_query = embed(embedder, queries).mean(axis=0)

    texts = []
    for member in members:
        texts += [member.provider_description, member.description]
    distinct_texts = [text for text in dict.fromkeys(texts) if text.strip()]
    if not distinct_texts:
        return {}

    similarities = embed(embedder, distinct_texts) @ mean_query
    return dict(zip(distinct_texts, similarities.tolist(), strict=True))


def _shares_of(tool: str, cluster_id: str, scores: Mapping[str, Sequence[ClusterScores]]) -> dict[str, float]:
    shares = {}
    for label, clusters in scores.items():
        for cluster in clusters:
            if cluster["id"] == cluster_id and tool in cluster["tool_share"]:
                shares[label] = cluster["tool_share"][tool]
    return shares


def _count_parameters(member: Endpoint) -> int | None:
    if not member.is_defined:
        return None
    return len(member.inputs(required=True)) + len(member.inputs(required=False))


def _age_in_days(member: Endpoint, newest_day: float) -> int | None:
    """Counted back from the newest endpoint, since only differences matter."""
    day = _creation_day(member)
    if day is None:
        return None
    return round(newest_day - day)


def _newest_day(groups: Sequence[Group]) -> float:
    days = [_creation_day(member) for group in groups for member in group.members]
    return max((day for day in days if day is not None), default=0)


def _creation_day(member: Endpoint) -> float | None:
    """In days since 1970."""
    date = member.definition.get("created_at")
    if date is None:
        return None

    with suppress(ValueError):
        unix_time = float(date)
        units_a_day = _MILLISECONDS_A_DAY if unix_time > _LATEST_IN_SECONDS else _SECONDS_A_DAY
        return unix_time / units_a_day

    try:
        moment = datetime.fromisoformat(str(date))
    except ValueError as error:
        raise InputError(f"{member.id}: created_at '{date}' is neither an ISO date nor a Unix time") from error
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=UTC)
    return moment.timestamp() / _SECONDS_A_DAY
