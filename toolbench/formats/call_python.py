"""Calls written as Python: `name(key=value)`, alone or in a list. Names need not be legal in Python."""

import re
from collections.abc import Collection

from toolbench.core.types import Call, Json
from toolbench.formats.call_arguments import NAME, UNREADABLE, literal, python_expression, text_call, unread_call

_HEAD = re.compile(rf"[\s\[,;]*+(?P<name>{NAME})\(")
_KEYWORD = re.compile(r"\s*+(?P<key>[^\s=]++)\s*+=(?P<value>.*)", re.DOTALL)
# A string that is never closed runs to the end, so that no bracket inside it counts.
_STRING_OR_MARK = re.compile(r"""("{3}|'{3}|"|')(?:\\.|(?!\1).)*+\1?|[()\[\]{},]""", re.DOTALL)


def python_calls(text: str) -> list[Call]:
    """The calls that `text` starts with."""
    calls, _ = _leading_calls(text)
    return calls


def bare_python_calls(text: str, offered: Collection[str]) -> list[Call]:
    """A whole list of calls is a model's format. Anything less may be code or prose, unless it names a tool."""
    calls, rest = _leading_calls(text)
    is_list = text.startswith("[")
    if is_list and rest.strip(", \n") == "]":
        return calls
    if is_list or not rest.strip():
        return [call for call in calls if call.name in offered]
    return []


def _leading_calls(text: str) -> tuple[list[Call], str]:
    """The calls, and the text after them."""
    calls = []
    position = 0
    while head := _HEAD.match(text, position):
        parts, position = _argument_texts(text, head.end())
        arguments = None if parts is None else _keyword_arguments(parts)
        if arguments is None:
            calls.append(unread_call(head["name"], text[head.start("name") : position]))
        else:
            calls.append(text_call(head["name"], arguments))
    return calls, text[position:]


def _argument_texts(text: str, start: int) -> tuple[list[str] | None, int]:
    """What stands between a call's commas, or None if it is never closed; and where it ends."""
    parts = []
    depth = 0
    for token in _STRING_OR_MARK.finditer(text, start):
        mark = token[0]
        if depth == 0 and mark in (",", ")"):
            parts.append(text[start : token.start()])
            start = token.end()
            if mark == ")":
                return parts, start
        elif mark in ("(", "[", "{"):
            depth += 1
        elif mark in (")", "]", "}"):
            depth -= 1
    return None, len(text)


def _keyword_arguments(parts: list[str]) -> Json | None:
    """None unless every argument is named, and a literal."""
    arguments = {}
    for part in filter(str.strip, parts):
        keyword = _KEYWORD.match(part)
        if not keyword:
            return None
        try:
            arguments[keyword["key"]] = literal(python_expression(keyword["value"].strip()))
        except UNREADABLE:
            return None
    return arguments
