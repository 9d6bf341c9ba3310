"""Finding calls in a reply's text: as Thought / Action, in a model family's own syntax, or as bare JSON."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import islice

from toolbench.core.types import Call, Json, Reply, Tool
from toolbench.formats.call_actions import ACTION_LABEL, THOUGHT_LABEL, action_calls
from toolbench.formats.call_arguments import NAME_CHARACTER, leading_value
from toolbench.formats.call_syntaxes import MARKER, bare_calls, marked_calls
from toolbench.formats.call_thoughts import visible_text as visible_text
from toolbench.formats.call_unread import has_unread_call

_BRACES_TRIED = 20
_NAME_CHARACTERS = re.compile(f"{NAME_CHARACTER}+")


def with_text_calls(reply: Reply, offered: Collection[str]) -> Reply:
    """The reply with the calls found in its text, if it has no native ones. A mention in prose is not a call.

    Given the tools by name, and not the names alone, arguments that are written as bare text get their schema's types.
    """
    if reply.calls or reply.ending == "refused":
        return reply

    text = visible_text(reply.text)
    is_cut = reply.ending == "length"
    if is_cut:
        text = _without_cut_word(text)

    calls = _calls_in(text, offered, is_cut)
    if calls:
        return replace(reply, calls=tuple(calls))

    is_unread = calls is None or (bool(offered) and has_unread_call(reply, offered))
    if is_unread and not is_cut:
        return replace(reply, ending="malformed")
    return reply


def thought(reply: Reply) -> str:
    """What the model said besides its calls."""
    text = visible_text(reply.text)
    if reply.calls and reply.calls[0].from_text:
        openings = [MARKER.search(text), ACTION_LABEL.search(text)]
        starts = [opening.start() for opening in openings if opening]
        text = text[: min(starts, default=0)]
    return THOUGHT_LABEL.sub("", text, count=1).strip()


def first_object(text: str) -> Json | None:
    """The first JSON object in a reply, whatever prose or fence surrounds it."""
    text = visible_text(text)
    braces = re.finditer(r"\{", text)
    for brace in islice(braces, _BRACES_TRIED):
        value = leading_value(text[brace.start() :])
        if isinstance(value, dict):
            return value
    return None


def _calls_in(text: str, offered: Collection[str], is_cut: bool) -> list[Call] | None:
    """A marker or an action's label, whichever comes first, decides the syntax. None if its call cannot be read."""
    marker = MARKER.search(text)
    action = ACTION_LABEL.search(text)
    if action and (not marker or action.start() < marker.start()):
        return action_calls(text[action.start() :], offered)
    if marker:
        return marked_calls(text, _schemas(offered), is_cut)
    return bare_calls(text, offered)


def _schemas(offered: Collection[str]) -> dict[str, Json]:
    tools = offered if isinstance(offered, Mapping) else {}
    return {name: tool.parameters for name, tool in tools.items() if isinstance(tool, Tool)}


def _without_cut_word(text: str) -> str:
    """`map` at the very end of a cut reply may be the start of `map_v2`."""
    last_word = _NAME_CHARACTERS.match(text[::-1])  # a search for it at the end would take quadratic time
    if not last_word:
        return text
    return text[: -last_word.end()]
