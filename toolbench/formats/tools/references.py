"""The $ref pointers within one JSON document. A fault in the document raises ValueError."""

import re
from typing import Any
from urllib.parse import unquote

from toolbench.core.types import Json

_DATA = ("example", "examples", "default", "const", "enum")  # a "$ref" in these is not a reference
_SCHEMA_MAPS = ("properties", "patternProperties", "$defs", "definitions")  # their keys are names, not keywords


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
        found = as_object(_target(document, reference), reference) | beside
    return found


def self_contained(document: Json, schema: Json) -> Json:
    """What the schema refers to moves under its own $defs. Nothing is inlined, so a cycle costs nothing."""
    rewriter = _ReferenceRewriter()
    result: Json = rewriter.rewritten(schema)
    for reference, name in rewriter.met:  # grows as it goes
        definition = rewriter.rewritten(_target(document, reference))
        result.setdefault("$defs", {})[name] = definition
    return result


class _ReferenceRewriter:
    """Points each reference into $defs, under a name of its own."""

    def __init__(self) -> None:
        self.met: list[tuple[str, str]] = []  # each reference, with its name
        self._names: dict[str, str] = {}

    def rewritten(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.rewritten(item) for item in value]
        if isinstance(value, dict):
            return {key: self._under(key, item) for key, item in value.items()}
        return value

    def _under(self, key: str, value: Any) -> Any:
        if key == "$ref" and isinstance(value, str):
            return f"#/$defs/{self._name(value)}"
        if key in _SCHEMA_MAPS and isinstance(value, dict):
            return {name: self.rewritten(schema) for name, schema in value.items()}
        if key in _DATA or key.startswith("x-"):
            return value
        return self.rewritten(value)

    def _name(self, reference: str) -> str:
        if reference not in self._names:
            name = re.sub(r"[^\w.-]+", "_", reference.removeprefix("#/components/schemas/"))
            if name in self._names.values():
                name = f"{name}_{len(self._names)}"
            self._names[reference] = name
            self.met.append((reference, name))
        return self._names[reference]


def _target(document: Json, reference: str) -> Any:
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
