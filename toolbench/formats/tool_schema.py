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
    **dict.fromkeys(["any", ""]),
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


def object_schema(value: object) -> Json:
    """A JSON Schema as it is; nothing, or a bare map of properties, as the object schema that it stands for."""
    if value is None or value == {}:
        return {"type": "object", "properties": {}}
    if not isinstance(value, dict):
        raise ValueError("should be a JSON Schema object")
    if value.get("type") == "dict":
        return dict(_from_bfcl(value))
    if not all(isinstance(entry, dict) for entry in value.values()) or _is_schema_of_maps(value):
        return value
    return {"type": "object", "properties": value}


def fits(arguments: Json | None, schema: Json) -> bool:
    """Whether the required arguments are there, and each has its declared type. Nothing deeper is checked."""
    properties, required = schema.get("properties"), schema.get("required")
    if arguments is None or (isinstance(required, list) and any(name not in arguments for name in required)):
        return False
    declared = properties if isinstance(properties, dict) else {}
    kinds = (
        (value, entry.get("type")) for key, value in arguments.items() if isinstance(entry := declared.get(key), dict)
    )
    return all(
        type(value) in _PYTHON_TYPES[kind] for value, kind in kinds if isinstance(kind, str) and kind in _PYTHON_TYPES
    )


def _from_bfcl(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    result = {key: _from_bfcl(value) if key == "items" else value for key, value in schema.items()}
    if isinstance(properties := schema.get("properties"), dict):
        result["properties"] = {name: _from_bfcl(entry) for name, entry in properties.items()}
    if isinstance(kind := schema.get("type"), str):
        result["type"] = _BFCL_TYPES.get(kind.lower(), kind.lower())
    return {key: value for key, value in result.items() if key != "type" or value}


def _is_schema_of_maps(value: Json) -> bool:
    """Tell {"properties": {"a": {...}}} from a map with one parameter that is called "properties"."""
    maps = ("properties", "$defs", "definitions")
    return value.keys() <= set(maps) and all(isinstance(item, dict) for key in value for item in value[key].values())
