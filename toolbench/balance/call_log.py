"""The log of routed calls: one JSON line each, with no argument, result or key in it."""

import json
import logging
from pathlib import Path
from typing import Literal, TypedDict

FORMAT = 1
KIND = "routed_call"

TryOutcome = Literal["ok", "error", "timeout", "lost", "unreached", "cancelled", "input_required"]
"""`error` is the member's own answer. A `lost` call was sent and its connection broke. An `unreached` one never was."""

_LOG = logging.getLogger("toolbench.balance")


class LoggedTry(TypedDict):
    member: str
    outcome: TryOutcome
    ms: float


class LoggedCall(TypedDict):
    format: int
    kind: str
    time: float  # seconds since 1970, when it ended
    group: str
    weights: dict[str, float]  # of every member, as they were then
    tries: list[LoggedTry]  # in order; none if no member could take the call
    passed_over: list[str]  # members that could not express its arguments


class CallLog:
    """Each line is appended in one write, so processes can share the file. It may be moved away at any time."""

    def __init__(self, path: str | Path) -> None:
        self._path = Path(path).absolute()
        self._is_failing = False

    def append(self, call: LoggedCall) -> None:
        line = json.dumps(call, separators=(",", ":")) + "\n"
        try:
            with self._path.open("ab", buffering=0) as file:
                file.write(line.encode())
        except OSError as error:
            if not self._is_failing:
                _LOG.warning("%s: %s, so calls go on without being logged", self._path, error.strerror)
            self._is_failing = True
        else:
            self._is_failing = False
