"""Builds the table of each endpoint's features, and tests how well they account for each model's shares.

Reads:  runs or selections. With none given: data/selection_stats/ and data/duplicate_api_clusters.json.
Or, with --features, a finished table such as the study's final_features.json

Writes: data/features/final_features.json, report.json and report.html
"""

import sys
from collections.abc import Sequence
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from toolbench.bias.differences import first_difference
from toolbench.bias.metrics import score
from toolbench.bias.score import open_audit
from toolbench.bias.selections import Selections
from toolbench.bias.settings import labels
from toolbench.bias.sources.reading import read_sources, records
from toolbench.bias.sources.study_copy import StudyCopy
from toolbench.catalogue.cluster_file import read_clusters
from toolbench.catalogue.groups import Group
from toolbench.cli.flags.given import refuse_given
from toolbench.cli.flags.model import EmbedderFlags
from toolbench.cli.folders import refuse_run_folder
from toolbench.cli.shell import publish
from toolbench.cli.stage import CLUSTERS, FEATURES, SELECTIONS, run_stage
from toolbench.core.errors import InputError
from toolbench.core.files import write_json
from toolbench.core.store import is_run
from toolbench.explain.features.analysis import analyse
from toolbench.explain.features.table import as_group, build_features, read_features
from toolbench.explain.features.view import describe_features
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
    if not sources and not features:
        sources = (SELECTIONS.input(None),)
    paths = records(sources)
    folder = FEATURES.output(out)
    refuse_run_folder(folder)

    selections = _read_selections(paths)
    _refuse_unfit(selections)
    by_label = dict(zip(labels(selections), selections, strict=True))

    if features:
        refuse_given("has no effect with --features", embedder_flags)
        if clusters:
            raise InputError("--clusters has no effect with --features")
        rows = read_features(features)
    else:
        groups = _read_groups(paths[0], clusters)
        scores = {label: score(record.tallies())["clusters"] for label, record in by_label.items()}
        rows = build_features(groups, selections[0].rosters, scores, embedder_flags.load())
        write_json(folder / "final_features.json", rows)

    report = analyse(rows, by_label)
    publish(folder, report, describe_features(report), figures)


def _read_selections(paths: Sequence[Path]) -> list[Selections]:
    selections = []
    for path in paths:
        if is_study_folder(path):
            selections += StudyCopy(path).models()
        else:
            selections += read_sources([path])
    return selections


def _refuse_unfit(selections: Sequence[Selections]) -> None:
    for record in selections:
        first = selections[0]
        if reason := first_difference(first, record):
            raise InputError(f"{record.source} is on another benchmark than {first.source}: {reason}")

        is_edited = "perturbation" in record.settings or "mitigation" in record.settings
        is_unrotated = record.settings.get("ordering") == "none"
        if is_edited or is_unrotated:
            raise InputError(
                f"{record.source}: its tools were perturbed, narrowed or never rotated, so it cannot be analysed"
            )


def _read_groups(source: Path, cluster_file: Path | None) -> Sequence[Group]:
    if cluster_file or not is_run(source):
        return read_clusters(CLUSTERS.input(cluster_file))

    _, design = open_audit(source)
    return [as_group(cluster) for cluster in design.benchmark.clusters]


if __name__ == "__main__":
    raise SystemExit(run_stage(main, __doc__))
