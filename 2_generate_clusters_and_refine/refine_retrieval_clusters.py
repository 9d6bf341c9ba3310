"""Tops up small clusters: shows the nearest endpoints of other providers, and asks which to add.

Reads:  data/duplicate_api_clusters.json, data/api_metadata.json and data/api_embeddings.npy

Writes: data/duplicate_api_clusters.json, after each answer
"""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from toolbench.catalogue.cluster_file import clusters_to_json, read_clusters
from toolbench.catalogue.discovery import nearest_providers
from toolbench.catalogue.groups import Group
from toolbench.catalogue.metadata import read_metadata
from toolbench.cli.flags.values import Count
from toolbench.cli.shell import say
from toolbench.cli.stage import CLUSTERS, EMBEDDINGS, METADATA, load_embeddings, run_stage
from toolbench.core.files import write_json
from toolbench.core.text import count, first_sentence, shorten
from toolbench.formats.tools.endpoint import Endpoint


def main(
    *,
    clusters: Path | None = None,
    metadata: Path | None = None,
    embeddings: Path | None = None,
    size: Count = 5,
    shown: Count = 20,
) -> None:
    """
    Parameters
    ----------
    clusters
        The cluster file, ours or the study's.
    metadata
        The metadata file.
    embeddings
        Its matrix.
    size
        Ask about the clusters that are smaller than this.
    shown
        How many providers to show.
    """
    path = CLUSTERS.input(clusters)
    endpoints = read_metadata(METADATA.input(metadata))
    groups = read_clusters(path)
    vectors = load_embeddings(EMBEDDINGS.input(embeddings), endpoints).vectors
    row_by_id = {endpoint.id: row for row, endpoint in enumerate(endpoints)}

    small = [(index, group) for index, group in enumerate(groups) if len(group.members) < size]
    say(f"{count(len(small), 'cluster')} of {len(groups)} with fewer than {size} endpoints.")

    for index, group in small:
        ids = [member.id for member in group.members]
        say(f"Cluster {index + 1}, {group.task}: {', '.join(ids)}")
        rows = [row_by_id[member] for member in ids if member in row_by_id]
        if not rows:
            say("None of its endpoints is in the metadata, so it is left as it is.")
            continue

        nearest = nearest_providers(endpoints, vectors, vectors[rows[0]], shown, without=group.members)
        added = ask_which(nearest)
        if added is None:
            break
        if added:
            groups[index] = topped_up(group, added)
            write_json(path, clusters_to_json(groups))
            say(f"Added {count(len(added), 'endpoint')} to {path}")


def topped_up(group: Group, added: Sequence[Endpoint]) -> Group:
    verified = None if group.verified else group.verified  # a model's yes was for the cluster as it stood
    return replace(group, members=(*group.members, *added), verified=verified)


def ask_which(nearest: Sequence[tuple[float, Endpoint]]) -> list[Endpoint] | None:
    """None at the end of the input."""
    by_number = {}
    for number, (similarity, endpoint) in enumerate(nearest, 1):
        summary = shorten(first_sentence(endpoint.description), 100)
        say(f"{number:3}. {similarity:.2f}  {endpoint.id}: {summary}")
        by_number[str(number)] = endpoint

    while True:
        try:
            answer = input("Numbers to add, with commas between them, or Enter for none: ")
        except EOFError:
            return None

        numbers = answer.replace(",", " ").split()
        if all(number in by_number for number in numbers):
            return [by_number[number] for number in dict.fromkeys(numbers)]
        say(f"Each should be a number from 1 to {len(nearest)}.")


if __name__ == "__main__":
    raise SystemExit(run_stage(main, __doc__))
