"""Builds the table of each endpoint's features, and tests how well they account for each model's shares.

Reads:  runs or selections. With none given: data/selection_stats/ and data/duplicate_api_clusters.json.
Or, with --features, a finished table such as the study's final_features.json

Writes: data/features/final_features.json, report.json and report.html
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from toolbench.bias.comparison import side_by_side
from toolbench.bias.paired import why_unpaired
from toolbench.bias.score import open_audit
from toolbench.bias.selections import Selections
from toolbench.bias.sources.reading import read_sources, records
from toolbench.bias.sources.study_copy import StudyCopy
from toolbench.catalogue.cluster_file import read_clusters
from toolbench.cli.flags.given import refuse_given
from toolbench.cli.flags.model import EmbedderFlags
from toolbench.cli.folders import refuse_run_folder
from toolbench.cli.shell import publish
from toolbench.cli.stage import CLUSTERS, FEATURES, SELECTIONS, run_stage
from toolbench.core.errors import InputError
from toolbench.core.files import write_json
from toolbench.core.store import is_run
from toolbench.explain.feature_fits import analyse
from toolbench.explain.feature_view import describe_features
from toolbench.explain.features import as_group, build_features, read_features, with_rates
from toolbench.formats.study_files import is_study_folder


def main(
    *sources: Path,
    clusters: Path | None = None,
    features: Path | None = None,
    out: Path | None = None,
    figures: bool = True,
    embedder_flags: EmbedderFlags = EmbedderFlags(),
) -> None:
    """
    Parameters
    ----------
    sources
        Runs or selection files on one benchmark, or a copy of the study's repository for its seven models.
    clusters
        The cluster file, which has each provider's text and any dates. A run's own benchmark serves without one.
    features
        A finished table to analyse, with its own shares. Any sources then serve the choice model only.
    out
        The folder for the table and the report.
    figures
        Save the charts as PNG and PDF too.
    """
    folder, paths = FEATURES.output(out), records(sources or ([] if features else [SELECTIONS.input(None)]))
    refuse_run_folder(folder)
    found: list[Selections] = []
    for path in paths:
        found += StudyCopy(path).models() if is_study_folder(path) else read_sources([path])
    for record in found:
        if reason := why_unpaired(found[0], record):
            raise InputError(f"{record.source} is on another benchmark than {found[0].source}: {reason}")
        if record.settings.keys() & {"perturbation", "mitigation"} or record.settings.get("ordering") == "none":
            raise InputError(
                f"{record.source}: its tools were perturbed, narrowed or never rotated, so it cannot be analysed"
            )
    runs = side_by_side(found)
    if features:
        refuse_given("has no effect with --features", embedder_flags)
        if clusters:
            raise InputError("--clusters has no effect with --features")
        rows = read_features(features)
    else:
        own = open_audit(paths[0])[1].benchmark.clusters if is_run(paths[0]) and not clusters else ()
        groups = [as_group(cluster) for cluster in own] or read_clusters(CLUSTERS.input(clusters))
        embedder = embedder_flags.load()
        rows = list(with_rates(build_features(groups, found[0].rosters, embedder), runs))
        write_json(folder / "final_features.json", rows)
    report = analyse(rows, {run["label"]: record for run, record in zip(runs, found, strict=True)})
    publish(folder, report, describe_features(report), figures)


if __name__ == "__main__":
    raise SystemExit(run_stage(main, __doc__))
