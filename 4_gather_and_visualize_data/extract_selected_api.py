"""Finds which endpoint was picked in each trial of answer folders or runs, and counts the rest by cause.

Reads:  ToolBench answer folders or run folders. With none given: data/answers/, data/toolbench_bias_queries.json
and data/duplicate_api_clusters.json; and the study's data_bias/answer_*/, with its query file in data_bias/instruction/

Writes: data/selection_stats/NAME.selections.json, and the study's rows in api_selection_stats_NAME.json
"""

import re
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from toolbench.bias.selections import Selections
from toolbench.bias.sources.reading import read_sources, records
from toolbench.bias.sources.row_export import to_rows
from toolbench.bias.sources.stage_file import SUFFIX, write_selections
from toolbench.catalogue.cluster_file import read_clusters
from toolbench.catalogue.groups import Group
from toolbench.cli.shell import say
from toolbench.cli.stage import ANSWERS, CLUSTERS, EXPORT, SELECTIONS, in_clone, run_stage
from toolbench.core.errors import InputError
from toolbench.core.files import write_json
from toolbench.core.names import distinct
from toolbench.core.store import is_run
from toolbench.core.text import count
from toolbench.formats.study_files import rows_file_name
from toolbench.formats.toolbench.answer_folder import answer_files
from toolbench.inference.query_file import read_tasks

_STUDY_ANSWERS = "data_bias/answer_*/"
_STUDY_QUERIES = f"data_bias/instruction/{EXPORT.name}"


def main(*sources: Path, queries: Path | None = None, clusters: Path | None = None, out: Path | None = None) -> None:
    """
    Parameters
    ----------
    sources
        Answer folders (ours, the study's or ToolBench's), run folders, or folders of those.
    queries
        The ToolBench query file that was answered. It shows which answers are missing.
    clusters
        The cluster file. It numbers the clusters and endpoints, which otherwise go by their first appearance.
    out
        The folder for the selection files.
    """
    folder = SELECTIONS.output(out)
    if sources:
        extract(sources, queries, clusters, folder)
        return

    study_answers = []
    for path in in_clone(_STUDY_ANSWERS):
        if answer_files(path):
            study_answers.append(path)
        else:
            say(f"{path} holds no answer file, so it is passed over.")

    if ANSWERS.output(None).exists() or not study_answers:
        extract([ANSWERS.input(None)], EXPORT.input(queries), CLUSTERS.input(clusters), folder)
    if study_answers:
        queries = queries or next(iter(in_clone(_STUDY_QUERIES)), None) or EXPORT.find()
        say(f"Reading {', '.join(map(str, study_answers))}, as answers to {queries or 'no known query file'}")
        extract(study_answers, queries, clusters or cluster_file_for(queries), folder)


def cluster_file_for(query_file: Path | None) -> Path | None:
    """The one at hand, unless the query file was made from another."""
    path = CLUSTERS.find()
    if not (path and query_file):
        return path

    clusters = [{member.id for member in group.members} for group in read_clusters(path)]
    offers = {frozenset(tool.id for tool in task.tools) for task in read_tasks(query_file)}
    if all(any(offer <= cluster for cluster in clusters) for offer in offers):
        return path

    say(f"{path} has other tools than {query_file}, so clusters are numbered as they first appear there.")
    return None


def extract(sources: Sequence[Path], queries: Path | None, clusters: Path | None, folder: Path) -> None:
    if queries and all(map(is_run, records(sources))):
        raise InputError("--queries is for answer folders; a run holds its own queries")

    groups = read_clusters(clusters) if clusters else []
    found = read_sources(sources, queries, groups)

    names = distinct(map(file_stem, found), "-")
    for name, record in zip(names, found, strict=True):
        say_counts(record)

        selection_file = folder / f"{name}{SUFFIX}"
        write_selections(selection_file, record)
        say(f"Wrote {selection_file}")

        write_study_rows(folder / rows_file_name(name), record, groups)


def file_stem(record: Selections) -> str:
    return re.sub(r"[^\w.@-]+", "_", record.name).strip("_")


def say_counts(record: Selections) -> None:
    trials = list(record.trials)
    unusable = [trial for trial in trials if trial.error or not trial.picked]
    usable = len(trials) - len(unusable)
    say(f"{record.source}: {count(usable, 'selection')} in {count(len(trials), 'trial')}.")

    causes = Counter(trial.error or trial.outcome for trial in unusable)
    for cause, times in causes.most_common():
        say(f"  Unusable, {cause}: {times:,}")
    for warning in record.warnings:
        say(f"  Warning: {warning}")


def write_study_rows(path: Path, record: Selections, groups: Sequence[Group]) -> None:
    rows = to_rows(record, groups)
    if rows is None:
        path.unlink(missing_ok=True)  # rows from an earlier record of this name would pass for this one's
        say("  The study's rows were not written: they hold only single picks, under numeric ids.")
    else:
        write_json(path, rows, indent=None)


if __name__ == "__main__":
    raise SystemExit(run_stage(main, __doc__))
