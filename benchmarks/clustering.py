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
from toolbench.catalogue.embeddings import embed, read_embeddings, unit, update_embeddings
from toolbench.catalogue.groups import Group
from toolbench.catalogue.metadata import read_metadata
from toolbench.catalogue.overlap import job_vectors, propose_groups
from toolbench.models.embedding import load_embedder

SIZE, MIN_SIZE = 8, 4


def main(study: Path, matrix: Path = Path("runs/study_embeddings.npy"), times: int = 10) -> None:
    """STUDY is a checkout of thierry123454/tool-selection-bias."""
    endpoints = read_metadata(study / "1_endpoint_metadata_and_embed" / "api_metadata.json")
    truth, embedder = (
        read_clusters(study / "2_generate_clusters_and_refine" / "duplicate_api_clusters.json"),
        load_embedder(),
    )
    start = time.perf_counter()
    if new := update_embeddings(matrix, endpoints, embedder):
        print(f"Embedded {new:,} texts in {time.perf_counter() - start:.0f} s")
    vectors, rows = read_embeddings(matrix, endpoints).vectors, {e.id: row for row, e in enumerate(endpoints)}

    providers = exact = 0
    for first, *rest in (group.members for group in truth):
        near = [e for _, e in discovery.nearest_providers(endpoints, vectors, vectors[rows[first.id]], 20, [first])]
        providers += sum(member.provider in {e.provider for e in near} for member in rest)
        exact += sum(member.id in {e.id for e in near} for member in rest)
    print(f"Among the 20 nearest providers: {providers} of 40, and {exact} by the study's own endpoint")

    texts = discovery.read_seeds(discovery.SEEDS)
    seeds = dict(zip(texts, embed(embedder, list(texts.values())), strict=True))
    for size in (SIZE, 20):
        _survivors(
            f"Seeds, size {size}", discovery.around_seeds(endpoints, vectors, seeds, size, discovery.SEED_FLOOR), truth
        )
        _survivors(
            f"No seeds, size {size}", discovery.without_seeds(endpoints, vectors, size, discovery.LINK_FLOOR), truth
        )

    members = [member for group in truth for member in group.members]
    found, wanted = _pairs(propose_groups(members, job_vectors(members, embedder))), _pairs(truth)
    print(f"As a user's own 50 tools: {len(found)} pairs proposed, {len(found & wanted)} of the study's {len(wanted)}")

    # Noisy copies under other providers' names stand in for a larger catalogue.
    noise = np.random.default_rng(0).standard_normal((times * len(vectors), vectors.shape[1]), dtype=np.float32)
    many = unit(np.tile(vectors, (times, 1)) + 0.02 * noise)
    copies = [replace(e, provider=f"{e.provider} {copy}") for copy in range(times) for e in endpoints]
    start, clusters = time.monotonic(), len(discovery.without_seeds(copies, many, SIZE, discovery.LINK_FLOOR))
    peak, square = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3, 4 * len(many) ** 2 / 1e6
    print(f"{len(many):,} endpoints: {clusters:,} clusters in {time.monotonic() - start:.0f} s; peak {peak:,.0f} MB")
    print(f"An all-pairs matrix would take {square:,.0f} MB")


def _survivors(label: str, groups: Sequence[Group], truth: Sequence[Group]) -> None:
    """How many members of each of the study's clusters stand in the one of ours that holds the most."""
    ours = [{member.id for member in group.members} for group in groups if len(group.members) >= MIN_SIZE]
    best = [max(len(ids & {member.id for member in group.members}) for ids in ours) for group in truth]
    print(f"{label}: {len(ours)} clusters, holding {sum(best)} of 50: {best}")


def _pairs(groups: Sequence[Group]) -> set[frozenset[str]]:
    return {frozenset((one.id, other.id)) for group in groups for one, other in combinations(group.members, 2)}


if __name__ == "__main__":
    cyclopts.run(main)
