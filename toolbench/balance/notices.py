"""A Balancer's warnings. Each is given once."""

import weakref
from collections.abc import Collection, Mapping, Sequence

from toolbench.balance.offer import LOG

_NAMES_SHOWN = 20


class Notices:
    def __init__(self) -> None:
        self._said: dict[str, object] = {}
        self.checks_names = True
        self._has_seen_request = False

    def say(self, message: str) -> None:
        first = object()
        if self._said.setdefault(message, first) is first:  # one step, so that threads cannot both be first
            LOG.warning("%s", message)

    def say_unbalanced(self, path: str, reason: str) -> None:
        self.say(f"Tools sent through {path} are not balanced: {reason}.")

    def say_declined(self, name: str) -> None:
        self.say(
            f"The model often declines {name} when it is offered alone. So that no call is lost it now stands beside a "
            "sibling, and will fall short of its share. One merged tool (toolbias merge) would give it that share."
        )

    def note_request(self) -> None:
        self._has_seen_request = True

    def expect_requests(self, client: object) -> None:
        """Warn if none has come by the time that `client` is dropped, or the program ends."""
        if not self._has_seen_request:
            weakref.finalize(client, self._check_use)

    def _check_use(self) -> None:
        if not self._has_seen_request:
            self.say(
                "No request went through a wrapped client, so any that were sent were not balanced. A framework may "
                "hold a second client: LangChain needs `client` wrapped as well as `root_client`."
            )

    def check_names(self, members: Collection[str], matched: Mapping[str, str], listed: Sequence[str]) -> None:
        """The first request with tools should have every member. Later ones may well be for other jobs."""
        if not (self.checks_names and listed):
            return
        self.checks_names = False

        missing = [member for member in members if member not in matched.values()]
        if not missing:
            return
        others = [name for name in listed if name not in matched]
        hint = f" Its tools outside any group are {_some(others)}." if others else ""
        self.say(f"The Balancer's groups name {_some(missing)}, but no tool of its first request matches.{hint}")


def _some(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")
