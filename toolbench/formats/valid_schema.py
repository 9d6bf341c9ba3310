"""A tool's schema as valid JSON Schema, where its author wrote a dialect or made a common slip."""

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
    result: Json = _repaired(schema)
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


def _repaired(node: Any) -> Any:
    if isinstance(node, str):  # a type's name in place of a schema
        node = {"type": node}
    if node is None or node == []:  # PHP writes an empty object as []
        return {}
    if isinstance(node, list):
        return [_repaired(item) for item in node]
    if not isinstance(node, dict):
        return node

    schema = _with_known_keywords(node)
    schema = _with_required_listed(schema)
    schema = _with_known_type(with_numeric_bounds(schema))
    return {keyword: _under(keyword, value) for keyword, value in schema.items()}


def _under(keyword: str, value: Any) -> Any:
    if keyword in _MAPS and (isinstance(value, dict) or value == []):
        return {name: _repaired(entry) for name, entry in dict(value).items()}
    if keyword in _BRANCHES and isinstance(value, list):
        return [_repaired(branch) for branch in value]
    if keyword in _SINGLES:
        return _repaired(value)
    if keyword in _COUNTS and isinstance(value, str) and value.isdecimal():  # Gemini's REST API quotes them
        return int(value)
    return value


def _with_known_keywords(node: Json) -> Json:
    schema = {}
    for keyword, value in node.items():
        if value is not None or keyword in _MAY_BE_NULL:
            schema[_SNAKE_CASE.get(keyword, keyword)] = value

    if arguments := list_at(schema, "properties"):
        with suppress(ValueError):
            schema["properties"] = from_arguments(arguments)["properties"]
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
