"""Has a model write queries that every endpoint of a cluster can serve.

Reads:  data/duplicate_api_clusters.json

Writes: data/cluster_queries.json
"""

import sys
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from toolbench.bias.queries.sieve import Sieve
from toolbench.bias.queries.stage_file import ClusterQueries
from toolbench.bias.queries.writing import TEMPERATURE, write_queries
from toolbench.catalogue.cluster_file import find_cluster, read_clusters
from toolbench.cli.flags.model import ModelFlags
from toolbench.cli.flags.run import RunFlags
from toolbench.cli.flags.values import Count, Names, Switch
from toolbench.cli.stage import CLUSTERS, QUERIES, run_stage, save_queries, text_model


def main(
    *,
    clusters: Path | None = None,
    out: Path | None = None,
    count: Count = 100,
    replace: Switch = False,
    seed: int = 0,
    only: Names = (),
    model_flags: ModelFlags = ModelFlags(),
    run_flags: RunFlags = RunFlags(),
) -> None:
    """
    Parameters
    ----------
    clusters
        The cluster file, ours or the study's.
    out
        The query file. The queries that it holds are kept and topped up.
    count
        Queries for each cluster.
    replace
        Start these clusters' queries afresh.
    seed
        Another seed gives other queries.
    only
        The numbers or tasks of the clusters to write for. All if not given.
    """
    groups = read_clusters(CLUSTERS.input(clusters))
    path = QUERIES.output(out)
    chosen = [find_cluster(groups, key, "--only") for key in only] if only else range(len(groups))

    stored = ClusterQueries.read(path, groups, without=chosen if replace else ())
    sieves = {index: Sieve(groups[index].members, count, stored.of(index)) for index in chosen}
    work = [(groups[index], sieve) for index, sieve in sieves.items()]

    writer = text_model(model_flags, run_flags, seed, TEMPERATURE, path)
    with closing(writer.model):
        write_queries(work, writer, seed)
    save_queries(path, stored, sieves, f"a model, {writer.model.name}", run_flags)


if __name__ == "__main__":
    raise SystemExit(run_stage(main, __doc__))
