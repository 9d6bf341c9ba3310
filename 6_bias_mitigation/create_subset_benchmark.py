"""Builds the subset benchmark: for each query, 8 candidates of which a known few can serve it.

Reads:  data/duplicate_api_clusters.json and data/cluster_queries.json

Writes: data/api_subset_selection.json, a ToolBench query file, and data/api_subset_selection_ground_truth.json
"""

import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from toolbench.bias.loading import from_groups
from toolbench.bias.queries.stage_file import ClusterQueries
from toolbench.catalogue.cluster_file import read_clusters
from toolbench.catalogue.groups import with_definitions
from toolbench.cli.flags.values import Count, Paths
from toolbench.cli.shell import complain, say
from toolbench.cli.stage import CLUSTERS, QUERIES, SUBSETS, run_stage
from toolbench.core.errors import InputError
from toolbench.core.notes import labelled
from toolbench.core.text import count
from toolbench.formats.tools.tool_files import read_definitions
from toolbench.mitigation.subset_files import write_items
from toolbench.mitigation.subsets import make_items


def main(
    *,
    clusters: Path | None = None,
    queries: Path | None = None,
    out: Path | None = None,
    limit: Count | None = None,
    definitions: Paths = (),
    seed: int = 0,
) -> None:
    """
    Parameters
    ----------
    clusters
        The cluster file, ours or the study's.
    queries
        Its query file.
    out
        The query file to write. The ground truth goes beside it.
    limit
        Queries per cluster. All if not given.
    definitions
        ToolBench query files or a tool tree, for the parameters that the study's cluster file lacks.
    seed
        Decides the candidates and their order.
    """
    cluster_file = CLUSTERS.input(clusters)
    groups = read_clusters(cluster_file)
    groups = with_definitions(groups, read_definitions(definitions, complain))
    written = ClusterQueries.read(QUERIES.input(queries), groups)
    with_queries = [(group, written.of(index)) for index, group in enumerate(groups)]
    benchmark = from_groups(with_queries, None, cluster_file)

    items = list(make_items(benchmark.clusters, seed, limit))
    if not items:
        raise InputError(f"{cluster_file}: distractors come from other clusters, so two with queries are needed")

    query_file = SUBSETS.output(out)
    truth_file = query_file.with_name(f"{query_file.stem}_ground_truth.json")
    endpoints = {member.id: member for group in groups for member in group.members}
    write_items(items, endpoints, query_file, truth_file)

    for note in benchmark.notes:
        say(labelled(note))
    by_size = Counter(len(item.able) for item in items)
    sizes = ", ".join(f"{by_size[size]:,} with {size}" for size in sorted(by_size))
    say(f"Wrote {count(len(items), 'item')} to {query_file}, and {truth_file.name}. By their able tools: {sizes}.")


if __name__ == "__main__":
    raise SystemExit(run_stage(main, __doc__))
