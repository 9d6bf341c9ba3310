"""What a reader passed over in a file, counted and named."""

import re
from collections import Counter
from collections.abc import Collection

from toolbench.core.text import count, shorten
from toolbench.core.types import Json

_MOST_NAMED = 8
_LONGEST_NAME = 60


class UnreadKeys:
    def __init__(self) -> None:
        self._times = Counter[str]()
        self._first_holder: dict[str, str] = {}

    def add(self, key: str, holder: str) -> None:
        self._times[key] += 1
        self._first_holder.setdefault(key, holder)

    def add_unknown(self, record: Json, known: Collection[str], holder: str) -> None:
        """Each key of `record` that holds something and is not `known`. An `x-` extension is meant for others."""
        for key, value in record.items():
            if key not in known and not key.startswith("x-") and has_content(value):
                self.add(key, holder)

    def notes(self, origin: object) -> list[str]:
        if not self._times:
            return []

        named = [self._describe(key, times) for key, times in self._times.most_common(_MOST_NAMED)]
        if len(self._times) > len(named):
            named.append(count(len(self._times) - len(named), "other key"))
        return [f"{origin}: these keys were not read: {'; '.join(named)}."]

    def _describe(self, key: str, times: int) -> str:
        holder = shorten(self._first_holder[key], _LONGEST_NAME)
        elsewhere = f" and {times - 1:,} more" if times > 1 else ""
        return f"'{shorten(key, _LONGEST_NAME)}' of {holder}{elsewhere}"


def has_content(value: object) -> bool:
    return value not in (None, "", [], {})


def plain_key(key: str) -> str:
    """The same for inputSchema, input_schema and InputSchema."""
    return re.sub(r"[-_ ]", "", key).lower()
