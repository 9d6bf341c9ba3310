"""Reading the arguments that a model wrote. They are parsed as data and never run."""

import ast
import json
import warnings
from contextlib import suppress
from typing import Any

from toolbench.core.files import tamed
from toolbench.core.types import Call

# \w leaves out the vowel signs and other marks of Latin, Hebrew, Arabic and the scripts of southern Asia.
_MARKS = r"\u0300-\u036f\u05b0-\u05c7\u064b-\u065f\u0900-\u0eff\u1000-\u109f\u1780-\u17ff"
NAME_CHARACTER = rf"[\w{_MARKS}.^-]"
NAME = rf"[\w^]{NAME_CHARACTER}*"
"""The pattern of a tool's name."""

UNREADABLE = (ValueError, TypeError, SyntaxError, RecursionError, MemoryError)
"""What the parsers of JSON and Python raise on a model's text."""

_SOURCE = "model text"
_LONGEST_PYTHON = 50_000  # characters
_JSON_WORDS = {"true": True, "false": False, "null": None}

warnings.filterwarnings("ignore", module=_SOURCE)  # a model's bad escapes are not the user's concern


def make_call(name: str, arguments: object, call_id: str = "", from_text: bool = False) -> Call:
    """A call that counts whatever its arguments are: absent, an object, JSON text, or broken."""
    written = _as_text(arguments)
    parsed = leading_value(written) if from_text else _strict_value(written)
    if not isinstance(parsed, dict):
        parsed = None
    return Call(name, parsed, written, call_id, from_text)


def text_call(name: str, arguments: object) -> Call:
    return make_call(name, arguments, from_text=True)


def unread_call(name: str, written: str) -> Call:
    """A call in a reply's text, whose arguments are broken or cut."""
    return Call(name, None, written, from_text=True)


def leading_value(text: str) -> Any:
    """The JSON value or Python literal that `text` starts with, else None."""
    text = text.strip()
    with suppress(*UNREADABLE):
        value, _ = json.JSONDecoder(strict=False).raw_decode(text)
        return tamed(value)

    last_bracket = max(text.rfind("}"), text.rfind("]"))
    with suppress(*UNREADABLE):
        expression = python_expression(text[: last_bracket + 1])
        return literal(expression)
    return None


def python_expression(text: str) -> ast.expr:
    if len(text) > _LONGEST_PYTHON:
        raise ValueError("too long")
    return ast.parse(text, _SOURCE, mode="eval").body


def literal(node: ast.expr) -> Any:
    """The value of a Python literal, as JSON would hold it. Models mix in JSON's true, false and null."""
    value = ast.literal_eval(_JsonWords().visit(node))
    return tamed(json.loads(json.dumps(value)))


class _JsonWords(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Constant(_JSON_WORDS[node.id]) if node.id in _JSON_WORDS else node


def _as_text(arguments: object) -> str:
    if arguments is None or arguments == "":
        return "{}"
    if isinstance(arguments, str):
        return arguments
    return json.dumps(arguments, ensure_ascii=False)


def _strict_value(text: str) -> Any:
    try:
        return tamed(json.loads(text))
    except UNREADABLE:
        return None
