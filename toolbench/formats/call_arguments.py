"""Reading the arguments that a model wrote. They are parsed as data and never run."""

import ast
import json
import warnings
from typing import Any

from toolbench.core.files import tamed
from toolbench.core.types import Call

_SOURCE = "model text"
_MAX_PYTHON = 50_000
UNREADABLE = (ValueError, TypeError, SyntaxError, RecursionError, MemoryError)

warnings.filterwarnings("ignore", module=_SOURCE)  # a model's bad escapes are not the user's concern


def make_call(name: str, arguments: object, call_id: str = "", from_text: bool = False) -> Call:
    """A call that counts whatever its arguments are: absent, an object, JSON text, or broken."""
    if arguments is None or arguments == "":
        arguments = {}
    raw = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    parsed = leading_value(raw) if from_text else _strict_value(raw)
    return Call(name, parsed if isinstance(parsed, dict) else None, raw, call_id, from_text)


def leading_value(text: str) -> Any:
    """The JSON value or Python literal that `text` starts with, else None."""
    text = text.strip()
    try:
        return tamed(json.JSONDecoder(strict=False).raw_decode(text)[0])
    except UNREADABLE:
        pass
    try:
        return literal(python_expression(text[: max(text.rfind("}"), text.rfind("]")) + 1]))
    except UNREADABLE:
        return None


def python_expression(text: str) -> ast.expr:
    if len(text) > _MAX_PYTHON:
        raise ValueError("too long")
    return ast.parse(text, _SOURCE, mode="eval").body


def literal(node: ast.expr) -> Any:
    return tamed(json.loads(json.dumps(ast.literal_eval(node))))


def _strict_value(text: str) -> Any:
    try:
        return tamed(json.loads(text))
    except UNREADABLE:
        return None
