"""The operations of an OpenAPI 3 document, as tools."""

import re
from collections.abc import Iterator

from toolbench.core.names import distinct
from toolbench.core.types import Json
from toolbench.formats.tools.references import as_object, follow, self_contained

_METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace", "query")
_FLAT = {"type", "properties", "required", "description", "title", "example", "examples", "xml", "additionalProperties"}


def operations(document: Json) -> Iterator[Json]:
    """A name, a description and parameters for each. Raises ValueError."""
    if not str(document.get("openapi")).startswith("3"):
        raise ValueError("only OpenAPI 3 is read; convert this Swagger 2 document first")

    paths = as_object(document.get("paths") or {}, "paths")
    for path, item in paths.items():
        if not path.startswith("x-"):
            yield from _operations_at(document, path, follow(document, item or {}, path))


def _operations_at(document: Json, path: str, path_item: Json) -> Iterator[Json]:
    for method, operation in path_item.items():
        if method not in _METHODS:
            continue

        route = f"{method} {path}"
        try:
            yield _tool(document, route, as_object(operation, "it"), path_item)
        except (TypeError, AttributeError, KeyError) as error:
            raise ValueError(f"{route}: its parameters or body are not valid OpenAPI") from error
        except ValueError as error:
            raise ValueError(f"{route}: {error}") from error


def _tool(document: Json, route: str, operation: Json, path_item: Json) -> Json:
    inputs = _parameter_schema(document, operation, path_item)
    if operation.get("requestBody"):
        _add_body(inputs, document, operation["requestBody"])

    return {
        "name": operation.get("operationId") or re.sub(r"\W+", "_", route).strip("_"),
        "description": _description(operation, path_item),
        "parameters": self_contained(document, inputs),
    }


def _description(operation: Json, path_item: Json) -> str:
    paragraphs = []
    for key in ("summary", "description"):
        text = str(operation.get(key) or path_item.get(key) or "").strip()
        if text and text not in paragraphs:
            paragraphs.append(text)
    return "\n\n".join(paragraphs)


def _parameter_schema(document: Json, operation: Json, path_item: Json) -> Json:
    """An operation's own parameter replaces its path's parameter of the same name and place."""
    parameters = {}
    for owner in (path_item, operation):
        for listed in owner.get("parameters") or ():
            parameter = follow(document, listed, "a parameter")
            parameters[str(parameter["name"]), parameter.get("in")] = parameter

    properties = {}
    required = []
    for (name, place), parameter in parameters.items():
        key = f"{name}_{place}" if name in properties else name
        properties[key] = _described_schema(parameter)
        if parameter.get("required") or place == "path":
            required.append(key)
    return {"type": "object", "properties": properties, "required": required}


def _add_body(inputs: Json, document: Json, request_body: object) -> None:
    """The fields of a flat body stand beside the parameters. Any other body is one input."""
    body = follow(document, request_body, "the body")
    schema = follow(document, _described_schema(body), "the body")
    fields = schema.get("properties")

    if fields and _is_flat(schema) and fields.keys().isdisjoint(inputs["properties"]):
        inputs["properties"] |= fields
        inputs["required"] += schema.get("required") or ()
        return

    *_, key = distinct([*inputs["properties"], "body"], "_")
    inputs["properties"][key] = _described_schema(body)
    if body.get("required"):
        inputs["required"].append(key)


def _is_flat(schema: Json) -> bool:
    """Whether its fields say all that it says."""
    has_plain_keys = all(key in _FLAT or key.startswith("x-") for key in schema)
    return has_plain_keys and not schema.get("additionalProperties")


def _described_schema(holder: Json) -> Json:
    """The schema of a parameter or a body, with the holder's description."""
    media = _preferred_media(holder.get("content") or {})
    schema = holder.get("schema") or media.get("schema")

    described = dict(schema) if isinstance(schema, dict) else {}
    if holder.get("description"):
        described["description"] = holder["description"]
    return described


def _preferred_media(content: Json) -> Json:
    """The entry for JSON, or else the first."""
    as_json = [media for kind, media in content.items() if "json" in kind]
    preferred = next(iter(as_json or content.values()), None)
    return preferred or {}
