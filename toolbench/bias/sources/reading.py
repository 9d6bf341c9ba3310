"""Telling what kind of record a path holds, and reading it."""

from collections.abc import Sequence
from pathlib import Path

from toolbench.bias.selections import Selections
from toolbench.bias.sources.answers import read_answers
from toolbench.bias.sources.runs import read_run
from toolbench.bias.sources.stage_file import SUFFIX, read_selections
from toolbench.bias.sources.study_copy import StudyCopy
from toolbench.catalogue.groups import Group
from toolbench.core.errors import InputError
from toolbench.core.files import distinct_paths
from toolbench.core.store import is_run
from toolbench.formats.logs.folders import files_in
from toolbench.formats.study_files import is_rows_file, is_study_folder
from toolbench.formats.toolbench.answer_folder import answer_files

_RUN_FILES = ("manifest.json", "trials.jsonl", "report.json", "report.html", "report.md")


def is_log(path: Path) -> bool:
    """A log may have any name, so it is any file that is nothing else, or a folder of files named like logs."""
    if not path.is_dir():
        return not (_is_selection_file(path) or is_rows_file(path))
    if _is_record(path):
        return False

    logs, _ = files_in(path)
    return bool(logs) and all(map(is_log, logs))


def records(paths: Sequence[Path]) -> list[Path]:
    """The path of each record. A folder of records stands for them, and a file of a run folder for that run."""
    found = []
    for path in paths:
        found += _records_at(path)
    return distinct_paths(found)


def read_sources(
    paths: Sequence[Path], query_file: Path | None = None, groups: Sequence[Group] = ()
) -> list[Selections]:
    """Every record at these paths. The query file and the groups are for answer folders."""
    found = []
    for path in records(paths):
        found += _read(path, query_file, groups)
    return found


def _records_at(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path}: No such file or directory")
    if path.name in _RUN_FILES and is_run(path.parent):
        return [path.parent]
    if not path.is_dir() or _is_record(path):
        return [path]

    inside = [entry for entry in sorted(path.iterdir()) if _is_record(entry)]
    if not inside and not is_log(path):
        raise InputError(f"{path}: holds no run, answer files, selections or logs")
    return inside or [path]


def _is_record(path: Path) -> bool:
    if path.is_dir():
        return is_run(path) or is_study_folder(path) or bool(answer_files(path))
    return _is_selection_file(path) and not path.name.startswith(".")


def _is_selection_file(path: Path) -> bool:
    return path.name.endswith(SUFFIX)


def _read(path: Path, query_file: Path | None, groups: Sequence[Group]) -> list[Selections]:
    if is_run(path):
        return [read_run(path)]
    if is_study_folder(path):
        return StudyCopy(path).experiments()
    if path.is_dir() and not _is_record(path):
        raise InputError(
            f"{path}: holds no run, answer files or selections; if it holds logs, toolbias report reads it"
        )
    if path.is_dir():
        return read_answers(path, query_file, groups)
    if _is_selection_file(path):
        return [read_selections(path)]

    reader = "toolbias report" if is_log(path) else "4_gather_and_visualize_data/compute_bias_metrics.py"
    raise InputError(f"{path}: not a run, an answer folder or a {SUFFIX} file; {reader} may read it")
