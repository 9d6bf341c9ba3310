"""What one record of a log says, whichever library wrote it."""

import json
import re
from dataclasses import dataclass
from typing import Any

from toolbench.core.records import json_or_none
from toolbench.core.types import Json

_CALL_SIGNS = re.compile(r"tool.?(?:call|use)|function.?call|[\"'.](?:arguments|args)\b", re.IGNORECASE)

FAILED: Json = {"error": "the request failed"}


@dataclass(slots=True)
class LogEntry:
    """A shape's reader only moves things into place. The request and the response are then read as on the wire."""

    request: Json
    response: Any  # a reply in any form that `replies.read_reply` takes; None if it was not recorded
    model: Any = None
    identity: Any = None  # of the span or run, by which a second copy of it is known
    trace: Any = None
    advice: str = ""  # how to record the tools and the reply, should one be missing
    has_order: bool = True  # whether the tools are listed as they were offered
    is_execution: bool = False  # whether it records that a tool ran, and not what a model said


def execution(name: Any, identity: Any, trace: Any, advice: str) -> LogEntry:
    response = {"role": "assistant", "tool_calls": [{"name": name}]}
    return LogEntry({}, response, identity=identity, trace=trace, advice=advice, is_execution=True)


def may_hold_call(value: object) -> bool:
    """Of a record that was not understood."""
    return bool(_CALL_SIGNS.search(value if isinstance(value, str) else json.dumps(value)))


def decoded(value: Any) -> Any:
    """Loggers often keep a JSON value as the text that it was."""
    if not (isinstance(value, str) and value.lstrip().startswith(("{", "["))):
        return value
    parsed = json_or_none(value)
    return value if parsed is None else parsed


def at(value: Any, *keys: str) -> Any:
    """The value at the end of these keys, or None. JSON text on the way is decoded."""
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = decoded(value.get(key))
    return value


def first_of(record: Json, *keys: str) -> Any:
    """The value under the first of these spellings that has one."""
    for key in keys:
        if value := record.get(key):
            return decoded(value)
    return None
