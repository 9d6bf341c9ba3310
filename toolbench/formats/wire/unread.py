"""What a reply holds that its reader does not know. It is named, and never passes for the absence of a call."""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from toolbench.core.text import shorten
from toolbench.core.types import Call, Json, Reply

UNREAD_CALL = Call("", None)
"""It keeps the place of something that looks like a call, so that a later call is not taken for the first."""

_CALL_WORDS = re.compile(r"call|tool.?use|function", re.IGNORECASE)
_CALL_KEYS = re.compile(r'"(?:name|arguments|args|function)\\*":')
_LONGEST_LABEL = 60


def looks_like_call(part: object) -> bool:
    kind = part.get("type") if isinstance(part, dict) else None
    return bool(_CALL_WORDS.search(str(kind or "")) or _CALL_KEYS.search(json.dumps(part)))


def unknown_part(part: Json) -> str:
    kind = part.get("type") or "+".join(part)
    return f"a part of the type '{shorten(str(kind), _LONGEST_LABEL)}'"


def unknown_key(key: str) -> str:
    return f"the key '{shorten(key, _LONGEST_LABEL)}'"


def unknown_keys(message: Json, known: Collection[str], has_text: bool) -> list[str]:
    """Of a message without calls, the keys that may hold one."""
    found = []
    for key, value in message.items():
        if key in known or not value or not isinstance(value, str | list | dict):
            continue
        if not has_text or looks_like_call(value):
            found.append(unknown_key(key))
    return found


def with_unread(reply: Reply, unread: Sequence[str], says_it_called: bool = False) -> Reply:
    """`says_it_called` is whether the reason for stopping was a call, which may yet be found in the text."""
    if unread:
        reply = replace(reply, unread=unread[0])
    elif any(not call.name for call in reply.calls):
        reply = replace(reply, unread="a call without a name")

    is_call_lost = says_it_called or (unread and not reply.text)
    if is_call_lost and not reply.calls and reply.ending == "done":
        return replace(reply, ending="malformed")
    return reply
