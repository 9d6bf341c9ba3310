"""All that a Balancer remembers between requests, and the choice that it makes from that."""

import threading
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Collection, Hashable, Mapping
from typing import NamedTuple

from toolbench.balance.health import Health
from toolbench.balance.ledger import CallLedger, OpenTurn
from toolbench.balance.schedule import Schedule

_KEPT_CONVERSATIONS = 100_000


class Opening(NamedTuple):
    """Stands for a conversation that has no name. Others may open with the same words."""

    digest: int


class GroupChoice(NamedTuple):
    offered: list[str]
    turn: OpenTurn | None = None
    declined: Collection[str] = ()


class TurnKeeper:
    """One instance serves any number of threads."""

    def __init__(self, group_of: Mapping[str, int], weights: Mapping[str, float], seed: int | None) -> None:
        self.lock = threading.Lock()
        self.turns = Counter[str]()
        self.calls = Counter[str]()
        self.aliases: dict[str, str] = {}  # members, by the names that requests have given them
        self._group_of = group_of
        self._schedule = Schedule(weights, seed)
        self._ledgers = defaultdict[int, CallLedger](lambda: CallLedger(weights))
        self._seen = defaultdict[int, set[str]](set)  # the members that requests have listed, by group
        self._held = OrderedDict[tuple[int, Hashable], str]()  # by group and conversation, the stalest first
        self._health = Health()
        self._last_record: dict[str, bool] = {}  # by name, whether the call went well
        self._unrecorded = Counter[str]()  # calls that were read in replies, and whose record may still come

    def choose(
        self, group: int, places: Mapping[str, int], used: Mapping[str, bool], conversation: Hashable | None
    ) -> GroupChoice:
        """Who is to be offered besides the members that the conversation has `used`, each with whether it went well.

        `places` has the eligible members, with their places in the list.
        """
        with self.lock:
            self._seen[group].update(places)
            tried = [name for name in places if name in used]
            for name in tried:
                self._release(group, conversation, name)

            untried = [name for name in places if name not in used]
            if not untried or any(used[name] and self._last_record.get(name, True) for name in tried):
                return GroupChoice([])

            ledger = self._ledgers[group]
            awake = self._health.usable(untried)
            declined = ledger.declined(awake)
            candidates = {name: places[name] for name in awake if name not in declined}
            chosen = self._held_or_next(group, candidates, conversation)

            # Beside a tool that failed, what the model does says nothing of how it likes the sibling.
            turn = None if tried else ledger.open_turn(chosen, declined)
            return GroupChoice([chosen, *declined], turn, declined)

    def close_turn(self, group: int, turn: OpenTurn, *, was_called: bool | None) -> None:
        with self.lock:
            self._ledgers[group].close_turn(turn, was_called=was_called)

    def saw_call(self, name: str, conversation: Hashable | None) -> None:
        with self.lock:
            self._unrecorded[name] += 1
            self._count_call(name, conversation)

    def saw_result(self, name: str, ok: bool) -> None:
        """A result that was read in a conversation. The caller's own records of a tool are the better source."""
        if name not in self._last_record:
            self._health.record(name, ok)

    def record(self, name: str, ok: bool) -> None:
        with self.lock:
            if self._unrecorded[name]:
                self._unrecorded[name] -= 1
            else:
                self._count_call(name, None)
                if name in self._group_of:
                    self._ledgers[self._group_of[name]].accept_late(name)

            self._last_record[name] = ok
            self._health.record(name, ok)

    def _count_call(self, name: str, conversation: Hashable | None) -> None:
        self.calls[name] += 1
        group = self._group_of.get(name)
        if group is None:  # under a filter alone, tools for different jobs share one group, and are owed no calls
            return

        earners = [member for member in self._seen[group] if not self._health.is_resting(member)]
        self._ledgers[group].count_call(name, earners)
        self._release(group, conversation, name)

    def _held_or_next(self, group: int, places: Mapping[str, int], conversation: Hashable | None) -> str:
        key = (group, conversation)
        chosen = self._held.get(key)
        if chosen is None or chosen not in places:
            owed = self._ledgers[group].most_owed(places)
            chosen = self._schedule.take(group, {name: places[name] for name in owed})
            self.turns[chosen] += 1

        if conversation is not None:
            self._held[key] = chosen
            self._held.move_to_end(key)
            if len(self._held) > _KEPT_CONVERSATIONS:
                self._held.popitem(last=False)
        return chosen

    def _release(self, group: int, conversation: Hashable | None, called: str) -> None:
        """After a call, a conversation's history holds its tool. The next that opens alike gets a turn of its own."""
        key = (group, conversation)
        if isinstance(conversation, Opening) and self._held.get(key) == called:
            del self._held[key]
