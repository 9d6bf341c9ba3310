"""The operations of an OpenAPI 3 document, as tools."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from toolbench.core.names import distinct
from toolbench.core.types import Json

_METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace", "query")
_DATA = ("example", "examples", "default", "const", "enum")  # a "$ref" in these is not a reference
_SCHEMA_MAPS = ("properties", "patternProperties", "$defs", "definitions")
_FLAT = {"type", "properties", "required", "description", "title", "example", "examples", "xml", "additionalProperties"}


def operations(document: Json) -> Iterator[Json]:
    """A name, a description and parameters for each. Raises ValueError."""
    if not str(document.get("openapi")).startswith("3"):
        raise ValueError("only OpenAPI 3 is read; convert this Swagger 2 document first")
    for path, item in _object(document.get("paths") or {}, "paths").items():
        shared = {} if path.startswith("x-") else _follow(document, item or {}, path)
        for method in (key for key in shared if key in _METHODS):
            try:
                yield _operation(document, f"{method} {path}", _object(shared[method], "it"), shared)
            except (TypeError, AttributeError, KeyError) as error:
                raise ValueError(f"{method} {path}: its parameters or body are not valid OpenAPI") from error
            except ValueError as error:
                raise ValueError(f"{method} {path}: {error}") from error


def _operation(document: Json, route: str, operation: Json, shared: Json) -> Json:
    listed = [
        _follow(document, p, "a parameter") for owner in (shared, operation) for p in owner.get("parameters") or ()
    ]
    properties, required = dict[str, Any](), list[str]()
    for (name, place), parameter in {(str(p["name"]), p.get("in")): p for p in listed}.items():
        key = f"{name}_{place}" if name in properties else name
        properties[key] = _described(parameter)
        required += [key] if parameter.get("required") or place == "path" else []
    if operation.get("requestBody"):
        body = _follow(document, operation["requestBody"], "the body")
        schema = _follow(document, _described(body), "the body")
        fields = schema.get("properties") or {}
        is_flat = all(key in _FLAT or key.startswith("x-") for key in schema) and not schema.get("additionalProperties")
        if fields and is_flat and not fields.keys() & properties.keys():
            properties, required = properties | fields, required + list(schema.get("required") or ())
        else:
            key = distinct([*properties, "body"], "_")[-1]
            properties[key], required = _described(body), required + [key] * bool(body.get("required"))
    texts = dict.fromkeys(
        str(operation.get(key) or shared.get(key) or "").strip() for key in ("summary", "description")
    )
    return {
        "name": operation.get("operationId") or re.sub(r"\W+", "_", route).strip("_"),
        "description": "\n\n".join(filter(None, texts)),
        "parameters": _self_contained(document, {"type": "object", "properties": properties, "required": required}),
    }


def _described(holder: Json) -> Json:
    """The schema of a parameter or a body, with the holder's description."""
    content = holder.get("content") or {}
    media = next((content[kind] for kind in content if "json" in kind), next(iter(content.values()), None))
    schema = holder.get("schema") or (media or {}).get("schema")
    described = {"description": holder["description"]} if holder.get("description") else {}
    return {**(schema if isinstance(schema, dict) else {}), **described}


def _self_contained(document: Json, schema: Json) -> Json:
    """What the schema refers to moves under its own $defs. Nothing is inlined, so a cycle costs nothing."""
    names: dict[str, str] = {}
    pending: list[str] = []

    def rewritten(value: Any) -> Any:
        if isinstance(value, list):
            return [rewritten(item) for item in value]
        return {key: entry(key, item) for key, item in value.items()} if isinstance(value, dict) else value

    def entry(key: str, value: Any) -> Any:
        if key == "$ref" and isinstance(value, str):
            if value not in names:
                name = re.sub(r"[^\w.-]+", "_", value.removeprefix("#/components/schemas/"))
                names[value] = f"{name}_{len(names)}" if name in names.values() else name
                pending.append(value)
            return f"#/$defs/{names[value]}"
        if key in _SCHEMA_MAPS and isinstance(value, dict):
            return {name: rewritten(item) for name, item in value.items()}
        return value if key in _DATA or key.startswith("x-") else rewritten(value)

    result: Json = rewritten(schema)
    for reference in pending:  # grows as it goes
        result.setdefault("$defs", {})[names[reference]] = rewritten(_target(document, reference))
    return result


def _follow(document: Json, value: object, what: str) -> Json:
    seen, found = set(), _object(value, what)
    while isinstance(reference := found.get("$ref"), str):
        if reference in seen:
            raise ValueError(f"the reference {reference} leads back to itself")
        seen.add(reference)
        found = _object(_target(document, reference), reference) | {k: v for k, v in found.items() if k != "$ref"}
    return found


def _target(document: Json, reference: str) -> Any:
    if not reference.startswith("#"):
        raise ValueError(f"{reference} is in another file; bundle the document into one file first")
    value: Any = document
    try:
        for part in unquote(reference).split("/")[1:]:
            value = value[int(part) if isinstance(value, list) else part.replace("~1", "/").replace("~0", "~")]
    except (LookupError, TypeError, ValueError):
        raise ValueError(f"the reference {reference} points at nothing") from None
    return value


def _object(value: object, what: str) -> Json:
    if not isinstance(value, dict):
        raise ValueError(f"{what} should be an object")
    return value
