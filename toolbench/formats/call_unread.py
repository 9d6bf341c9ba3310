"""Signs of a call that was not read, so that a syntax we do not know never passes for an abstention."""

import re
from collections.abc import Collection, Iterator

from toolbench.core.types import Json, Reply
from toolbench.formats.call_syntaxes import MARKER, marked_calls
from toolbench.formats.call_thoughts import visible_text

_BEFORE_SIGN = 40  # characters that an excerpt shows

_TAG = re.compile(r"<[^<>\s][^<>\n]{0,80}>|\[[A-Z_]{4,40}\]|```tool_\w+")
_CALL_WORD = re.compile(
    r"(?<![a-z])(?:(?:tool|func|function)s?.?(?:call|use|request|code|prefix)|invoke|(?:call|tool|function|action)[>|])",
    re.IGNORECASE,
)
# Where a tool's name stands in a call, but not in prose or in the tool's definition.
_CALL_PLACES = (
    r"<NAME[\s/>]",  # a tag of its own
    r"(?<!<b>)(?<!<i>)(?<!<em>)(?<!<code>)(?<!<strong>)(?<!<td>)(?<!<li>)(?<=[>\]])\s{0,4}NAME\s*+(?:[<\[{(]|\Z)",
    r"""=["']?NAME["']?[^<>\n]{0,80}[>{]""",  # an attribute
    r"""NAME\W{0,4}\{\s*+["'}]""",  # before its arguments
    r"""^\W{0,4}NAME\(\s*+(?:\)\W*+$|[\w-]++\s*+[=:])""",
    r"""["'](?:tool|function|action|recipient|call)(?:_?name)?["']\s*+:\s*+["']NAME["']""",
    r"""["']NAME["']\s*+,\s*+["'](?:arguments|parameters|args|input)["']""",
)


def has_unread_call(reply: Reply, offered: Collection[str]) -> bool:
    """Whether a reply in which no call was found seems to hold one: in what it says, or in reasoning if that is all."""
    said = visible_text(reply.text).strip()
    return _sign_in(said or _whole_text(reply), offered) is not None


def unread_excerpt(reply: Reply) -> str | None:
    """Of a stored reply without calls, the text from where it may have begun one."""
    if reply.calls or reply.probabilities or reply.ending not in ("done", "malformed"):
        return None

    text = _whole_text(reply)
    place = _sign_in(text, ())
    if place is not None:
        return text[max(place - _BEFORE_SIGN, 0) :]
    if reply.ending == "done":
        return None
    return text or str((reply.raw or {}).get("error") or "(the server did not pass on what the model wrote)")


def _sign_in(text: str, offered: Collection[str]) -> int | None:
    """Where the text first looks like a call."""
    if marker := MARKER.search(text):
        declines = marked_calls(text) == []  # an empty list of calls
        return None if declines else marker.start()

    for tag in _TAG.finditer(text):
        if _CALL_WORD.search(tag[0]):
            return tag.start()

    mentioned = [re.escape(name) for name in offered if name in text]
    if not mentioned:
        return None
    name = rf"(?<![\w-])(?:functions\.)?(?:{'|'.join(mentioned)})(?![\w-])"
    places = "|".join(_CALL_PLACES).replace("NAME", name)
    found = re.search(places, text, re.MULTILINE)
    return found.start() if found else None


def _whole_text(reply: Reply) -> str:
    parts = [*_reasoning(reply.raw or {}), reply.text]
    return "\n".join(part for part in parts if isinstance(part, str)).strip()


def _reasoning(raw: Json) -> Iterator[object]:
    """The reasoning that a server gives apart from the text, in any of the three wire formats."""
    match raw:
        case {"choices": [{"message": dict(message)}, *_]}:
            yield message.get("reasoning_content") or message.get("reasoning")
        case {"output": list(items)} | {"content": list(items)}:
            for item in items:
                match item:
                    case {"type": "thinking", "thinking": thinking}:
                        yield thinking
                    case {"type": "reasoning", "content": list(parts)}:
                        yield from (part.get("text") for part in parts if isinstance(part, dict))
