"""Stages 1 and 2 on the study's catalogue: how much of its clusters they find, and what ten times the size takes."""

import resource
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import cyclopts
import numpy as np

from toolbench.catalogue import discovery
from toolbench.catalogue.cluster_file import read_clusters
from toolbench.catalogue.embedding_file import read_embeddings, update_embeddings
from toolbench.catalogue.embeddings import embed, unit
from toolbench.catalogue.groups import Group
from toolbench.catalogue.metadata import read_metadata
from toolbench.catalogue.overlap import job_vectors, propose_groups
from toolbench.formats.tools.endpoint import Endpoint
from toolbench.models.embedding import Embedder, Vectors, load_embedder

SIZE = 8
MIN_SIZE = 4


def main(study: Path, matrix: Path = Path("runs/study_embeddings.npy"), times: int = 10) -> None:
    """STUDY is a checkout of thierry123454/tool-selection-bias."""
    endpoints = read_metadata(study / "1_endpoint_metadata_and_embed" / "api_metadata.json")
    truth = read_clusters(study / "2_generate_clusters_and_refine" / "duplicate_api_clusters.json")
    embedder = load_embedder()

    start = time.perf_counter()
    if new := update_embeddings(matrix, endpoints, embedder):
        print(f"Embedded {new:,} texts in {time.perf_counter() - start:.0f} s")
    vectors = read_embeddings(matrix, endpoints).vectors

    show_neighbours(endpoints, vectors, truth)
    show_discovery(endpoints, vectors, truth, embedder)
    show_own_tools(truth, embedder)
    show_scaling(endpoints, vectors, times)


def show_neighbours(endpoints: Sequence[Endpoint], vectors: Vectors, truth: Sequence[Group]) -> None:
    """How many of each cluster's other members lie near its first."""
    rows = {endpoint.id: row for row, endpoint in enumerate(endpoints)}
    by_provider = 0
    by_endpoint = 0
    for group in truth:
        first, *others = group.members
        nearest = discovery.nearest_providers(endpoints, vectors, vectors[rows[first.id]], 20, [first])
        providers = {endpoint.provider for _, endpoint in nearest}
        ids = {endpoint.id for _, endpoint in nearest}
        by_provider += sum(member.provider in providers for member in others)
        by_endpoint += sum(member.id in ids for member in others)
    print(f"Among the 20 nearest providers: {by_provider} of 40, and {by_endpoint} by the study's own endpoint")


def show_discovery(endpoints: Sequence[Endpoint], vectors: Vectors, truth: Sequence[Group], embedder: Embedder) -> None:
    texts = discovery.read_seeds(discovery.SEEDS)
    seed_vectors = embed(embedder, list(texts.values()))
    seeds = dict(zip(texts, seed_vectors, strict=True))

    for size in (SIZE, 20):
        seeded = discovery.around_seeds(endpoints, vectors, seeds, size, discovery.SEED_FLOOR)
        _show_survivors(f"Seeds, size {size}", seeded, truth)
        unseeded = discovery.without_seeds(endpoints, vectors, size, discovery.LINK_FLOOR)
        _show_survivors(f"No seeds, size {size}", unseeded, truth)


def show_own_tools(truth: Sequence[Group], embedder: Embedder) -> None:
    members = [member for group in truth for member in group.members]
    proposed = propose_groups(members, job_vectors(members, embedder))
    found = _pairs(proposed)
    wanted = _pairs(truth)
    print(f"As a user's own 50 tools: {len(found)} pairs proposed, {len(found & wanted)} of the study's {len(wanted)}")


def show_scaling(endpoints: Sequence[Endpoint], vectors: Vectors, times: int) -> None:
    """Noisy copies under other providers' names stand in for a larger catalogue."""
    rows, width = vectors.shape
    noise = np.random.default_rng(0).standard_normal((times * rows, width), dtype=np.float32)
    many = unit(np.tile(vectors, (times, 1)) + 0.02 * noise)

    copies = []
    for copy in range(times):
        copies += [replace(endpoint, provider=f"{endpoint.provider} {copy}") for endpoint in endpoints]

    start = time.monotonic()
    clusters = discovery.without_seeds(copies, many, SIZE, discovery.LINK_FLOOR)
    seconds = time.monotonic() - start

    peak_megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    matrix_megabytes = 4 * len(many) ** 2 / 1e6
    print(f"{len(many):,} endpoints: {len(clusters):,} clusters in {seconds:.0f} s; peak {peak_megabytes:,.0f} MB")
    print(f"An all-pairs matrix would take {matrix_megabytes:,.0f} MB")


def _show_survivors(label: str, groups: Sequence[Group], truth: Sequence[Group]) -> None:
    """How many members of each of the study's clusters stand in the one of ours that holds the most."""
    ours = [_ids(group) for group in groups if len(group.members) >= MIN_SIZE]
    best = []
    for wanted in map(_ids, truth):
        best.append(max(len(wanted & found) for found in ours))
    print(f"{label}: {len(ours)} clusters, holding {sum(best)} of 50: {best}")


def _ids(group: Group) -> set[str]:
    return {member.id for member in group.members}


def _pairs(groups: Sequence[Group]) -> set[frozenset[str]]:
    return {frozenset(pair) for group in groups for pair in combinations(_ids(group), 2)}


if __name__ == "__main__":
    cyclopts.run(main)
