"""A tool's schema as valid JSON Schema, where its author wrote a dialect or made a common slip."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from toolbench.core.types import Json
from toolbench.formats.tool_schema import TYPE_NAMES, from_arguments, list_at, map_at

_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
_MAPS = ("properties", "patternProperties", "$defs", "definitions")
_BRANCHES = ("allOf", "anyOf", "oneOf", "prefixItems")
_SINGLES = ("items", "additionalProperties", "not", "if", "then", "else", "contains")
_COUNTS = ("minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties")
_MAY_BE_NULL = ("default", "const")
# As Gemini's SDK for Python writes them.
_SNAKE_CASE = {
    "any_of": "anyOf",
    "additional_properties": "additionalProperties",
    **{f"{keyword[:3]}_{keyword[3:].lower()}": keyword for keyword in _COUNTS},
}


def valid_schema(schema: Json) -> Json:
    """A schema that is valid already comes back equal, and in the same order."""
    schema = _with_known_keywords(schema)
    schema = _with_required_listed(schema)
    schema = _with_known_type(with_numeric_bounds(schema))
    return with_subschemas(schema, _as_schema)


def with_subschemas(schema: Json, change: Callable[[Any], Any]) -> Json:
    """With `change` applied to whatever stands directly in it in the place of a schema."""
    result = dict(schema)
    for keyword, value in schema.items():
        if keyword in _MAPS and isinstance(value, dict):
            result[keyword] = {name: change(entry) for name, entry in value.items()}
        elif keyword in _SINGLES and not (value and isinstance(value, list)):
            result[keyword] = change(value)
        elif keyword in (*_BRANCHES, "items") and isinstance(value, list):
            result[keyword] = [change(entry) for entry in value]
    return result


def with_properties(schema: Json) -> Json:
    """Providers want the top level to say that it is an object, and to list its properties even if it has none."""
    if any(keyword in schema for keyword in ("$ref", *_BRANCHES)):
        return schema
    defaults: Json = {"type": "object", "properties": {}}
    return schema | {keyword: value for keyword, value in defaults.items() if keyword not in schema}


def with_numeric_bounds(schema: Json) -> Json:
    """OpenAPI 3.0 and draft 4 flag a bound as exclusive. Today's JSON Schema gives the exclusive bound itself."""
    result = dict(schema)
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(result.get(exclusive), bool):
            is_exclusive = result.pop(exclusive)
            if is_exclusive and bound in result:
                result[exclusive] = result.pop(bound)
    return result


def with_remark(schema: Json, remark: str) -> Json:
    """For what a keyword cannot say."""
    description = f"{schema.get('description') or ''} {remark}".strip()
    return {**schema, "description": description}


def _as_schema(value: object) -> Json | bool:
    if isinstance(value, bool):
        return value
    if isinstance(value, str):  # a type's name
        return valid_schema({"type": value})
    if isinstance(value, dict):
        return valid_schema(value)
    return {"examples": [value]} if value else {}


def _with_known_keywords(node: Json) -> Json:
    schema: Json = {}
    for written, value in node.items():
        keyword = _SNAKE_CASE.get(written, written)
        if keyword in _MAPS and value == []:  # PHP writes an empty object so
            value = {}
        if keyword in _COUNTS and isinstance(value, str) and value.isdecimal():  # Gemini's REST API quotes them
            value = int(value)
        if value is not None or keyword in _MAY_BE_NULL:
            schema[keyword] = value

    if arguments := list_at(schema, "properties"):
        with suppress(ValueError):  # the provider will say what is wrong
            listed = from_arguments(arguments)
            schema["properties"] = listed["properties"]
            marked = [entry["name"] for entry in arguments if entry.get("required") is True]
            schema["required"] = list_at(schema, "required") + marked
    return schema


def _with_required_listed(schema: Json) -> Json:
    """Draft 3 says `required: true` in a property's own schema."""
    given = schema.get("required")
    properties = map_at(schema, "properties")
    marked = [name for name in properties if map_at(properties, name).get("required") is True]
    listed = [given] if isinstance(given, str) else list_at(schema, "required")
    names = list(dict.fromkeys(map(str, listed + marked)))

    if names or isinstance(given, list):
        return {**schema, "required": names}
    return {keyword: value for keyword, value in schema.items() if keyword != "required"}


def _with_known_type(schema: Json) -> Json:
    declared = schema.get("type")
    if declared is None or declared in _TYPES:
        return schema

    written = [str(name) for name in (declared if isinstance(declared, list) else [declared])]
    names = [TYPE_NAMES.get(name.lower(), name.lower()) for name in written]
    if names and all(name in _TYPES for name in names):
        return {**schema, "type": list(dict.fromkeys(names)) if isinstance(declared, list) else names[0]}

    untyped = {keyword: value for keyword, value in schema.items() if keyword != "type"}
    is_any = None in names or not names
    return untyped if is_any else with_remark(untyped, f"Type: {' or '.join(written)}.")
