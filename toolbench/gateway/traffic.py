"""What a log of routed calls shows: each member's share against its target, its failures and its latency."""

import re
from array import array
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field
from typing_extensions import TypedDict

from toolbench.balance import call_log
from toolbench.balance.call_log import TryOutcome
from toolbench.core.errors import InputError
from toolbench.core.files import FileShape, validate
from toolbench.core.records import read_records

KIND = "gateway"
FAILURES: tuple[TryOutcome, ...] = ("error", "timeout", "lost", "unreached")

_BYTES_SNIFFED = 4096
_MARK = re.compile(rf'"kind": ?"{call_log.KIND}"'.encode())
_Size = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class MemberTraffic(TypedDict):
    member: str
    calls: int  # that it answered well
    share: float | None  # of the group's answered calls; None if there are none
    target: float | None  # its weight's share, averaged over those calls
    tries: int
    failures: dict[str, int]  # by outcome
    failovers: int  # its failures after which a sibling was tried
    passed_over: int  # calls whose arguments it could not express
    median_ms: float | None  # of the calls that it answered well
    p95_ms: float | None


class GroupTraffic(TypedDict):
    group: str
    calls: int
    answered: int
    failed: int  # every try failed
    refused: int  # no member could take the call
    cancelled: int
    rescued: int  # answered by a sibling after a failure
    largest_gap: float | None  # between a member's share and its target
    delta_api: float | None  # the total variation distance between the shares and the targets
    members: list[MemberTraffic]


class TrafficReport(TypedDict):
    format: int
    kind: str
    sources: list[str]
    start: str
    end: str
    unreadable_lines: int
    groups: list[GroupTraffic]


class _TryRecord(FileShape):
    member: str
    outcome: TryOutcome
    ms: _Size


class _CallRecord(FileShape):
    time: float = Field(ge=0, lt=1e11)
    group: str
    weights: dict[str, _Size]
    tries: list[_TryRecord]
    passed_over: list[str]


@dataclass
class _MemberTally:
    due: float = 0.0  # answered calls, had each been shared out by weight
    outcomes: Counter[str] = field(default_factory=Counter)
    failovers: int = 0
    passed_over: int = 0
    latencies: "array[float]" = field(default_factory=lambda: array("d"))


@dataclass
class _GroupTally:
    endings: Counter[str] = field(default_factory=Counter)
    rescued: int = 0
    members: dict[str, _MemberTally] = field(default_factory=dict)

    def add(self, call: _CallRecord) -> None:
        for name in (*call.weights, *call.passed_over, *(attempt.member for attempt in call.tries)):
            if name not in self.members:
                self.members[name] = _MemberTally()
        for attempt in call.tries:
            self.members[attempt.member].outcomes[attempt.outcome] += 1
        for attempt in call.tries[:-1]:
            self.members[attempt.member].failovers += 1

        ending = call.tries[-1].outcome if call.tries else "refused"
        if ending == "input_required":  # its follow-up has a line of its own, and counts for it
            return
        self.endings[ending] += 1
        for name in call.passed_over:
            self.members[name].passed_over += 1

        if ending == "ok":
            self.rescued += len(call.tries) > 1
            self.members[call.tries[-1].member].latencies.append(call.tries[-1].ms)
            total = sum(call.weights.values())
            for name, weight in call.weights.items():
                self.members[name].due += weight / total


def is_call_log(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(_MARK.search(file.read(_BYTES_SNIFFED)))


def score_traffic(paths: Sequence[Path]) -> TrafficReport:
    """The logs of several processes or machines are added together."""
    groups: dict[str, _GroupTally] = {}
    start, end = float("inf"), 0.0
    unreadable = 0
    for path in paths:
        for number, record, _ in read_records(path):
            call = _call_in(record, f"{path}: line {number}")
            if call is None:
                unreadable += 1
                continue
            groups.setdefault(call.group, _GroupTally()).add(call)
            start, end = min(start, call.time), max(end, call.time)

    if not groups:
        raise InputError(f"{paths[0]}: holds no routed call that can be read")
    return {
        "format": 1,
        "kind": KIND,
        "sources": [str(path) for path in paths],
        "start": datetime.fromtimestamp(start, UTC).isoformat(timespec="seconds"),
        "end": datetime.fromtimestamp(end, UTC).isoformat(timespec="seconds"),
        "unreadable_lines": unreadable,
        "groups": [_group_traffic(name, tally) for name, tally in groups.items()],
    }


def _call_in(record: object, place: str) -> _CallRecord | None:
    if not isinstance(record, dict) or record.get("kind") != call_log.KIND:
        return None
    if record.get("format") != call_log.FORMAT:
        raise InputError(
            f"{place}: log format {record.get('format')!r} is unknown; this toolbias reads {call_log.FORMAT}"
        )
    try:
        call = validate(_CallRecord, record, place)
    except InputError:
        return None
    return call if any(call.weights.values()) else None


def _group_traffic(name: str, tally: _GroupTally) -> GroupTraffic:
    answered = tally.endings["ok"]
    members = [_member_traffic(member, own, answered) for member, own in tally.members.items()]
    gaps = [abs(len(own.latencies) - own.due) / answered for own in tally.members.values()] if answered else []
    return {
        "group": name,
        "calls": tally.endings.total(),
        "answered": answered,
        "failed": sum(tally.endings[outcome] for outcome in FAILURES),
        "refused": tally.endings["refused"],
        "cancelled": tally.endings["cancelled"],
        "rescued": tally.rescued,
        "largest_gap": max(gaps, default=None),
        "delta_api": sum(gaps) / 2 if gaps else None,
        "members": members,
    }


def _member_traffic(name: str, tally: _MemberTally, answered: int) -> MemberTraffic:
    calls = len(tally.latencies)
    return {
        "member": name,
        "calls": calls,
        "share": calls / answered if answered else None,
        "target": tally.due / answered if answered else None,
        "tries": tally.outcomes.total() - tally.outcomes["input_required"],
        "failures": {outcome: tally.outcomes[outcome] for outcome in FAILURES if tally.outcomes[outcome]},
        "failovers": tally.failovers,
        "passed_over": tally.passed_over,
        "median_ms": float(np.median(tally.latencies)) if calls else None,
        "p95_ms": float(np.percentile(tally.latencies, 95)) if calls else None,
    }
