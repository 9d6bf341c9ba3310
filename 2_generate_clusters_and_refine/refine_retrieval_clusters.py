"""Tops up small clusters: shows the nearest endpoints of other providers, and asks which to add.

Reads:  data/duplicate_api_clusters.json, data/api_metadata.json and data/api_embeddings.npy

Writes: data/duplicate_api_clusters.json, after each answer
"""

import sys
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from toolbench.catalogue.cluster_file import clusters_to_json, read_clusters
from toolbench.catalogue.discovery import nearest_providers
from toolbench.catalogue.embeddings import read_embeddings
from toolbench.catalogue.metadata import read_metadata
from toolbench.cli.flags.values import Count
from toolbench.cli.shell import say
from toolbench.cli.stage import CLUSTERS, EMBEDDINGS, METADATA, run_stage
from toolbench.core.files import write_json
from toolbench.core.text import count, first_sentence, shorten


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
    path, endpoints = CLUSTERS.input(clusters), read_metadata(METADATA.input(metadata))
    groups, vectors = read_clusters(path), read_embeddings(EMBEDDINGS.input(embeddings), endpoints).vectors
    rows = {endpoint.id: row for row, endpoint in enumerate(endpoints)}
    small = [(index, group) for index, group in enumerate(groups) if len(group.members) < size]
    say(f"{count(len(small), 'cluster')} of {len(groups)} with fewer than {size} endpoints.")
    for index, group in small:
        say(f"Cluster {index + 1}, {group.task}: {', '.join(member.id for member in group.members)}")
        if not (known := [rows[member.id] for member in group.members if member.id in rows]):
            say("None of its endpoints is in the metadata, so it is left as it is.")
            continue
        near = nearest_providers(endpoints, vectors, vectors[known[0]], shown, without=group.members)
        for number, (score, endpoint) in enumerate(near, 1):
            say(f"{number:3}. {score:.2f}  {endpoint.id}: {shorten(first_sentence(endpoint.description), 100)}")
        if (numbers := ask_numbers(len(near))) is None:
            break
        if added := [near[number - 1][1] for number in numbers]:
            # A model's yes was for the cluster as it stood.
            groups[index] = replace(
                group, members=(*group.members, *added), verified=None if group.verified else group.verified
            )
            write_json(path, clusters_to_json(groups))
            say(f"Added {count(len(added), 'endpoint')} to {path}")


def ask_numbers(most: int) -> list[int] | None:
    """None at the end of the input."""
    while True:
        try:
            parts = input("Numbers to add, with commas between them, or Enter for none: ").replace(",", " ").split()
        except EOFError:
            return None
        if set(parts) <= {str(number) for number in range(1, most + 1)}:
            return [int(part) for part in dict.fromkeys(parts)]
        say(f"Each should be a number from 1 to {most}.")


if __name__ == "__main__":
    raise SystemExit(run_stage(main, __doc__))
