"""Candidate clusters in a catalogue: around seed descriptions, or wherever endpoints lie close together."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
from pydantic import Field

from toolbench.catalogue.embeddings import embedding_text
from toolbench.catalogue.groups import Group, unverified_groups
from toolbench.catalogue.linkage import link
from toolbench.core.errors import InputError
from toolbench.core.files import FileShape, read_data, validate
from toolbench.core.names import distinct
from toolbench.formats.tools.endpoint import Endpoint
from toolbench.models.embedding import Vectors

SEEDS = Path(__file__).with_name("seeds.json")

# Cosine similarities that suit the default embedder.
SEED_FLOOR = 0.55
LINK_FLOOR = 0.7


class _Seed(FileShape):
    task: str = Field(min_length=1)
    tool: str
    tool_desc: str = ""
    api_name: str
    api_desc: str

    def endpoint(self) -> Endpoint:
        return Endpoint(self.tool, self.api_name, self.api_desc, provider_description=self.tool_desc)


def read_seeds(path: Path) -> dict[str, str]:
    """The text to embed for each task."""
    value = read_data(path)
    listed = [value] if isinstance(value, dict) else value
    seeds = validate(list[_Seed], listed, path)
    if not seeds:
        raise InputError(f"{path}: holds no seeds")

    tasks = distinct(seed.task for seed in seeds)
    texts = [embedding_text(seed.endpoint()) for seed in seeds]
    return dict(zip(tasks, texts, strict=True))


def nearest_providers(
    endpoints: Sequence[Endpoint], vectors: Vectors, target: Vectors, size: int, without: Collection[Endpoint] = ()
) -> list[tuple[float, Endpoint]]:
    """The `size` providers nearest to `target`, each by its nearest endpoint. Those of `without` are passed over."""
    scores = vectors @ target
    ranked = _highest_first(range(len(scores)), scores)
    rows = _one_per_provider(endpoints, ranked, without)
    return [(float(scores[row]), endpoints[row]) for row in islice(rows, size)]


def around_seeds(
    endpoints: Sequence[Endpoint], vectors: Vectors, seeds: Mapping[str, Vectors], size: int, floor: float
) -> list[Group]:
    """An endpoint goes to its nearest seed only, so neighbouring tasks keep each other's endpoints out."""
    seed_vectors = np.stack(list(seeds.values()))
    scores = vectors @ seed_vectors.T
    nearest_seed = scores.argmax(axis=1)
    similarity = scores.max(axis=1)

    groups = []
    for index, task in enumerate(seeds):
        near = np.flatnonzero((nearest_seed == index) & (similarity >= floor))
        ranked = _highest_first(near.tolist(), similarity[near])
        rows = islice(_one_per_provider(endpoints, ranked), size)
        members = tuple(endpoints[row] for row in rows)
        groups.append(Group(task, members, verified=False))
    return groups


def without_seeds(endpoints: Sequence[Endpoint], vectors: Vectors, size: int, floor: float) -> list[Group]:
    """The largest clusters come first, and in each the most typical member."""
    providers = [_provider(endpoint) for endpoint in endpoints]

    def are_rivals(row: int, other: int) -> bool:
        return providers[row] != providers[other]

    linked = link(vectors, floor, are_rivals, size)

    clusters = []
    for rows in sorted(linked, key=len, reverse=True):
        typicality = vectors[rows] @ vectors[rows].sum(axis=0)
        ranked = _highest_first(rows, typicality)
        clusters.append(tuple(endpoints[row] for row in ranked))
    return unverified_groups(clusters)


def _highest_first(rows: Sequence[int], scores: Vectors) -> list[int]:
    """The rows, in the order of their scores. Those that tie stay in order."""
    order = np.argsort(-scores, kind="stable")
    return [rows[index] for index in order.tolist()]


def _one_per_provider(
    endpoints: Sequence[Endpoint], rows: Iterable[int], without: Collection[Endpoint] = ()
) -> Iterator[int]:
    seen = set(map(_provider, without))
    for row in rows:
        provider = _provider(endpoints[row])
        if provider not in seen:
            seen.add(provider)
            yield row


def _provider(endpoint: Endpoint) -> str:
    """Providers of one name count as one, whatever their category: a model could not tell them apart."""
    return endpoint.provider.strip().casefold()
