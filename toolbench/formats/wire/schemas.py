"""The least change to a tool's schema that a strict provider will accept."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from toolbench.core.types import Json

_MAX_INLINED = 1000  # references can multiply exponentially
_COMBINATORS = ("allOf", "anyOf", "oneOf")
_GEMINI_KEYWORDS = {
    *("type", "format", "title", "description", "nullable", "enum", "default", "example", "items", "properties"),
    *("required", "anyOf", "additionalProperties", "pattern", "propertyOrdering", "minimum", "maximum"),
    *(bound + what for bound in ("min", "max") for what in ("Items", "Length", "Properties")),
}


@dataclass(frozen=True)
class Dialect:
    rewrite: Callable[[Json], Json]
    legal_parameter: re.Pattern[str]

    def adapt(self, schema: Json) -> tuple[Json, dict[str, str]]:
        """The schema to send, and the new name of each parameter that needed one."""
        schema = self.rewrite(schema)
        properties, renamed = _map(schema, "properties"), dict[str, str]()
        for name in (name for name in properties if not self.legal_parameter.fullmatch(name)):
            stem = re.sub(r"^(?=\d|$)", "_", re.sub(r"[^A-Za-z0-9_]", "_", name))[:58]
            new, number = stem, 1
            while new in properties or new in renamed.values():
                new = f"{stem}_{(number := number + 1)}"
            renamed[name] = new
        if renamed:
            schema = {**schema, "properties": {renamed.get(name, name): value for name, value in properties.items()}}
            if "required" in schema:
                schema["required"] = [renamed.get(name, name) for name in _list(schema, "required")]
        return schema, renamed


class _References:
    def __init__(self, root: Json) -> None:
        self._root, self._left = root, _MAX_INLINED

    def follow(self, node: Json, path: tuple[str, ...]) -> tuple[Json, tuple[str, ...]]:
        """`node` with its reference replaced by the target. One that is already on `path` becomes any object."""
        while isinstance(reference := node.get("$ref"), str):
            self._left -= 1
            target = None if reference in path or self._left < 0 or len(path) > 20 else self._find(reference)
            node = {**(target or {"type": "object"}), **{key: node[key] for key in node if key != "$ref"}}
            path += (reference,)
        return node, path

    def merge(self, node: Json, path: tuple[str, ...], combinators: tuple[str, ...]) -> tuple[Json, tuple[str, ...]]:
        """One schema with the properties of all branches. Of alternatives, only what each requires is required."""
        node, path = self.follow(node, path)
        merged, followed = {key: node[key] for key in node if key not in combinators}, path
        for combinator in combinators:
            needs = []
            for entry in (entry for entry in _list(node, combinator) if isinstance(entry, dict)):
                branch, branch_path = self.merge(entry, path, combinators)
                followed += branch_path[len(path) :]
                needs.append(_list(branch, "required"))
                if properties := _map(branch, "properties") | _map(merged, "properties"):
                    merged["properties"] = properties
                merged = {key: branch[key] for key in branch if key != "required"} | merged
            names = [name for need in needs for name in need if combinator == "allOf" or all(name in n for n in needs)]
            if names:
                merged["required"] = list(dict.fromkeys(map(str, _list(merged, "required") + names)))
        return merged, followed

    def _find(self, reference: str) -> Json | None:
        node: Any = self._root if reference.startswith("#") else None
        for step in reference.split("/")[1:]:
            node = node.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(node, dict) else None
        return node if isinstance(node, dict) else None


def _plain_root(schema: Json) -> Json:
    return _References(schema).merge(schema, ("#",), _COMBINATORS)[0] | {"type": "object"}


def _openapi_subset(schema: Json) -> Json:
    references = _References(schema)

    def convert(node: object, path: tuple[str, ...]) -> Json:
        if not isinstance(node, dict):
            return {}
        node, path = references.merge(node, path, ("allOf",))
        if "const" in node:
            node["enum"] = [node["const"]]
        if "oneOf" in node:
            node["anyOf"] = _list(node, "anyOf") + _list(node, "oneOf")
        if isinstance(node.get("type"), list):
            kinds = [{"type": kind} for kind in node["type"] if kind != "null"]
            if "null" in node.pop("type"):
                node["nullable"] = True
            node |= kinds[0] if len(kinds) == 1 else {"anyOf": kinds}
        result = {key: value for key, value in node.items() if key in _GEMINI_KEYWORDS}
        if "properties" in result:
            result["properties"] = {name: convert(value, path) for name, value in _map(node, "properties").items()}
        if "anyOf" in result:
            result["anyOf"] = [convert(branch, path) for branch in _list(node, "anyOf")]
        for key in ("items", "additionalProperties"):
            if isinstance(result.get(key), dict | list):
                result[key] = convert(result[key], path)
        return result

    return convert(schema, ("#",))


def _map(node: Json, key: str) -> Json:
    return value if isinstance(value := node.get(key), dict) else {}


def _list(node: Json, key: str) -> list[Any]:
    return value if isinstance(value := node.get(key), list) else []


ANTHROPIC = Dialect(_plain_root, re.compile(r"[a-zA-Z0-9_.-]{1,64}"))
GEMINI = Dialect(_openapi_subset, re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,63}"))
