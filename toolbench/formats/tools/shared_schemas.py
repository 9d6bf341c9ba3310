"""The schemas that the operations of an OpenAPI document share, as JSON Schema for a request.

Each is rewritten once, and joins a tool's `$defs` only when that tool is used. Nothing is inlined, so a cycle costs
nothing. A fault in the document raises ValueError.
"""

import re
from collections import deque
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from toolbench.core.digests import digest
from toolbench.core.types import Json
from toolbench.formats.tool_schema import list_at, map_at
from toolbench.formats.tools.references import target
from toolbench.formats.valid_schema import with_numeric_bounds

_DATA = ("example", "examples", "default", "const", "enum")  # a "$ref" in these is not a reference
_SCHEMA_MAPS = ("properties", "patternProperties", "$defs", "definitions")  # their keys are names, not keywords


class SharedSchemas:
    def __init__(self, document: Json) -> None:
        self._document = document
        self._names: dict[str, str] = {}  # by reference
        self._waiting: deque[str] = deque()  # references whose targets are not rewritten yet
        self._definitions: Json = {}
        self._needs: dict[str, list[str]] = {}  # the names that each definition refers to

    def adopt(self, properties: Json) -> tuple[Json, "Referred | None"]:
        """A tool's properties with their references pointed into `$defs`, and what has to go there."""
        names: list[str] = []
        rewritten = {name: self._rewritten(schema, names) for name, schema in properties.items()}

        while self._waiting:
            reference = self._waiting.popleft()
            name = self._names[reference]
            self._definitions[name] = self._rewritten(target(self._document, reference), self._needs[name])
        return rewritten, Referred(self, names) if names else None

    def reachable_from(self, names: list[str]) -> Json:
        found = {}
        waiting = deque(names)
        while waiting:
            name = waiting.popleft()
            if name not in found:
                found[name] = self._definitions[name]
                waiting += self._needs[name]
        return found

    @cached_property
    def digest(self) -> str:
        """For use once every operation is read."""
        return digest(self._definitions)

    def _rewritten(self, value: Any, met: list[str]) -> Any:
        """Adds the names that it refers to to `met`."""
        if isinstance(value, list):
            return [self._rewritten(item, met) for item in value]
        if not isinstance(value, dict):
            return value

        schema = with_numeric_bounds(without_read_only(self._document, value))
        return {key: self._under(key, item, met) for key, item in schema.items()}

    def _under(self, key: str, value: Any, met: list[str]) -> Any:
        if key == "$ref" and isinstance(value, str):
            met.append(self._name(value))
            return f"#/$defs/{met[-1]}"
        if key in _SCHEMA_MAPS and isinstance(value, dict):
            return {name: self._rewritten(schema, met) for name, schema in value.items()}
        if key in _DATA or key.startswith("x-"):
            return value
        return self._rewritten(value, met)

    def _name(self, reference: str) -> str:
        if reference not in self._names:
            name = re.sub(r"[^\w.-]+", "_", reference.removeprefix("#/components/schemas/"))
            while name in self._needs:
                name = f"{name}_{len(self._names)}"
            self._names[reference] = name
            self._needs[name] = []
            self._waiting.append(reference)
        return self._names[reference]


class Referred(NamedTuple):
    """The shared schemas that one operation names."""

    schemas: SharedSchemas
    names: list[str]

    def definitions(self) -> Json:
        return self.schemas.reachable_from(self.names)


def without_read_only(document: Json, schema: Json) -> Json:
    """A read-only property is not sent in a request, and is required only of a response."""
    inline_branches = [branch for branch in list_at(schema, "allOf") if isinstance(branch, dict)]
    if not any("properties" in part or "required" in part for part in (schema, *inline_branches)):
        return schema

    read_only = set()
    for part in _parts(document, schema):
        for name, entry in map_at(part, "properties").items():
            if any(each.get("readOnly") is True for each in _parts(document, entry)):
                read_only.add(name)
    return _without(schema, read_only) if read_only else schema


def _parts(document: Json, schema: object) -> Iterator[Json]:
    """The schema, what it refers to, and the branches of its `allOf`: all that holds for one value."""
    waiting = [schema]
    seen = set()
    while waiting:
        part = waiting.pop()
        if isinstance(part, dict) and id(part) not in seen:
            seen.add(id(part))
            yield part
            waiting += list_at(part, "allOf")
            if isinstance(part.get("$ref"), str):
                waiting.append(target(document, part["$ref"]))


def _without(schema: Any, names: set[str]) -> Any:
    if not isinstance(schema, dict):
        return schema

    result = dict(schema)
    if properties := map_at(schema, "properties"):
        result["properties"] = {name: entry for name, entry in properties.items() if name not in names}
    if required := list_at(schema, "required"):
        result["required"] = [name for name in required if name not in names]
    if branches := list_at(schema, "allOf"):
        result["allOf"] = [_without(branch, names) for branch in branches]
    return result
