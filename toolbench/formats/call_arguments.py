"""Reading the arguments that a model wrote. They are parsed as data and never run."""

import ast
import json
import warnings
from contextlib import suppress
from typing import Any

from toolbench.core.files import tamed
from toolbench.core.types import Call

UNREADABLE = (ValueError, TypeError, SyntaxError, RecursionError, MemoryError)
"""What the parsers of JSON and Python raise on a model's text."""

_SOURCE = "model text"
_LONGEST_PYTHON = 50_000  # characters

warnings.filterwarnings("ignore", module=_SOURCE)  # a model's bad escapes are not the user's concern


def make_call(name: str, arguments: object, call_id: str = "", from_text: bool = False) -> Call:
    """A call that counts whatever its arguments are: absent, an object, JSON text, or broken."""
    written = _as_text(arguments)
    parsed = leading_value(written) if from_text else _strict_value(written)
    if not isinstance(parsed, dict):
        parsed = None
    return Call(name, parsed, written, call_id, from_text)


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
    """The value of a Python literal, as JSON would hold it."""
    as_json = json.dumps(ast.literal_eval(node))
    return tamed(json.loads(as_json))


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
