"""Calls written as Thought / Action / Action Input, with whatever Markdown a model puts around those labels."""

import re
from collections.abc import Collection

from toolbench.core.types import Call
from toolbench.formats.call_arguments import NAME, text_call
from toolbench.formats.call_python import python_calls
from toolbench.formats.call_syntaxes import MARKER, bare_calls, marked_calls

_LABEL_END = r"(?:[ _]?\d+)?[*_]{0,2}(?:[ \t]*[:：]|[ \t]*-|[ \t]*$)[*]{0,2}"
ACTION_LABEL = re.compile(
    rf"(?:^[ \t>#*_-]{{0,8}}(?:\d\. )?\**(?i:action){_LABEL_END}|(?<=[.!?] )Action:)",
    re.MULTILINE,
)
THOUGHT_LABEL = re.compile(r"^[ \t*]{0,8}thought\**[ \t]*[:-]\**", re.MULTILINE | re.IGNORECASE)
_INPUT_LABEL = re.compile(rf"[*_]{{0,2}}action[ _]?input{_LABEL_END}", re.MULTILINE | re.IGNORECASE)

# After any of these the model is inventing results or turns, not making calls.
_INVENTED = re.compile(
    r"^\W{0,8}(observation|function|action result|user|assistant)\**:|End Action",
    re.MULTILINE | re.IGNORECASE,
)
_NO_ACTION = re.compile(r"\W*(none|n/a|no action)\W*", re.IGNORECASE)
_LEADING_NAME = re.compile(rf"[\s`'\"*\[<-]*(?:functions\.)?(?P<name>{NAME})[`'\"*\]>]*(?P<rest>.*)")
_ACTION_FENCE = re.compile(r"^```\w*\n")
_INPUT_FENCE = re.compile(r"^`+(json)?")


def action_calls(text: str, offered: Collection[str]) -> list[Call] | None:
    """The calls of a text that starts at an action's label. None when the first action cannot be read."""
    if invented := _INVENTED.search(text):
        text = text[: invented.start()]

    calls: list[Call] = []
    for step in ACTION_LABEL.split(text)[1:]:
        action, arguments = _action_and_input(step)
        if _NO_ACTION.fullmatch(action):
            return calls

        found = _calls_of_action(action.strip() or arguments, arguments, offered)
        if not found:
            return calls or None
        calls += found
    return calls


def _action_and_input(step: str) -> tuple[str, str]:
    before_next_thought = THOUGHT_LABEL.split(step)[0]
    action, *inputs = _INPUT_LABEL.split(before_next_thought)
    if not inputs:
        return action, ""

    unfenced = _INPUT_FENCE.sub("", inputs[0].strip()).rstrip("`")
    return action, unfenced.strip()


def _calls_of_action(action: str, arguments: str, offered: Collection[str]) -> list[Call]:
    unfenced = _ACTION_FENCE.sub("", action).strip()
    first_line, _, _ = unfenced.partition("\n")
    if call := _call_by_leading_name(first_line, arguments, offered):
        return [call]

    embedded = marked_calls(action) if MARKER.search(action) else bare_calls(action, offered)
    if embedded:
        return embedded

    # "Action: I will call `x`" is a call, as long as it names one tool only.
    words = {word.rstrip(".") for word in re.findall(NAME, first_line)}
    named = words.intersection(offered)
    if len(named) == 1:
        return [text_call(named.pop(), arguments)]
    return []


def _call_by_leading_name(line: str, arguments: str, offered: Collection[str]) -> Call | None:
    """The first word is a name if it is on offer, stands alone, or is followed by arguments in brackets."""
    match = _LEADING_NAME.match(line)
    if not match:
        return None

    name = match["name"].rstrip(".")
    stands_alone = not match["rest"].strip()
    has_brackets = match["rest"].startswith("(")
    if not (name in offered or stands_alone or has_brackets):
        return None

    if has_brackets and not arguments:
        inline = python_calls(line.strip("`"))
        if inline:
            arguments = inline[0].raw_arguments
    return text_call(name, arguments)
