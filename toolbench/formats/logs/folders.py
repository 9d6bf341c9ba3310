"""The files of a folder of logs."""

import re
from pathlib import Path

_LOG_NAME = re.compile(r"\.(?:jsonl?|ndjson|log|txt|gz|bz2|xz|zst)(?:[.-]|$)", re.IGNORECASE)  # also app.log.1
_OUR_FILES = ("report.json", "manifest.json")


def files_in(folder: Path) -> tuple[list[Path], list[Path]]:
    """At any depth: those that are named like logs, and the others. Hidden and empty files and our own are neither."""
    ours = {path.parent for name in _OUR_FILES for path in folder.rglob(name) if _is_ours(path)}

    files = []
    for path in sorted(folder.rglob("*")):
        is_hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        if path.is_file() and path.stat().st_size and not is_hidden and ours.isdisjoint(path.parents):
            files.append(path)

    logs = [path for path in files if _LOG_NAME.search(path.name)]
    return logs, [path for path in files if not _LOG_NAME.search(path.name)]


def _is_ours(path: Path) -> bool:
    return path.with_name("report.html").exists() or path.with_name("trials.jsonl").exists()
