"""The shapes in which files give a tool's parameters."""

from typing import Any

from toolbench.core.types import Json

# BFCL writes the types of Python, Java and JavaScript. None stands for any type.
_BFCL_TYPES = {
    **dict.fromkeys(["dict", "hashmap", "hashtable"], "object"),
    **dict.fromkeys(["list", "tuple", "arraylist", "queue", "stack"], "array"),
    **dict.fromkeys(["float", "double"], "number"),
    **dict.fromkeys(["int", "long", "short", "byte", "bigint"], "integer"),
    **dict.fromkeys(["str", "char"], "string"),
    **dict.fromkeys(["any", ""], None),
    "bool": "boolean",
}
_PYTHON_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
}
_MAPS_OF_SCHEMAS = {"properties", "$defs", "definitions"}


def object_schema(value: object) -> Json:
    """A JSON Schema as it is; nothing, or a bare map of properties, as the object schema that it stands for."""
    if value is None or value == {}:
        return {"type": "object", "properties": {}}
    if not isinstance(value, dict):
        raise ValueError("should be a JSON Schema object")

    if value.get("type") == "dict":
        return dict(_from_bfcl(value))
    if _is_bare_map(value):
        return {"type": "object", "properties": value}
    return value


def fits(arguments: Json | None, schema: Json) -> bool:
    """Whether the required arguments are there, and each has its declared type. Nothing deeper is checked."""
    if arguments is None:
        return False
    if any(name not in arguments for name in list_at(schema, "required")):
        return False

    properties = map_at(schema, "properties")
    for name, value in arguments.items():
        declared = map_at(properties, name).get("type")
        if not _has_type(value, declared):
            return False
    return True


def map_at(schema: Json, keyword: str) -> Json:
    """The keyword's value, or an empty map if it is absent or of another type."""
    value = schema.get(keyword)
    return value if isinstance(value, dict) else {}


def list_at(schema: Json, keyword: str) -> list[Any]:
    """The keyword's value, or an empty list if it is absent or of another type."""
    value = schema.get(keyword)
    return value if isinstance(value, list) else []


def _has_type(value: object, declared: object) -> bool:
    if not isinstance(declared, str) or declared not in _PYTHON_TYPES:
        return True
    return type(value) in _PYTHON_TYPES[declared]  # isinstance would take True for an integer


def _from_bfcl(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema

    result = dict(schema)
    if "items" in schema:
        result["items"] = _from_bfcl(schema["items"])
    if properties := map_at(schema, "properties"):
        result["properties"] = {name: _from_bfcl(entry) for name, entry in properties.items()}

    declared = schema.get("type")
    if isinstance(declared, str):
        lowered = declared.lower()
        result["type"] = _BFCL_TYPES.get(lowered, lowered)
    if not result.get("type"):
        result.pop("type", None)
    return result


def _is_bare_map(value: Json) -> bool:
    """Whether the keys are the names of parameters, and not a schema's keywords."""
    if not _holds_only_maps(value):
        return False
    if not value.keys() <= _MAPS_OF_SCHEMAS:
        return True

    # Tell {"properties": {"a": {...}}} from a map with one parameter that is called "properties".
    return not all(_holds_only_maps(entry) for entry in value.values())


def _holds_only_maps(value: Json) -> bool:
    return all(isinstance(entry, dict) for entry in value.values())
