"""Telling what kind of record a path holds, and reading it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from toolbench.bias.selections import Selections
from toolbench.bias.sources.answers import answer_files, read_answers
from toolbench.bias.sources.rows import PREFIX
from toolbench.bias.sources.runs import read_run
from toolbench.bias.sources.stage_file import SUFFIX, read_selections
from toolbench.bias.sources.study_copy import StudyCopy
from toolbench.catalogue.groups import Group
from toolbench.core.errors import InputError
from toolbench.core.files import distinct_paths
from toolbench.core.store import is_run
from toolbench.formats.study_files import is_study_folder

_RUN_FILES = ("manifest.json", "trials.jsonl", "report.json", "report.html")


def is_log(path: Path) -> bool:
    return not path.is_dir() and not path.name.endswith(SUFFIX) and not path.name.startswith(PREFIX)


def records(paths: Sequence[Path]) -> list[Path]:
    """A folder of records stands for them, and a file of a run folder for that run."""
    return distinct_paths(found for path in paths for found in _records(path))


def read_sources(
    paths: Sequence[Path], query_file: Path | None = None, groups: Sequence[Group] = ()
) -> list[Selections]:
    return [found for path in records(paths) for found in _read(path, query_file, groups)]


def _records(path: Path) -> Iterator[Path]:
    if not path.exists():
        raise InputError(f"{path}: No such file or directory")
    if path.name in _RUN_FILES and is_run(path.parent):
        yield path.parent
    elif not path.is_dir() or _is_record(path):
        yield path
    elif inner := [entry for entry in sorted(path.iterdir()) if _is_record(entry)]:
        yield from inner
    else:
        raise InputError(f"{path}: holds no run, answer files or selections")


def _is_record(path: Path) -> bool:
    if path.is_dir():
        return is_run(path) or is_study_folder(path) or bool(answer_files(path))
    return path.name.endswith(SUFFIX) and path.name[0] != "."


def _read(path: Path, query_file: Path | None, groups: Sequence[Group]) -> list[Selections]:
    if is_run(path):
        return [read_run(path)]
    if path.is_dir():
        return StudyCopy(path).experiments() if is_study_folder(path) else read_answers(path, query_file, groups)
    if path.name.endswith(SUFFIX):
        return [read_selections(path)]
    reader = "toolbias report" if is_log(path) else "4_gather_and_visualize_data/compute_bias_metrics.py"
    raise InputError(f"{path}: not a run, an answer folder or a {SUFFIX} file; {reader} may read it")
