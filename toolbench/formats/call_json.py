"""Calls written as JSON objects that hold the tool's name."""

import json
import re
from collections.abc import Collection

from toolbench.core.types import Call, Json
from toolbench.formats.call_arguments import UNREADABLE, leading_value, text_call

_NAME_KEYS = ("name", "tool_name")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input")

_LEADING_NAME = re.compile(
    r"""\[?\s*\{\s*(?:"(?:type|id|tool_call_id)":\s*"[^"]*",\s*)*"""
    r"""["'](?:tool_)?name["']\s*:\s*["'](?P<name>[^"']+)["']"""
)
_KEYED_ARGUMENTS = re.compile(r"""\s*,\s*["'](?:arguments|parameters|args)["']\s*:\s*(?P<arguments>.*)""", re.DOTALL)
_NEXT_OBJECT = re.compile(r"[\s,;]*+(?=\{)")


def json_calls(text: str, offered: Collection[str] | None = None) -> list[Call]:
    """From a list, or objects in a row. With `offered`, nothing announced a call, so each has to look like one."""
    calls = []
    for piece in _values_in_a_row(text):
        calls += _calls_of_value(piece, offered)
    return calls


def _values_in_a_row(text: str) -> list[str]:
    """The text of each value. The last may be broken, or have anything after it."""
    decoder = json.JSONDecoder(strict=False)
    pieces = []
    start = 0
    while True:
        try:
            _, end = decoder.raw_decode(text, start)
        except UNREADABLE:
            break
        gap = _NEXT_OBJECT.match(text, end)
        if not gap:
            break
        pieces.append(text[start:end])
        start = gap.end()
    return [*pieces, text[start:]]


def _calls_of_value(text: str, offered: Collection[str] | None) -> list[Call]:
    value = leading_value(text)
    if value is None:
        return _broken_call(text, is_announced=offered is None)

    calls = []
    for entry in _entries(value):
        name = _first_of(entry, _NAME_KEYS)
        if isinstance(name, str) and _is_call(entry, name, offered):
            calls.append(text_call(name, _first_of(entry, _ARGUMENT_KEYS)))
    return calls


def _broken_call(text: str, is_announced: bool) -> list[Call]:
    """JSON that is cut or broken after the name still shows which tool was picked."""
    named = _LEADING_NAME.match(text)
    if not named:
        return []

    keyed = _KEYED_ARGUMENTS.match(text, named.end())
    if keyed:
        return [text_call(named["name"], keyed["arguments"] or text)]
    if is_announced:
        return [text_call(named["name"], text)]
    return []


def _entries(value: object) -> list[Json]:
    """The objects that may be calls, out of any list and any of Chat Completions' wrappers."""
    if isinstance(value, dict) and isinstance(value.get("tool_calls"), list):
        value = value["tool_calls"]
    items = value if isinstance(value, list) else [value]

    entries = []
    for item in items:
        if isinstance(item, dict):
            function = item.get("function")
            entries.append(function if isinstance(function, dict) else item)
    return entries


def _is_call(entry: Json, name: str, offered: Collection[str] | None) -> bool:
    is_definition = "description" in entry and "arguments" not in entry
    if is_definition:
        return False
    if offered is None or any(key in entry for key in _ARGUMENT_KEYS):
        return True
    return name in offered and len(entry) == 1


def _first_of(entry: Json, keys: tuple[str, ...]) -> object:
    return next((entry[key] for key in keys if key in entry), None)
