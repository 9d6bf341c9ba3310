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
from toolbench.core.text import count
from toolbench.formats.tools.tool_files import read_catalogue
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
    source, path = CLUSTERS.input(clusters), SUBSETS.output(out)
    groups = with_definitions(read_clusters(source), read_catalogue(definitions, complain).endpoints)
    written = ClusterQueries.read(QUERIES.input(queries), groups)
    benchmark = from_groups([(group, written.of(n)) for n, group in enumerate(groups)], (), source)
    if not (items := list(make_items(benchmark.clusters, seed, limit))):
        raise InputError(f"{source}: distractors come from other clusters, so two with queries are needed")
    truth = path.with_name(f"{path.stem}_ground_truth.json")
    write_items(items, {member.id: member for group in groups for member in group.members}, path, truth)
    for note in benchmark.notes:
        say(f"Note: {note}")
    sizes = ", ".join(f"{times:,} with {size}" for size, times in sorted(Counter(len(i.able) for i in items).items()))
    say(f"Wrote {count(len(items), 'item')} to {path}, and {truth.name}. By their able tools: {sizes}.")


if __name__ == "__main__":
    raise SystemExit(run_stage(main, __doc__))
