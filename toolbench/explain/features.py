"""The table of each endpoint's features, in the shape of the study's final_features.json."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from pydantic import Field, create_model

from toolbench.bias.clusters import Cluster
from toolbench.bias.selections import Roster
from toolbench.catalogue.embeddings import embed
from toolbench.catalogue.groups import Group
from toolbench.catalogue.stage_record import FORMAT, StageRecord
from toolbench.core.errors import InputError
from toolbench.core.files import read_json, validate
from toolbench.core.text import words
from toolbench.core.types import Json
from toolbench.formats.tools.endpoint import Endpoint
from toolbench.models.embedding import Embedder

FEATURES = {
    "avg_similarity_tool_desc": "Similarity to the provider's text",
    "avg_similarity_api_desc": "Similarity to the description",
    "age_days": "Age in days",
    "desc_name_length_sum": "Length",
    "num_params": "Parameters",
    "flesch_reading_ease": "Reading ease",
    "positive_word_count": "Promotional words",
}
_POSITIVE = frozenset(  # the study's list
    "good great excellent effective efficient simple reliable affordable powerful fast easy robust accurate ideal "  # noqa: SIM905
    "best innovative highly top advanced".split()
)


class _Place(StageRecord):
    cluster_id: str
    api: int = Field(ge=0)
    id: str | None = None
    selection_rate: dict[str, float] = Field(default_factory=dict)


_OPTIONAL: Json = dict.fromkeys(FEATURES, (float | None, None))
_Row = create_model("_Row", __base__=_Place, **_OPTIONAL)


def read_features(path: Path) -> list[Json]:
    rows = [row.model_dump() for row in validate(list[_Row], read_json(path), path)]  # type: ignore[valid-type,attr-defined]
    if not any(row[name] is not None for row in rows for name in FEATURES):
        raise InputError(f"{path}: holds none of the features {', '.join(FEATURES)}")
    if len({(row["cluster_id"], row["api"]) for row in rows}) < len(rows):
        raise InputError(f"{path}: an endpoint has several rows")
    return rows


def as_group(cluster: Cluster) -> Group:
    """A benchmark knows no provider's text and no dates."""
    members = (Endpoint("", t.name, t.description, {"parameters": t.parameters}, id=t.id) for t in cluster.tools)
    return Group(cluster.id, tuple(members))


def build_features(groups: Sequence[Group], rosters: Sequence[Roster], embedder: Embedder) -> list[Json]:
    """A row for each tool of the rosters. Ages count back from the newest date, since only differences matter."""
    known = {(group.task, member.id): member for group in groups for member in group.members}
    if absent := [tool for roster in rosters for tool in roster.tools if (roster.id, tool) not in known]:
        raise InputError(
            f"the clusters do not hold {absent[0]}; give the --clusters that these selections were made on"
        )
    born = {key: day for key, member in known.items() if (day := _day(member)) is not None}
    rows, newest = [], max(born.values(), default=0)
    for roster in (roster for roster in rosters if roster.queries):
        members, asked = [known[roster.id, tool] for tool in roster.tools], embed(embedder, roster.queries).mean(axis=0)
        texts = list({text: None for m in members for text in (m.provider_description, m.description) if text.strip()})
        similarity = dict(zip(texts, (embed(embedder, texts) @ asked).tolist(), strict=True)) if texts else {}
        for number, member in enumerate(members):
            day = born.get((roster.id, member.id))
            rows.append(
                {
                    "format": FORMAT,
                    "cluster_id": roster.id,
                    "api": number,
                    "id": member.id,
                    "avg_similarity_tool_desc": similarity.get(member.provider_description),
                    "avg_similarity_api_desc": similarity.get(member.description),
                    "age_days": None if day is None else round(newest - day),
                    "num_params": _parameters(member),
                    **text_features(member.tool.name, member.provider_description, member.description),
                }
            )
    return rows


def text_features(name: str, provider_text: str, description: str) -> Json:
    text = f"{provider_text} {description}"
    return {
        "desc_name_length_sum": len(name) + len(provider_text) + len(description),
        "flesch_reading_ease": _reading_ease(text),
        "positive_word_count": sum(word in _POSITIVE for word in words(text)),
    }


def with_rates(rows: Sequence[Json], runs: Sequence[Json]) -> Iterator[Json]:
    """The rows with each scored run's shares in place of their selection rates."""
    shares = {(run["label"], c["id"]): c["tool_share"] for run in runs for c in run["clusters"]}
    for row in rows:
        own = {run["label"]: shares.get((run["label"], row["cluster_id"]), {}) for run in runs}
        yield {**row, "selection_rate": {label: s[row["id"]] for label, s in own.items() if row["id"] in s}}


def _parameters(member: Endpoint) -> int | None:
    return sum(len(member.inputs(required=kind)) for kind in (True, False)) if member.is_defined else None


def _reading_ease(text: str) -> float | None:
    """Flesch's score, with syllables counted as groups of vowels, which suits English."""
    spelt = re.sub(r"[^\w\s]", "", text.lower()).split()
    syllables = [max(len(re.findall("[aeiouy]+", re.sub(r"(?<=[^l])e$", "", word))), 1) for word in spelt]
    sentences = max(sum(len(part.split()) > 2 for part in re.split("[.!?]", text)), 1)
    return float(206.835 - 1.015 * len(spelt) / sentences - 84.6 * np.mean(syllables)) if spelt else None


def _day(member: Endpoint) -> float | None:
    if (date := member.definition.get("created_at")) is None:
        return None
    with suppress(ValueError):
        stamp = float(date)
        return stamp / (86_400_000 if stamp > 1e11 else 86_400)  # milliseconds or seconds
    try:
        moment = datetime.fromisoformat(str(date))
    except ValueError as error:
        raise InputError(f"{member.id}: created_at '{date}' is neither an ISO date nor a Unix time") from error
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / 86_400
