"""The subset benchmark: for each query, candidates of which a known few can serve it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from toolbench.bias.clusters import Cluster
from toolbench.bias.history import request_of
from toolbench.core.seeds import stream
from toolbench.core.text import name_words
from toolbench.core.types import Tool

CANDIDATES = 8


@dataclass(frozen=True)
class SubsetItem:
    id: str
    cluster: str
    query: str
    tools: tuple[Tool, ...]
    able: frozenset[str]  # ids


@dataclass(frozen=True)
class _Distractors:
    """The tools that can stand beside one cluster's."""

    by_id: dict[str, Tool]
    near: list[str]  # the ids of those from the most similar other cluster

    def draw(self, wanted: int, rng: np.random.Generator) -> list[Tool]:
        near = rng.permutation(self.near)[: wanted // 2]
        anywhere = rng.permutation(list(self.by_id))
        ids = list(dict.fromkeys([*near, *anywhere]))
        return [self.by_id[tool_id] for tool_id in ids[:wanted]]


def make_items(
    clusters: Sequence[Cluster], seed: int, limit: int | None = None, fewest: int = 0
) -> Iterator[SubsetItem]:
    """The number of able tools goes round from `fewest` to all, within each cluster.

    Half of an item's distractors come from the most similar other cluster, as far as that has tools.
    """
    numbers = count(1)
    for cluster, neighbour in zip(clusters, neighbours(clusters), strict=True):
        distractors = _distractors_for(cluster, neighbour, clusters)
        if not distractors.by_id:
            continue

        rng = stream(seed, "subsets", cluster.id)
        most = min(len(cluster.tools), CANDIDATES - 1)
        sizes = range(fewest, most + 1)
        first_turn = int(rng.integers(len(sizes)))

        for turn, query in enumerate(cluster.queries[:limit], first_turn):
            size = sizes[turn % len(sizes)]
            able = shuffled(cluster.tools, rng)[:size]
            candidates = [*able, *distractors.draw(CANDIDATES - size, rng)]
            able_ids = frozenset(tool.id for tool in able)
            yield SubsetItem(str(next(numbers)), cluster.id, request_of(query), shuffled(candidates, rng), able_ids)


def shuffled(tools: Sequence[Tool], rng: np.random.Generator) -> tuple[Tool, ...]:
    return tuple(tools[index] for index in rng.permutation(len(tools)))


def _distractors_for(cluster: Cluster, neighbour: Cluster, clusters: Sequence[Cluster]) -> _Distractors:
    own = {tool.id for tool in cluster.tools}
    by_id: dict[str, Tool] = {}
    for other in clusters:
        by_id |= {tool.id: tool for tool in other.offered() if tool.id not in own}

    near = [tool.id for tool in neighbour.tools if tool.id not in own]
    return _Distractors(by_id, near)


def neighbours(clusters: Sequence[Cluster]) -> list[Cluster]:
    """For each, the other cluster whose words are most like its own."""
    return [ranked[0] for ranked in by_likeness(clusters)]


def by_likeness(clusters: Sequence[Cluster]) -> list[list[Cluster]]:
    """For each, all the clusters, from the one whose words are most like its own to itself."""
    from sklearn.feature_extraction.text import TfidfVectorizer  # slow to import

    vectoriser = TfidfVectorizer(analyzer=name_words, sublinear_tf=True)
    vectors = vectoriser.fit_transform([_text_of(cluster) for cluster in clusters])
    alike = (vectors @ vectors.T).toarray()
    np.fill_diagonal(alike, -1)
    return [[clusters[index] for index in row] for row in np.argsort(-alike, kind="stable")]


def _text_of(cluster: Cluster) -> str:
    texts = [f"{tool.name} {tool.description}" for tool in cluster.tools]
    return " ".join([*texts, "tool"])  # the vectoriser refuses texts that have no word
