"""A folder of ToolBench answers, which has a file named QUERY_METHOD.json for each query and search method."""

import re
from collections import defaultdict
from pathlib import Path

_FILE_NAME = re.compile(r"(?P<query_id>.+?)_(?P<method>(?:ChatGPT_)?(?:CoT|DFS).*)\.json")


def answer_files(folder: Path) -> dict[str, dict[str, Path]]:
    """By method, then by query id."""
    files = defaultdict[str, dict[str, Path]](dict)
    for path in sorted(folder.iterdir(), key=_in_numeric_order):
        name = _FILE_NAME.fullmatch(path.name)
        if name and not path.name.startswith("."):
            files[name["method"]][name["query_id"]] = path
    return dict(files)


def _in_numeric_order(path: Path) -> tuple[int, str]:
    """Shorter names first, so that query 9 comes before query 10."""
    return len(path.name), path.name
