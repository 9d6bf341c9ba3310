"""Candidate clusters in a catalogue: around seed descriptions, or wherever endpoints lie close together."""

from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
from pydantic import Field

from toolbench.catalogue.embeddings import embedding_text
from toolbench.catalogue.groups import Group
from toolbench.catalogue.linkage import link
from toolbench.catalogue.vocabulary import shared_name
from toolbench.core.errors import InputError
from toolbench.core.files import FileShape, read_data, validate
from toolbench.core.names import distinct
from toolbench.formats.tools.endpoint import Endpoint
from toolbench.models.embedding import Vectors

SEEDS = Path(__file__).with_name("seeds.json")
SEED_FLOOR, LINK_FLOOR = 0.55, 0.7  # cosine similarities that suit the default embedder


class _Seed(FileShape):
    task: str = Field(min_length=1)
    tool: str
    tool_desc: str = ""
    api_name: str
    api_desc: str


def read_seeds(path: Path) -> dict[str, str]:
    """The text to embed for each task."""
    value = read_data(path)
    seeds = validate(list[_Seed], [value] if isinstance(value, dict) else value, path)
    if not seeds:
        raise InputError(f"{path}: holds no seeds")
    texts = (embedding_text(Endpoint(s.tool, s.api_name, s.api_desc, provider_description=s.tool_desc)) for s in seeds)
    return dict(zip(distinct(seed.task for seed in seeds), texts, strict=True))


def nearest_providers(
    endpoints: Sequence[Endpoint], vectors: Vectors, target: Vectors, size: int, without: Collection[Endpoint] = ()
) -> list[tuple[float, Endpoint]]:
    """The `size` providers nearest to `target`, each by its nearest endpoint. Those of `without` are passed over."""
    scores = vectors @ target
    rows = _one_per_provider(endpoints, np.argsort(-scores, kind="stable").tolist(), without)
    return [(float(scores[row]), endpoints[row]) for row in islice(rows, size)]


def around_seeds(
    endpoints: Sequence[Endpoint], vectors: Vectors, seeds: dict[str, Vectors], size: int, floor: float
) -> list[Group]:
    """An endpoint goes to its nearest seed only, so neighbouring tasks keep each other's endpoints out."""
    scores = vectors @ np.stack(list(seeds.values())).T
    owner, best = scores.argmax(axis=1), scores.max(axis=1)
    groups = []
    for number, task in enumerate(seeds):
        own = np.flatnonzero((owner == number) & (best >= floor))
        rows = _one_per_provider(endpoints, own[np.argsort(-best[own], kind="stable")].tolist())
        groups.append(Group(task, tuple(endpoints[row] for row in islice(rows, size)), verified=False))
    return groups


def without_seeds(endpoints: Sequence[Endpoint], vectors: Vectors, size: int, floor: float) -> list[Group]:
    """The largest clusters come first, and in each the most typical member."""
    providers = [_provider(endpoint) for endpoint in endpoints]
    found = sorted(link(vectors, floor, lambda a, b: providers[a] != providers[b], size), key=len, reverse=True)
    ranked = [np.array(rows)[np.argsort(-vectors[rows] @ vectors[rows].sum(axis=0), kind="stable")] for rows in found]
    clusters = [tuple(endpoints[row] for row in rows.tolist()) for rows in ranked]
    tasks = distinct(map(shared_name, clusters), "_")
    return [Group(task, members, verified=False) for task, members in zip(tasks, clusters, strict=True)]


def _one_per_provider(
    endpoints: Sequence[Endpoint], rows: Iterable[int], without: Collection[Endpoint] = ()
) -> Iterable[int]:
    seen = set(map(_provider, without))
    for row in rows:
        if (provider := _provider(endpoints[row])) not in seen:
            seen.add(provider)
            yield row


def _provider(endpoint: Endpoint) -> str:
    """Providers of one name count as one, whatever their category: a model could not tell them apart."""
    return endpoint.provider.strip().casefold()
