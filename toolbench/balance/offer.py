"""What one request was offered, kept until its reply shows which tools were called."""

import logging
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self

from toolbench.balance.ledger import OpenTurn
from toolbench.balance.turns import TurnKeeper
from toolbench.core.types import Json
from toolbench.formats.tool_traffic import calls_in_reply

LOG = logging.getLogger("toolbench.mitigation")


class Offer:
    """Send `request`, give the reply or each event of its stream to `read`, and then `close` it or leave its block."""

    def __init__(self, request: Json, keeper: TurnKeeper) -> None:
        self.request = request
        self._keeper = keeper
        self._members: Mapping[str, str] = {}  # by the names that the request gives them
        self._conversation: Hashable | None = None
        self._turns: dict[int, OpenTurn] = {}  # by group
        self._counted: set[Hashable] = set()

    def read(self, reply: Any) -> None:
        """Count its calls. Nothing is raised, since a reply must reach the caller whatever we make of it."""
        if not self._members:
            return
        try:
            for call in calls_in_reply(reply):
                self._count(*call)
        except Exception:
            LOG.exception("The calls in a reply could not be counted")

    def close(self) -> None:
        self._close_turns(was_called=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()

    def expect(self, members: Mapping[str, str], conversation: Hashable | None) -> None:
        self._members = members
        self._conversation = conversation

    def add_turn(self, group: int, turn: OpenTurn) -> None:
        self._turns[group] = turn

    @contextmanager
    def closing_on_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self._close_turns(was_called=None)
            raise

    def _count(self, call_id: Hashable, name: str) -> None:
        member = self._members.get(name)
        if member is None or (call_id, name) in self._counted:
            return

        self._counted.add((call_id, name))
        self._keeper.saw_call(member, self._conversation)
        for group, turn in list(self._turns.items()):
            if turn.shows(member):
                self._keeper.close_turn(group, self._turns.pop(group), was_called=True)

    def _close_turns(self, was_called: bool | None) -> None:
        while self._turns:
            group, turn = self._turns.popitem()
            self._keeper.close_turn(group, turn, was_called=was_called)
