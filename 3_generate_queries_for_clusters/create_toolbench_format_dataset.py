"""Exports clusters and queries as a ToolBench query file, with the study's ids, and as a toolbias benchmark.

Reads:  data/duplicate_api_clusters.json and data/cluster_queries.json

Writes: data/toolbench_bias_queries.json and data/toolbench_bias_queries.benchmark.json.
With --k, such a pair for each subset, under data/k=K/.
"""

import sys
from collections.abc import Collection, Sequence
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from toolbench.bias.loading import from_groups
from toolbench.bias.orderings import Ordering
from toolbench.bias.queries.stage_file import ClusterQueries
from toolbench.catalogue.cluster_file import find_cluster, read_clusters
from toolbench.catalogue.groups import Group, with_definitions
from toolbench.cli.flags.values import Counts, Names, Paths
from toolbench.cli.shell import complain, say
from toolbench.cli.stage import CLUSTERS, EXPORT, QUERIES, run_stage
from toolbench.core.errors import InputError
from toolbench.core.files import write_json
from toolbench.core.text import count
from toolbench.formats.tools.tool_files import read_catalogue
from toolbench.study.export import Subset, subsets, toolbench_entries


def main(
    *,
    clusters: Path | None = None,
    queries: Path | None = None,
    out: Path | None = None,
    ordering: Ordering = "cycle",
    only: Names = (),
    definitions: Paths = (),
    k: Counts = (),
    subset: Subset | None = None,
    ranking: Counts = (),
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
        The ToolBench query file.
    ordering
        Every rotation, seeded shuffles, none (as listed), or balanced for neighbours.
    only
        The numbers or tasks of the clusters to keep. Their ids stay those of the whole export.
    definitions
        ToolBench query files or a tool tree, for the parameters that the study's cluster file lacks.
    k
        Export subsets of these sizes from the one cluster that --only names.
    subset
        random (three sets, the default), w2b (the least chosen endpoints) or b2w (the most chosen).
    ranking
        For w2b and b2w: the cluster's endpoints by number, from the least chosen to the most.
    seed
        Decides random orderings and subsets.
    """
    groups, source, path = read_clusters(CLUSTERS.input(clusters)), QUERIES.input(queries), EXPORT.output(out)
    groups = with_definitions(groups, read_catalogue(definitions, complain).endpoints)
    written, keep = ClusterQueries.read(source, groups), {find_cluster(groups, key, "--only") for key in only}

    def export(target: Path, work: Sequence[tuple[Group, list[str]]], kept: Collection[int] = ()) -> None:
        benchmark = from_groups([work[index] for index in sorted(kept)] or work, written.writers, source)
        entries = list(toolbench_entries(work, ordering, seed, kept))
        write_json(target, entries, indent=None)
        write_json(target.with_suffix(".benchmark.json"), benchmark.to_json())
        for note in benchmark.notes:
            say(f"Note: {note}")
        say(f"Wrote {count(len(entries), 'entry', 'entries')} to {target}, and their benchmark beside it.")

    if any("parameters" in member.definition for group in groups for member in group.members):
        say("Note: ToolBench's format lists parameters flatly. The benchmark file keeps the whole schemas.")
    if not k:
        if subset or ranking:
            raise InputError("--subset and --ranking have no effect without --k")
        export(path, [(group, written.of(index)) for index, group in enumerate(groups)], keep)
        return
    if len(keep) != 1 and len(groups) > 1:
        raise InputError("--k needs one cluster; name it with --only")
    index, method = min(keep, default=0), subset or "random"
    whole = len(groups[index].members)
    if not all(2 <= size <= whole for size in k):
        raise InputError(f"--k should be from 2 to the cluster's {whole}")
    if sorted(ranking) != ([] if method == "random" else list(range(1, whole + 1))):
        raise InputError(f"--ranking goes with --subset w2b or b2w, and lists each of 1 to {whole} once")
    for size in k:
        for number, small in enumerate(subsets(groups[index], size, method, [n - 1 for n in ranking], seed), 1):
            export(
                path.parent / f"k={size}" / f"{path.stem}_{method}_k{size}_subset{number}.json",
                [(small, written.of(index))],
            )


if __name__ == "__main__":
    raise SystemExit(run_stage(main, __doc__))
