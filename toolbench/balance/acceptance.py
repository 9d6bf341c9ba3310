"""Which members the model will not call when they are offered alone."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

_TOLERATED = 0.8  # of a sibling's rate of calls
_EVIDENCE = 12.0  # chi-squared. Chance passes it once in 2,000 looks, and we look at every request
_REMEMBERED = 2000  # turns of a member, after which its counts are halved, since models and traffic change
_LONGEST_WAIT = 64  # longer ones are counted together


@dataclass
class _TurnRecord:
    turns: int = 0
    accepted: int = 0
    turns_by_wait: Counter[int] = field(default_factory=Counter)
    accepted_by_wait: Counter[int] = field(default_factory=Counter)
    latest_wait: int = 0

    @property
    def rate(self) -> float:
        return self.accepted / self.turns if self.turns else 0

    def halve(self) -> None:
        self.turns //= 2
        self.accepted //= 2
        for counts in (self.turns_by_wait, self.accepted_by_wait):
            for wait in counts:
                counts[wait] //= 2


class Acceptance:
    """A request that needs no tool passes over every member alike. So only a gap between siblings shows a dislike.

    Who gets a turn depends on the wait since the group's last call, and in bursty or rhythmic traffic so does the need
    for a tool. Siblings are therefore compared at equal waits.
    """

    def __init__(self) -> None:
        self._records = defaultdict[str, _TurnRecord](_TurnRecord)

    def note_turn(self, name: str, wait: int) -> None:
        record = self._records[name]
        if record.turns >= _REMEMBERED:
            record.halve()
        record.turns += 1
        record.latest_wait = min(wait, _LONGEST_WAIT)
        record.turns_by_wait[record.latest_wait] += 1

    def note_call(self, name: str) -> None:
        """Its latest turn led to one."""
        record = self._records[name]
        wait = record.latest_wait
        record.accepted = min(record.accepted + 1, record.turns)
        record.accepted_by_wait[wait] = min(record.accepted_by_wait[wait] + 1, record.turns_by_wait[wait])

    def rate(self, names: Collection[str]) -> float:
        """The share of their turns that led to a call. It starts at 1, and never reaches 0."""
        accepted = sum(self._records[name].accepted for name in names)
        turns = sum(self._records[name].turns for name in names)
        return (accepted + 1) / (turns + 1)

    def declined(self, names: Collection[str]) -> list[str]:
        records = {name: self._records[name] for name in names}
        floor = _TOLERATED * max(record.rate for record in records.values())
        lagging = [name for name, record in records.items() if record.rate < floor]
        return [name for name in lagging if any(_trails(records[name], sibling) for sibling in records.values())]


def _trails(own: _TurnRecord, sibling: _TurnRecord) -> bool:
    """By enough to matter, and by more than chance in the Cochran–Mantel–Haenszel test."""
    if own.rate >= _TOLERATED * sibling.rate:
        return False

    shortfall = 0.0
    variance = 0.0
    for wait, own_turns in own.turns_by_wait.items():
        turns = own_turns + sibling.turns_by_wait[wait]
        if turns < 2:
            continue
        accepted = own.accepted_by_wait[wait] + sibling.accepted_by_wait[wait]
        part = own_turns / turns
        shortfall += part * accepted - own.accepted_by_wait[wait]
        variance += part * (1 - part) * accepted * (turns - accepted) / (turns - 1)
    return shortfall > 0 and shortfall**2 > _EVIDENCE * variance > 0
