"""The count of what a log held that was not used."""

from collections import Counter
from typing import NamedTuple

_MOST_CAUSES = 30  # a cause may name a key or a model, of which a log can have any number
_FURTHER = "a record left out for a further cause"


class LogPlace(NamedTuple):
    file: str
    line: int


class Omissions:
    """An example is a place and never a quotation, since a log may hold keys and people's words."""

    def __init__(self, names_files: bool) -> None:
        self._names_files = names_files
        self.unread = 0  # of them, the records that may hold a pick
        self._times = Counter[str]()
        self._first: dict[str, LogPlace] = {}

    def skip(self, place: LogPlace, cause: str, times: int = 1) -> None:
        if cause not in self._times and len(self._times) >= _MOST_CAUSES:
            cause = _FURTHER
        self._times[cause] += times
        self._first.setdefault(cause, place)

    def lose(self, place: LogPlace, cause: str) -> None:
        self.skip(place, cause)
        self.unread += 1

    def describe(self) -> str:
        """Empty if there are none."""
        causes = []
        for cause, times in self._times.items():
            file, line = self._first[cause]
            place = f"{file}, line {line}" if self._names_files else f"line {line}"
            causes.append(f"{times:,} × {cause} (first: {place})")
        return "; ".join(causes)
