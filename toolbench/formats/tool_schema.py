"""The shapes in which files give a tool's parameters."""

from typing import Any

from toolbench.core.types import Json

# BFCL writes the types of Python, Java and JavaScript. None stands for any type.
TYPE_NAMES = {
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
_OBJECT_KEYWORDS = {
    *("type", "title", "description", "default", "example", "examples", "nullable", "deprecated", "definitions"),
    *("properties", "required", "additionalProperties", "patternProperties", "unevaluatedProperties"),
    *("propertyNames", "minProperties", "maxProperties", "dependencies", "dependentRequired", "dependentSchemas"),
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else"),
    *("optional", "propertyOrdering", "property_ordering", "strict"),  # ToolBench's, Gemini's and OpenAI's own
}


def object_schema(value: object) -> Json:
    """A JSON Schema as it is; nothing, a list of arguments or a bare map of them, as the schema that it stands for."""
    if value is None or value == {}:
        return {"type": "object", "properties": {}}
    if isinstance(value, list):
        return from_arguments(value)
    if not isinstance(value, dict):
        raise ValueError("should be a JSON Schema object")

    if value.keys() == {"json"} and _is_object_schema(value["json"]):  # Bedrock's wrapper
        return object_schema(value["json"])
    if value.get("type") == "dict":
        return dict(_from_bfcl(value))
    if _is_bare_map(value):
        return {"type": "object", "properties": value}
    return value


def from_arguments(arguments: list[Any]) -> Json:
    """Docker's MCP registry marks the optional arguments. A list that says `required` of any marks the others."""
    if not all(isinstance(entry, dict) and isinstance(entry.get("name"), str) for entry in arguments):
        raise ValueError("should be a JSON Schema object, or a list of arguments that each have a name")

    properties = {entry["name"]: _argument_schema(entry) for entry in arguments}
    if len(properties) < len(arguments):
        raise ValueError("list one name twice")

    unmarked_is_required = not any(isinstance(entry.get("required"), bool) for entry in arguments)
    required = [entry["name"] for entry in arguments if _is_required(entry, unmarked_is_required)]
    schema = {"type": "object", "properties": properties}
    return {**schema, "required": required} if required else schema


def foreign_keywords(schema: Json) -> list[str]:
    """The keys of an object's schema that mean nothing there, such as a misspelt `properties`."""
    unknown = [key for key in schema if key not in _OBJECT_KEYWORDS and not key.startswith(("$", "x-"))]
    return [key for key in unknown if schema[key] is not None]


def _is_object_schema(value: object) -> bool:
    return isinstance(value, dict) and (value.get("type") == "object" or "properties" in value)


def _argument_schema(entry: Json) -> Json:
    schema = {}
    for key, value in entry.items():
        is_mark = key in ("required", "optional") and isinstance(value, bool)
        if key == "name" or is_mark or (key in ("type", "desc") and not value):
            continue
        is_description = key == "desc" and "description" not in entry
        schema["description" if is_description else key] = value
    return schema


def _is_required(entry: Json, unmarked: bool) -> bool:
    if isinstance(entry.get("required"), bool):
        return bool(entry["required"])
    if isinstance(entry.get("optional"), bool):
        return not entry["optional"]
    return unmarked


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
    kinds = _PYTHON_TYPES.get(declared.lower()) if isinstance(declared, str) else None  # Gemini writes capitals
    return kinds is None or type(value) in kinds  # isinstance would take True for an integer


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
        result["type"] = TYPE_NAMES.get(lowered, lowered)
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
