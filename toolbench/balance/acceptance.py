"""How often each member is called when it has the turn, and whether it trails a sibling."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

_TOLERATED = 0.8  # of a sibling's rate of calls
_REMEMBERED = 2000  # turns of a member, after which its counts are halved, since models and traffic change


@dataclass
class _TurnRecord:
    turns: int = 0
    accepted: int = 0

    @property
    def rate(self) -> float:
        return self.accepted / self.turns if self.turns else 0


class Acceptance:
    """A request that needs no tool passes over every member alike. So only a gap between siblings shows a dislike."""

    def __init__(self) -> None:
        self._records = defaultdict[str, _TurnRecord](_TurnRecord)

    def note_turn(self, name: str) -> None:
        record = self._records[name]
        if record.turns >= _REMEMBERED:
            record.turns //= 2
            record.accepted //= 2
        record.turns += 1

    def note_call(self, name: str) -> None:
        """One of its turns led to a call."""
        record = self._records[name]
        record.accepted = min(record.accepted + 1, record.turns)

    def turns(self, names: Collection[str]) -> int:
        return sum(self._records[name].turns for name in names)

    def rate(self, names: Collection[str]) -> float:
        """The share of their turns that led to a call. It starts at 1, and never reaches 0."""
        accepted = sum(self._records[name].accepted for name in names)
        return (accepted + 1) / (self.turns(names) + 1)

    def doubts(self, names: Collection[str]) -> dict[str, float]:
        """The members that trail a sibling by enough to matter, each with the strongest evidence, as chi-squared."""
        records = {name: self._records[name] for name in names}
        floor = _TOLERATED * max(record.rate for record in records.values())
        lagging = {name: own for name, own in records.items() if own.turns and own.rate < floor}
        return {name: max(_evidence(own, other) for other in records.values()) for name, own in lagging.items()}


def _evidence(own: _TurnRecord, sibling: _TurnRecord) -> float:
    """With Yates's correction, without which a few turns of a light member would pass for proof."""
    if own.rate >= _TOLERATED * sibling.rate:
        return 0.0

    turns = own.turns + sibling.turns
    pooled = (own.accepted + sibling.accepted) / turns
    shortfall = max(pooled * own.turns - own.accepted - 0.5, 0)
    variance = pooled * (1 - pooled) * own.turns * sibling.turns / turns
    return shortfall**2 / variance
