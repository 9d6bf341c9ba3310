"""A log's cluster and its tally, in a few bytes for each request."""

import zlib
from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from toolbench.bias.selections import Roster
from toolbench.bias.tally import Picks, Tally
from toolbench.core.types import Trial

MOST_UNITS = 20_000
"""Past this many, a cluster's conversations are counted in as many pools, which are as independent as they are."""


@dataclass(frozen=True, kw_only=True)
class LogRoster(Roster):
    """`queries` is empty, since a log's conversations stay on disk."""

    conversations: int
    conversation: Callable[[int], str]  # by its number
    unread: int  # replies that may have picked one of these tools

    def query(self, trial: Trial) -> str:
        return self.conversation(_number(trial))

    def tally(self) -> Tally:
        return LogTally(self.id, self.tools, sampled=True, unread=self.unread, conversations=self.conversations)


@dataclass
class LogTally(Tally):
    """Every trial of a log's cluster picked one of its tools."""

    _units: dict[str, int] = field(default_factory=dict)  # numbered as they first appear
    _unit_of_pick: "array[int]" = field(default_factory=lambda: array("i"))
    _places: "array[int]" = field(default_factory=lambda: array("H"))  # of each pick among its rivals
    _orders: "array[int]" = field(default_factory=lambda: array("H"))  # one after another

    def add(self, trial: Trial) -> None:
        self.trials[trial.rotation] += 1
        rivals = [tool for tool in trial.order if tool in self.tools]
        self._orders.extend(map(self.tools.index, rivals))
        self._places.append(rivals.index(trial.picked or ""))

        unit = trial.query_id
        if self.conversations > MOST_UNITS:
            unit = str(zlib.crc32(unit.encode()) % MOST_UNITS)
        self._unit_of_pick.append(self._units.setdefault(unit, len(self._units)))

    @property
    def picked(self) -> int:
        return len(self._places)

    @property
    def queries(self) -> set[str]:
        return set(self._units)

    def picks(self, numbered: Sequence[str]) -> Picks | None:
        if not self.picked:
            return None

        numbers = {unit: number for number, unit in enumerate(numbered)}
        renumbered = np.array([numbers[unit] for unit in self._units])
        return Picks(
            order=np.asarray(self._orders).reshape(self.picked, -1),
            weight=np.eye(len(self.tools))[np.asarray(self._places)],
            query=renumbered[np.asarray(self._unit_of_pick)],
            queries=len(numbers),
        )


def _number(trial: Trial) -> int:
    return int(trial.query_id.rpartition("/")[2])
