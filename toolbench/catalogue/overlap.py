"""Which of a user's own tools do the same job: proposed from their wording, or named by the user."""

from collections.abc import Sequence

import numpy as np

from toolbench.catalogue.embeddings import embed, unit
from toolbench.catalogue.groups import Group
from toolbench.catalogue.linkage import link, near_pairs
from toolbench.catalogue.vocabulary import (
    act_differently,
    are_siblings,
    brand_words,
    job_words,
    shared_name,
    without_words,
)
from toolbench.core.errors import InputError
from toolbench.core.names import distinct
from toolbench.core.text import first_sentence, name_words, shorten
from toolbench.formats.tools.endpoint import Endpoint
from toolbench.models.embedding import Embedder, Vectors

FLOOR = 0.6  # a cosine similarity that suits the default embedder
MAX_GROUP = 20
_CLEARLY_NEARER = 0.1


def job_vectors(endpoints: Sequence[Endpoint], embedder: Embedder) -> Vectors:
    """The parts of a definition are embedded apart, so that a wordy or boastful one cannot drown the rest."""
    vectors = embed(embedder, [text for endpoint in endpoints for text in _parts(endpoint)])
    return unit(vectors.reshape(len(endpoints), -1, vectors.shape[1]).sum(axis=1))


def propose_groups(endpoints: Sequence[Endpoint], vectors: Vectors, floor: float = FLOOR) -> list[Group]:
    """The largest group comes first. Members keep the order in which they were listed."""

    def may_share(a: int, b: int) -> bool:
        one, other = endpoints[a], endpoints[b]
        return not (act_differently(one, other) or (one.provider == other.provider and are_siblings(one, other)))

    found = sorted(link(vectors, floor, may_share, MAX_GROUP), key=len, reverse=True)
    clusters = [tuple(endpoints[row] for row in rows) for rows in found]
    tasks = distinct(map(shared_name, clusters), "_")
    return [Group(task, members, verified=False) for task, members in zip(tasks, clusters, strict=True)]


def nearest_pairs(endpoints: Sequence[Endpoint], vectors: Vectors, size: int) -> list[tuple[float, str, str]]:
    pairs = {(min(a, b), max(a, b)): score for score, a, b in near_pairs(vectors, -1.0)}
    return sorted(((score, endpoints[a].id, endpoints[b].id) for (a, b), score in pairs.items()), reverse=True)[:size]


def named_groups(endpoints: Sequence[Endpoint], specs: Sequence[str]) -> list[Group]:
    """Each spec is `[NAME=]TOOL,TOOL,...`. A tool is an id, or a name, which stands for every tool that has it."""
    tasks, clusters = [], []
    for spec in specs:
        task, _, listed = spec.rpartition("=")
        chosen = set[str]()
        for key in filter(None, map(str.strip, listed.split(","))):
            found = [e.id for e in endpoints if e.id == key] or [
                e.id for e in endpoints if key in (e.name, e.tool.name)
            ]
            if not found:
                known = shorten(", ".join(endpoint.id for endpoint in endpoints), 600)
                raise InputError(f"--group: no tool is called '{key}'; the tools are {known}")
            chosen.update(found)
        if len(chosen) < 2:
            raise InputError(f"--group {spec}: a group needs two tools or more, with commas between them")
        clusters.append(tuple(endpoint for endpoint in endpoints if endpoint.id in chosen))
        tasks.append(task.strip() or shared_name(clusters[-1]))
    return [Group(task, members) for task, members in zip(distinct(tasks, "_"), clusters, strict=True)]


def nearest_groups(queries: Sequence[str], groups: Sequence[Group], embedder: Embedder) -> list[int]:
    """The group of each query: the largest, unless another is clearly nearer.

    A query for a general tool, such as a search, resembles no description, so nearness alone would scatter those.
    """
    centres = unit(np.stack([job_vectors(group.members, embedder).sum(axis=0) for group in groups]))
    scores = embed(embedder, queries) @ centres.T
    scores[:, int(np.argmax([len(group.members) for group in groups]))] += _CLEARLY_NEARER
    return [int(index) for index in scores.argmax(axis=1)]


def _parts(endpoint: Endpoint) -> list[str]:
    brands = brand_words([endpoint])
    name = " ".join(word for word in job_words(endpoint.name) if word not in brands) or endpoint.name
    description = without_words(endpoint.description[:2000], brands)
    needs = "; ".join(
        f"{' '.join(name_words(key))}: {first_sentence(str(entry.get('description', '')))}"
        for key, entry in endpoint.main_inputs().items()
    )
    return [part or name for part in (name, name, first_sentence(description), description, needs)]
