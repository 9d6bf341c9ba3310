"""One group's calls: who is owed the next, and who is being declined."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from weakref import WeakSet

from toolbench.balance.acceptance import Acceptance
from toolbench.balance.shares import Credits, take_turn

_ROUNDING = 1e-9
_TRIAL_EVERY = 50  # turns, after which a declined member may stand alone again


@dataclass(eq=False)
class OpenTurn:
    """A member's turn in one request, until the reply shows what came of it."""

    name: str
    shown: Collection[str]  # it, and the declined members that stood beside it
    wait: int  # turns since the group's last call


class CallLedger:
    """Until a call is known it favours nobody, and so the shares are those of the turns."""

    def __init__(self, weights: Mapping[str, float]) -> None:
        self._weights = weights
        self._credits: Credits = {}
        self._acceptance = Acceptance()
        self._open = WeakSet[OpenTurn]()  # a reply that is never read takes its turn with it
        self._idle = Counter[str]()  # turns without a call, since the group's last call
        self._turns = 0
        self._latest: OpenTurn | None = None

    def declined(self, names: Collection[str]) -> list[str]:
        is_trial = self._turns % _TRIAL_EVERY == 0
        return [] if is_trial or not self._credits else self._acceptance.declined(names)

    def most_owed(self, names: Collection[str]) -> list[str]:
        weights = {name: self._weight(name) for name in names if self._weight(name)}
        if not (self._credits and weights):
            return list(names)

        # Turns count as the calls that they are likely to bring. So requests in flight are spread, and a member
        # that is never called does not keep the turn.
        rate = self._acceptance.rate(weights)
        expected = {name: rate * self._idle.get(name, 0) for name in weights}
        for turn in self._open:
            if turn.name in expected:
                expected[turn.name] += rate

        earned = (1 + sum(expected.values())) / sum(weights.values())
        owed = {name: self._credits.get(name, 0) + earned * weights[name] - expected[name] for name in weights}
        most = max(owed.values())
        return [name for name in owed if owed[name] >= most - _ROUNDING]

    def open_turn(self, name: str, beside: Collection[str]) -> OpenTurn:
        self._turns += 1
        self._latest = OpenTurn(name, {name, *beside}, wait=self._idle.total())
        self._open.add(self._latest)
        return self._latest

    def close_turn(self, turn: OpenTurn, *, was_called: bool | None) -> None:
        """`was_called` is None if the request got no reply, which says nothing of the member."""
        self._open.discard(turn)
        if was_called is not None:
            self._acceptance.note_turn(turn.name, turn.wait)
        if was_called:
            self._acceptance.note_call(turn.name)
        elif was_called is False:
            self._idle[turn.name] += 1

    def accept_late(self, name: str) -> None:
        """Credit a turn that was closed before its call was known."""
        latest = self._latest
        self._acceptance.note_call(latest.name if latest and name in latest.shown else name)

    def count_call(self, name: str, earners: Collection[str]) -> None:
        """`earners` are the members that could have had it, and so are owed a part of it."""
        self._idle.clear()
        take_turn(self._credits, {member: self._weight(member) for member in (*earners, name)}, able=[name])

    def _weight(self, name: str) -> float:
        return self._weights.get(name, 1)
