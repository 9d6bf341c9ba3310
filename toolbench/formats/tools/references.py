"""The $ref pointers within one JSON document. A fault in the document raises ValueError."""

from typing import Any
from urllib.parse import unquote

from toolbench.core.types import Json


def as_object(value: object, what: str) -> Json:
    if not isinstance(value, dict):
        raise ValueError(f"{what} should be an object")
    return value


def follow(document: Json, value: object, what: str) -> Json:
    """The object that `value` is or refers to. Keys beside a reference win over those of its target."""
    found = as_object(value, what)
    seen = set()
    while isinstance(found.get("$ref"), str):
        beside = dict(found)
        reference = beside.pop("$ref")
        if reference in seen:
            raise ValueError(f"the reference {reference} leads back to itself")

        seen.add(reference)
        found = as_object(target(document, reference), reference) | beside
    return found


def target(document: Json, reference: str) -> Any:
    if not reference.startswith("#"):
        raise ValueError(f"{reference} is in another file; bundle the document into one file first")

    _, *steps = unquote(reference).split("/")
    value: Any = document
    try:
        for step in steps:
            key = step.replace("~1", "/").replace("~0", "~")  # JSON Pointer's escapes
            value = value[int(step)] if isinstance(value, list) else value[key]
    except (LookupError, TypeError, ValueError):
        raise ValueError(f"the reference {reference} points at nothing") from None
    return value
