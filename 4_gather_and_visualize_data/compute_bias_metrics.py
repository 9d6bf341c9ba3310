"""Scores selection files: the three deltas with their intervals, paired differences, and the figures.

Reads:  data/selection_stats/, or the files given. The study's rows also need its cluster and query files.

Writes: data/bias_metrics/report.json, report.html and figures/
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from toolbench.bias.metrics import DEFAULT_MARGIN
from toolbench.bias.sources.reading import read_sources, records
from toolbench.bias.sources.rows import read_selection_rows, rosters_of
from toolbench.catalogue.cluster_file import read_clusters
from toolbench.cli.flags.values import Fraction
from toolbench.cli.folders import refuse_run_folder
from toolbench.cli.records import show_records
from toolbench.cli.stage import CLUSTERS, METRICS, QUERIES, SELECTIONS, run_stage
from toolbench.core.errors import InputError
from toolbench.formats.study_files import is_rows_file, rows_file_name


def main(
    *sources: Path,
    clusters: Path | None = None,
    queries: Path | None = None,
    out: Path | None = None,
    margin: Fraction = DEFAULT_MARGIN,
    figures: bool = True,
) -> None:
    """
    Parameters
    ----------
    sources
        Selection files or a folder of them, or the study's api_selection_stats_TAG.json files.
    clusters
        For the study's rows: duplicate_api_clusters.json.
    queries
        For the study's rows: cluster_queries.json.
    out
        The folder for the report.
    margin
        The size of effect that counts as bias.
    figures
        Save the charts as PNG and PDF too.
    """
    paths = records(sources or [SELECTIONS.input(None)])
    folder = METRICS.output(out)
    refuse_run_folder(folder, "comparison", "selections")

    row_files = [path for path in paths if is_rows_file(path)]
    if (clusters or queries) and not row_files:
        raise InputError(f"--clusters and --queries are for {rows_file_name('TAG')} files, and none was given")

    from_rows = []
    if row_files:
        groups = read_clusters(CLUSTERS.input(clusters))
        rosters = rosters_of(groups, QUERIES.input(queries))
        from_rows = [read_selection_rows(path, rosters) for path in row_files]

    others = read_sources([path for path in paths if path not in row_files])
    show_records([*others, *from_rows], folder, margin, figures)


if __name__ == "__main__":
    raise SystemExit(run_stage(main, __doc__))
