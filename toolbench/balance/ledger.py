"""One group's calls: who is owed the next, and who is being declined.

A member that the model declines is always owed a call, so catching up would give it most of the turns, and lose more
calls than blind turns do. So while a member is in doubt, turns are drawn by lot. Only those turns can prove it
declined: who is owed a turn depends on the rhythm of the traffic, and so may the need for a tool.
"""

import math
import random
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from weakref import WeakSet

from toolbench.balance.acceptance import Acceptance
from toolbench.balance.shares import Credits, take_turn

_ROUNDING = 1e-9
_OVERDUE = 2  # calls. A member that is owed more catches up, unless it is a suspect

# As chi-squared.
_DOUBT = 1.5
_SUSPICION = 6.0
_PROOF = 12.0  # chance passes it once in 2,000 looks, and we look at every request

# Of a member's drawn turns.
_TURNS_TO_COMPARE = 8  # in fewer, a run of luck would pass for proof
_TURNS_TO_CLEAR = 20  # if it trails no sibling in them

# The part of the turns that is drawn. The rest go to members that are not in doubt.
_DRAWN_UNDER_SUSPICION = 0.5
_DRAWN_AFTER_PROOF = 0.05  # so that a declined member can recover


@dataclass(eq=False)
class OpenTurn:
    """A member's turn in one request, until the reply shows what came of it."""

    name: str
    beside: Collection[str]  # the declined members that were shown too
    is_drawn: bool

    def shows(self, name: str) -> bool:
        return name == self.name or name in self.beside


class CallLedger:
    """Until a call is known it favours nobody, and so the shares are those of the turns."""

    def __init__(self, weights: Mapping[str, float], lot: random.Random) -> None:
        self._weights = weights
        self._lot = lot
        self._credits: Credits = {}
        self._all_turns = Acceptance()
        self._drawn_turns = Acceptance()
        self._open = WeakSet[OpenTurn]()  # a reply that is never read takes its turn with it
        self._idle = Counter[str]()  # turns without a call, since the group's last call
        self._latest: dict[str, OpenTurn] = {}  # the last closed turn that showed each member

    def declined(self, names: Collection[str]) -> list[str]:
        doubts = self._all_turns.doubts(names) if self._credits else {}
        if not doubts:
            return []

        tested = [name for name in names if self._drawn_turns.turns([name]) >= _TURNS_TO_COMPARE]
        proofs = self._drawn_turns.doubts(tested) if tested else {}
        return [name for name in doubts if proofs.get(name, 0) > _PROOF]

    def drawn(self, names: Collection[str], declined: Collection[str]) -> str | None:
        """The member that has this turn by lot, if it is such a turn."""
        weights = self._weighted(names) if self._credits else {}
        if len(weights) < 2:
            return None

        doubts = {name: doubt for name, doubt in self._all_turns.doubts(weights).items() if name not in declined}
        is_one_overdue = any(self._credits.get(name, 0) > _OVERDUE for name in weights if name not in declined)
        if self._has_suspect(doubts, weights):
            chance = _DRAWN_UNDER_SUSPICION
        elif max(doubts.values(), default=0) > _DOUBT and not is_one_overdue:
            chance = 1
        else:
            chance = _DRAWN_AFTER_PROOF if declined else 0
        if self._lot.random() >= chance:
            return None
        return self._lot.choices(list(weights), list(weights.values()))[0]

    def most_owed(self, names: Collection[str]) -> list[str]:
        weights = self._weighted(names)
        if not (self._credits and weights):
            return list(names)

        doubts = self._all_turns.doubts(weights)
        if self._has_suspect(doubts, weights):
            weights = {name: weight for name, weight in weights.items() if doubts.get(name, 0) <= _DOUBT}

        expected = self._expected_calls(weights)
        earned = (1 + sum(expected.values())) / sum(weights.values())
        owed = {name: self._credits.get(name, 0) + earned * weights[name] - expected[name] for name in weights}
        most = max(owed.values())
        return [name for name in owed if owed[name] >= most - _ROUNDING]

    def open_turn(self, name: str, beside: Collection[str] = (), *, is_drawn: bool = False) -> OpenTurn:
        turn = OpenTurn(name, beside, is_drawn)
        self._open.add(turn)
        return turn

    def close_turn(self, turn: OpenTurn, *, was_called: bool | None) -> None:
        """`was_called` is None if the request got no reply, which says nothing of the member."""
        self._open.discard(turn)
        if was_called is None:
            return

        for name in (turn.name, *turn.beside):
            self._latest[name] = turn
        for record in self._records_of(turn):
            record.note_turn(turn.name)
        if was_called:
            self.accept(turn.name)
        else:
            self._idle[turn.name] += 1

    def accept(self, called: str) -> None:
        """Credit the latest turn that showed it. With `select`, a turn is closed before its call is known."""
        if turn := self._latest.get(called):
            for record in self._records_of(turn):
                record.note_call(turn.name)

    def count_call(self, name: str, earners: Collection[str]) -> None:
        """`earners` are the members that could have had it, and so are owed a part of it."""
        self._idle.clear()
        take_turn(self._credits, {member: self._weight(member) for member in (*earners, name)}, able=[name])

    def _has_suspect(self, doubts: Mapping[str, float], names: Collection[str]) -> bool:
        """A member in strong doubt, which its drawn turns have not cleared."""
        for name, doubt in doubts.items():
            if doubt > _SUSPICION:
                is_untested = self._drawn_turns.turns([name]) < _TURNS_TO_CLEAR
                if is_untested or name in self._drawn_turns.doubts(names):
                    return True
        return False

    def _expected_calls(self, names: Collection[str]) -> dict[str, float]:
        """Turns count as the calls that they are likely to bring.

        So requests in flight are spread, and a member that is never called does not keep the turn.
        """
        rate = self._all_turns.rate(names)
        expected: dict[str, float] = {name: math.floor(rate * self._idle.get(name, 0)) for name in names}
        for turn in self._open:
            if turn.name in expected:
                expected[turn.name] += rate
        return expected

    def _records_of(self, turn: OpenTurn) -> list[Acceptance]:
        return [self._all_turns, self._drawn_turns] if turn.is_drawn else [self._all_turns]

    def _weighted(self, names: Collection[str]) -> dict[str, float]:
        return {name: self._weight(name) for name in names if self._weight(name)}

    def _weight(self, name: str) -> float:
        return self._weights.get(name, 1)
