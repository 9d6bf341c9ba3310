"""Which member of a group gets a call, and which gets it next if that one fails.

Nothing here sends anything. The gateway and `routed` each drive a `RoutedCall` with their own way of sending.
"""

import asyncio
import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from toolbench.balance import call_log
from toolbench.balance.call_log import CallLog, LoggedTry, TryOutcome
from toolbench.balance.counts import Counts
from toolbench.balance.health import Health
from toolbench.balance.translation import CannotExpressError, Translation
from toolbench.core.errors import InputError
from toolbench.core.types import Json

_FINAL: tuple[TryOutcome, ...] = ("ok", "cancelled", "input_required")


@dataclass(frozen=True)
class Route:
    """A group, and what is kept from one of its calls to the next."""

    name: str
    weights: Mapping[str, float]  # by member
    retry: bool = False  # whether a call that reached one member may be sent to another
    counts: Counts = field(default_factory=Counts)
    health: Health = field(default_factory=Health)
    log: CallLog | None = None

    def __post_init__(self) -> None:
        for member, weight in self.weights.items():
            if not 0 <= weight < math.inf:
                raise InputError(f"{self.name}: the weight of {member} is {weight}, and should be zero or more")
        if not any(self.weights.values()):
            raise InputError(f"{self.name}: needs a member with a weight above zero")


class Assignment(NamedTuple):
    member: str
    arguments: Json  # in the member's own words


class RoutedCall:
    """One call. Take `next_try`, send it and `record` the outcome, until there is no next. Leaving it logs the call."""

    def __init__(self, route: Route, arguments: Mapping[str, Any], reachable: Mapping[str, Translation]) -> None:
        self.tries: list[LoggedTry] = []
        self.passed_over: dict[str, str] = {}  # the reason, by member
        self._route = route
        self._untried: dict[str, Json] = {}
        self._current: str | None = None
        self._sent_at = 0.0

        for member, translation in reachable.items():
            try:
                self._untried[member] = translation.apply(arguments)
            except CannotExpressError as reason:
                self.passed_over[member] = str(reason)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        if self._current is not None:
            self.record("cancelled")
        self._judge_errors()
        self._write_log()

    def next_try(self) -> Assignment | None:
        if not self._may_go_on():
            return None

        route = self._route
        able = route.health.usable(self._untried)
        owed = [member for member in self.passed_over if not route.health.is_resting(member) and not self.tries]
        weights = {member: route.weights[member] for member in (*able, *owed)}
        return self.assign(route.counts.take(route.name, weights, able))

    async def anext_try(self) -> Assignment | None:
        """As `next_try`. A store on another machine does not hold up the event loop."""
        if self._route.counts.is_remote and self._may_go_on():
            return await asyncio.to_thread(self.next_try)
        return self.next_try()

    def assign(self, member: str) -> Assignment | None:
        """The try at this member, out of turn. None if it cannot take the call."""
        if member not in self._untried:
            return None
        self._route.health.chosen(member)
        self._current = member
        self._sent_at = time.perf_counter()
        return Assignment(member, self._untried.pop(member))

    def record(self, outcome: TryOutcome) -> None:
        member, self._current = self._current, None
        assert member is not None, "no try is under way"
        milliseconds = 1000 * (time.perf_counter() - self._sent_at)
        self.tries.append({"member": member, "outcome": outcome, "ms": round(milliseconds, 3)})

        if outcome in ("ok", "input_required"):
            self._route.health.record(member, ok=True)
        elif outcome in ("timeout", "lost", "unreached"):
            self._route.health.record(member, ok=False, rest_at_once=outcome == "timeout")

    def refusal(self) -> str:
        """Why no member was tried, in words that let a model mend its call. No provider is named."""
        if not self.passed_over:
            return f"No provider of {self._route.name} can be reached now."
        reasons = "; ".join(dict.fromkeys(f"one {reason}" for reason in self.passed_over.values()))
        return f"No provider of {self._route.name} that can be reached takes these arguments: {reasons}."

    def _may_go_on(self) -> bool:
        if not self._untried:
            return False
        if not self.tries:
            return True
        last = self.tries[-1]["outcome"]
        return last == "unreached" or (self._route.retry and last not in _FINAL)

    def _judge_errors(self) -> None:
        """An error counts against a member, unless every sibling that was tried gave one too: then the call was bad."""
        erring = [attempt["member"] for attempt in self.tries if attempt["outcome"] == "error"]
        was_answered = any(attempt["outcome"] == "ok" for attempt in self.tries)
        if was_answered or len(erring) == 1:
            for member in erring:
                self._route.health.record(member, ok=False)

    def _write_log(self) -> None:
        if self._route.log is None:
            return
        self._route.log.append(
            {
                "format": call_log.FORMAT,
                "kind": call_log.KIND,
                "time": round(time.time(), 3),
                "group": self._route.name,
                "weights": dict(self._route.weights),
                "tries": self.tries,
                "passed_over": list(self.passed_over),
            }
        )
