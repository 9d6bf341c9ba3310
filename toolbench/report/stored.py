"""Reading a report that was saved."""

from pathlib import Path

from toolbench.core.files import read_json
from toolbench.core.types import Json


def load(source: Path | str) -> Json:
    """The report of one of the stage's scripts: its folder, or the file."""
    path = Path(source)
    file = path / "report.json" if path.is_dir() else path
    return dict(read_json(file))
