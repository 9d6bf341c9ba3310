"""Which of a user's own tools do the same job: proposed from their wording, or named by the user."""

from collections.abc import Sequence

import numpy as np

from toolbench.catalogue.embeddings import embed, unit
from toolbench.catalogue.groups import Group, unverified_groups
from toolbench.catalogue.linkage import link, near_pairs
from toolbench.catalogue.vocabulary import (
    act_differently,
    are_siblings,
    brand_words,
    job_words,
    shared_name,
    without_words,
)
from toolbench.core.errors import Argument, InputError
from toolbench.core.names import distinct
from toolbench.core.text import first_sentence, name_words, shorten
from toolbench.formats.tools.endpoint import Endpoint
from toolbench.models.embedding import Embedder, Vectors

FLOOR = 0.6  # a cosine similarity that suits the default embedder
MAX_GROUP = 20

_CLEARLY_NEARER = 0.1
_LONGEST_DESCRIPTION = 2000  # characters
_LONGEST_LISTING = 600  # characters, in a message


def job_vectors(endpoints: Sequence[Endpoint], embedder: Embedder) -> Vectors:
    """The parts of a definition are embedded apart, so that a wordy or boastful one cannot drown the rest."""
    texts = [text for endpoint in endpoints for text in _parts(endpoint)]
    vectors = embed(embedder, texts)
    by_endpoint = vectors.reshape(len(endpoints), -1, vectors.shape[1])
    return unit(by_endpoint.sum(axis=1))


def propose_groups(endpoints: Sequence[Endpoint], vectors: Vectors, floor: float = FLOOR) -> list[Group]:
    """The largest group comes first. Members keep the order in which they were listed."""

    def may_share(row: int, other: int) -> bool:
        return _may_be_rivals(endpoints[row], endpoints[other])

    linked = link(vectors, floor, may_share, MAX_GROUP)

    clusters = []
    for rows in sorted(linked, key=len, reverse=True):
        clusters.append(tuple(endpoints[row] for row in rows))
    return unverified_groups(clusters)


def _may_be_rivals(one: Endpoint, other: Endpoint) -> bool:
    if act_differently(one, other):
        return False
    return one.provider != other.provider or not are_siblings(one, other)


def nearest_pairs(endpoints: Sequence[Endpoint], vectors: Vectors, size: int) -> list[tuple[float, str, str]]:
    """The similarity and the two ids of the `size` most similar pairs."""
    pairs = []
    for (row, other), similarity in near_pairs(vectors, floor=-1.0).items():
        pairs.append((similarity, endpoints[row].id, endpoints[other].id))
    return sorted(pairs, reverse=True)[:size]


def named_groups(endpoints: Sequence[Endpoint], specs: Sequence[str]) -> list[Group]:
    """Each spec is `[NAME=]TOOL,TOOL,...`. A tool is an id, or a name, which stands for every tool that has it."""
    groups = [_named_group(endpoints, spec) for spec in specs]
    tasks = distinct((group.task for group in groups), "_")
    return [Group(task, group.members) for task, group in zip(tasks, groups, strict=True)]


def _named_group(endpoints: Sequence[Endpoint], spec: str) -> Group:
    task, _, listed = spec.rpartition("=")

    chosen = set[str]()
    for key in map(str.strip, listed.split(",")):
        if key:
            chosen.update(_ids_called(key, endpoints))
    if len(chosen) < 2:
        raise InputError(Argument("group", spec), ": a group needs two tools or more, with commas between them")

    members = tuple(endpoint for endpoint in endpoints if endpoint.id in chosen)
    return Group(task.strip() or shared_name(members), members)


def _ids_called(key: str, endpoints: Sequence[Endpoint]) -> list[str]:
    ids = [endpoint.id for endpoint in endpoints]
    if key in ids:
        return [key]

    by_name = [endpoint.id for endpoint in endpoints if key in (endpoint.name, endpoint.outline.name)]
    if not by_name:
        known = shorten(", ".join(ids), _LONGEST_LISTING)
        raise InputError(Argument("group"), f": no tool is called '{key}'; the tools are {known}")
    return by_name


def nearest_groups(queries: Sequence[str], groups: Sequence[Group], embedder: Embedder) -> list[int]:
    """The group of each query: the largest, unless another is clearly nearer.

    A query for a general tool, such as a search, resembles no description, so nearness alone would scatter those.
    """
    sums = [job_vectors(group.members, embedder).sum(axis=0) for group in groups]
    centres = unit(np.stack(sums))
    scores = embed(embedder, queries) @ centres.T

    largest = np.argmax([len(group.members) for group in groups])
    scores[:, largest] += _CLEARLY_NEARER
    return [int(index) for index in scores.argmax(axis=1)]


def _parts(endpoint: Endpoint) -> list[str]:
    """What it says of its job, without its brand. The name counts twice, and stands in for a part that is empty."""
    brands = brand_words([endpoint])
    unbranded = [word for word in job_words(endpoint.name) if word not in brands]
    name = " ".join(unbranded) or endpoint.name
    description = without_words(endpoint.description[:_LONGEST_DESCRIPTION], brands)

    parts = (name, name, first_sentence(description), description, _needs(endpoint))
    return [part or name for part in parts]


def _needs(endpoint: Endpoint) -> str:
    needs = []
    for key, schema in endpoint.main_inputs().items():
        name = " ".join(name_words(key))
        description = str(schema.get("description", ""))
        needs.append(f"{name}: {first_sentence(description)}")
    return "; ".join(needs)
