"""Exports clusters and queries as a ToolBench query file, with the study's ids, and as a toolbias benchmark.

Reads:  data/duplicate_api_clusters.json and data/cluster_queries.json

Writes: data/toolbench_bias_queries.json and data/toolbench_bias_queries.benchmark.json.
With --k, such a pair for each subset, under data/k=K/.
"""

import sys
from collections.abc import Collection, Sequence
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from toolbench.bias.loading import from_groups, load_benchmark
from toolbench.bias.orderings import Ordering
from toolbench.bias.queries.stage_file import ClusterQueries
from toolbench.catalogue.cluster_file import find_cluster, read_clusters
from toolbench.catalogue.groups import Group
from toolbench.cli.flags.given import refuse_flags
from toolbench.cli.flags.values import Counts, Names, Paths
from toolbench.cli.shell import say
from toolbench.cli.stage import CLUSTERS, EXPORT, QUERIES, run_stage, with_parameters
from toolbench.core.errors import InputError
from toolbench.core.files import write_json
from toolbench.core.notes import labelled
from toolbench.core.text import count
from toolbench.study.export import Subset, exported_group, subsets, toolbench_entries


def main(
    *,
    clusters: Path | None = None,
    queries: Path | None = None,
    benchmark: Path | None = None,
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
    benchmark
        A benchmark file to export in place of those two. bundled:second is the bundled one.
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
    path = EXPORT.output(out)
    if benchmark:
        refuse_flags(
            "has no effect with --benchmark", clusters=clusters, queries=queries, definitions=definitions or None
        )
        source = benchmark
        groups, written = from_benchmark(benchmark)
    else:
        groups = with_parameters(read_clusters(CLUSTERS.input(clusters)), definitions)
        source = QUERIES.input(queries)
        written = ClusterQueries.read(source, groups)
    chosen = {find_cluster(groups, key, "--only") for key in only}

    def export(target: Path, work: Sequence[tuple[Group, list[str]]], keep: Collection[int] = ()) -> None:
        kept = [work[index] for index in sorted(keep)] if keep else work
        as_benchmark = from_groups(kept, written.credit(chosen), source)
        entries = list(toolbench_entries(work, ordering, seed, keep))
        write_json(target, entries, indent=None)
        write_json(target.with_suffix(".benchmark.json"), as_benchmark.to_json())

        for note in as_benchmark.notes:
            say(labelled(note))
        say(f"Wrote {count(len(entries), 'entry', 'entries')} to {target}, and their benchmark beside it.")

    if any(member.has_schema for group in groups for member in group.members):
        say("Note: ToolBench's format lists parameters flatly. The benchmark file keeps the whole schemas.")

    if not k:
        if subset or ranking:
            raise InputError("--subset and --ranking have no effect without --k")
        export(path, written.by_group(), chosen)
        return

    if len(chosen) != 1 and len(groups) > 1:
        raise InputError("--k needs one cluster; name it with --only")
    index = min(chosen, default=0)
    method = subset or "random"
    check_subset_flags(groups[index], k, method, ranking)

    worst_first = [number - 1 for number in ranking]
    for size in k:
        for number, small in enumerate(subsets(groups[index], size, method, worst_first, seed), 1):
            target = path.parent / f"k={size}" / f"{path.stem}_{method}_k{size}_subset{number}.json"
            export(target, [(small, written.of(index))])


def from_benchmark(path: Path) -> tuple[list[Group], ClusterQueries]:
    benchmark = load_benchmark(path)
    for note in benchmark.notes:
        say(labelled(note))
    if any(cluster.others for cluster in benchmark.clusters):
        raise InputError(f"{path}: it offers other tools alongside, which an export would take for equivalents")

    groups = [exported_group(cluster) for cluster in benchmark.clusters]
    records = [{"cluster_id": number, "queries": each.queries} for number, each in enumerate(benchmark.clusters, 1)]
    return groups, ClusterQueries(groups, records, path)


def check_subset_flags(group: Group, sizes: Sequence[int], method: Subset, ranking: Sequence[int]) -> None:
    whole = len(group.members)
    if not all(2 <= size <= whole for size in sizes):
        raise InputError(f"--k should be from 2 to the cluster's {whole}")

    to_rank = [] if method == "random" else list(range(1, whole + 1))
    if sorted(ranking) != to_rank:
        raise InputError(f"--ranking goes with --subset w2b or b2w, and lists each of 1 to {whole} once")


if __name__ == "__main__":
    raise SystemExit(run_stage(main, __doc__))
