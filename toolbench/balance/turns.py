"""All that a Balancer remembers between requests, and the choice that it makes from that."""

import random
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
        lot = random.Random(None if seed is None else f"lot {seed}")  # apart from the schedule's
        self._ledgers = defaultdict[int, CallLedger](lambda: CallLedger(weights, lot))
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

            awake = {name: places[name] for name in self._health.usable(untried)}
            return self._choice(group, awake, conversation, follows_failure=bool(tried))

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
                    self._ledgers[self._group_of[name]].accept(name)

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

    def _choice(
        self, group: int, places: Mapping[str, int], conversation: Hashable | None, follows_failure: bool
    ) -> GroupChoice:
        ledger = self._ledgers[group]
        declined = ledger.declined(places)
        accepted = [name for name in places if name not in declined]
        chosen = self._held.get((group, conversation))

        drawn = None
        if chosen is None or chosen not in accepted:
            drawn = None if follows_failure else ledger.drawn(places, declined)
            due = [drawn] if drawn else ledger.most_owed(accepted)
            chosen = self._schedule.take(group, {name: places[name] for name in due})
            self.turns[chosen] += 1
        self._hold(group, conversation, chosen)

        if drawn:
            return GroupChoice([drawn], ledger.open_turn(drawn, is_drawn=True))
        # Beside a tool that failed, what the model does says nothing of how it likes the sibling.
        turn = None if follows_failure else ledger.open_turn(chosen, declined)
        return GroupChoice([chosen, *declined], turn, declined)

    def _hold(self, group: int, conversation: Hashable | None, chosen: str) -> None:
        if conversation is None:
            return
        self._held[group, conversation] = chosen
        self._held.move_to_end((group, conversation))
        if len(self._held) > _KEPT_CONVERSATIONS:
            self._held.popitem(last=False)

    def _release(self, group: int, conversation: Hashable | None, called: str) -> None:
        """After a call, a conversation's history holds its tool. The next that opens alike gets a turn of its own."""
        key = (group, conversation)
        if isinstance(conversation, Opening) and self._held.get(key) == called:
            del self._held[key]
