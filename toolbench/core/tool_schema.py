"""The shapes in which files give a tool's parameters."""

from toolbench.core.types import Json


def object_schema(value: object) -> Json:
    """A JSON Schema as it is; nothing, or a bare map of properties, as the object schema that it stands for."""
    if value is None or value == {}:
        return {"type": "object", "properties": {}}
    if not isinstance(value, dict):
        raise ValueError("should be a JSON Schema object")
    if not all(isinstance(entry, dict) for entry in value.values()) or _is_schema_of_maps(value):
        return value
    return {"type": "object", "properties": value}


def _is_schema_of_maps(value: Json) -> bool:
    """Tell {"properties": {"a": {...}}} from a map with one parameter that is called "properties"."""
    maps = ("properties", "$defs", "definitions")
    return value.keys() <= set(maps) and all(isinstance(item, dict) for key in value for item in value[key].values())
