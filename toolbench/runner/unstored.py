"""Money that a capped run has spent, or may have, on replies that are not in its trials."""

import threading
from pathlib import Path
from typing import Literal

from toolbench.core.files import FileShape, read_json, validate, write_json

NAME = "unstored.json"

_UNITS = 10**12  # to a dollar. Whole numbers cancel exactly.


class _UnstoredFile(FileShape):
    format: Literal[1]
    usd: float


class Unstored:
    """It is written before a request goes out, so it outlasts a kill. The file exists only while the sum is not 0."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / NAME
        self._lock = threading.Lock()
        self._units = 0
        if self._path.exists():
            self._units = round(validate(_UnstoredFile, read_json(self._path), self._path).usd * _UNITS)

    @property
    def usd(self) -> float:
        return self._units / _UNITS

    def change(self, *dollars: float) -> None:
        """Add these amounts in one step."""
        units = sum(round(amount * _UNITS) for amount in dollars)
        if not units:
            return

        with self._lock:
            self._units += units
            if self._units > 0:
                write_json(self._path, {"format": 1, "usd": self.usd})
            else:
                self._path.unlink(missing_ok=True)


def unstored_under(*roots: Path, but: Path | None = None) -> float:
    files = {file for root in roots for file in root.rglob(NAME) if but not in file.parents}
    return sum(Unstored(file.parent).usd for file in files)
