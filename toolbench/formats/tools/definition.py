"""One tool's definition, under whichever keys its author used. Keys are compared as `plain_key` spells them."""

import json
from typing import Any, NamedTuple

from toolbench.core.types import Json
from toolbench.formats.tool_schema import foreign_keywords, object_schema
from toolbench.formats.tools.unread import has_content, plain_key

_WRAPPERS = ("function", "toolspec", "custom")  # Chat Completions, Bedrock, and Chat Completions' free-text tool
_DESCRIPTIONS = ("description", "desc")
_SCHEMAS = ("inputschema", "parameters", "parametersjsonschema")
_FIRST_SCHEMAS = ("inputSchema", "input_schema", "parameters", "parametersJsonSchema")
# A call or a prompt has some of these too, so they alone do not make an object a tool.
_LOOSE_SCHEMAS = ("arguments", "args", "params", "inputs", "argsschema", "parametersschema", "schema")
# What the formats define for the client's use. A model that chooses a tool is not shown it.
_LABELS = ("type", "id", "title", "strict")
_FOR_THE_CLIENT = {
    *_LABELS,
    *("annotations", "outputschema", "meta", "icons", "execution"),
    *("cachecontrol", "deferloading", "allowedcallers", "eagerinputstreaming"),
    *("behavior", "response", "responsejsonschema", "created", "createdat"),
}


class ToolDefinition(NamedTuple):
    name: str
    description: str
    parameters: Json
    unread: list[str]  # the keys whose content the model will not get as their author meant it


class FirstReading(NamedTuple):
    description: str
    parameters: Json


def first_reading(tool: Json) -> FirstReading:
    """What the first release took from a definition. It knew few keys, and each in one spelling."""
    known = unwrapped(tool) or tool
    schemas = [known.get(key) for key in _FIRST_SCHEMAS]
    schema = next((each for each in schemas if each and isinstance(each, dict)), None)
    return FirstReading(str(known.get("description") or ""), object_schema(schema))


def read_definition(tool: Json) -> ToolDefinition:
    """Raises ValueError."""
    fields = _fields(tool)
    names = _under(fields, ("name",))
    name = names[0].value if names else None
    if not isinstance(name, str) or not name.strip():
        raise ValueError("a tool needs a name")

    descriptions = _under(fields, _DESCRIPTIONS)
    description = descriptions[0].value if descriptions else ""
    if not isinstance(description, str):
        raise ValueError(f"the description of {name} should be text")

    schemas = _under(fields, _SCHEMAS) + _loose_schemas(fields)
    try:
        parameters = object_schema(schemas[0].value if schemas else None)
    except ValueError as error:
        raise ValueError(f"the parameters of {name} {error}") from error

    read = [field for found in (names, descriptions, schemas) for field in found if field.value == found[0].value]
    others = [field for field in fields if field not in read]
    has_own_schema = bool(schemas)
    unread = [field.key for field in others if _may_matter(field, bool(description), has_own_schema)]
    unread += [f"{schemas[0].key}.{keyword}" for keyword in foreign_keywords(parameters)]
    return ToolDefinition(name, description, parameters, unread)


def unwrapped(tool: Json) -> Json | None:
    """What a wrapper such as {"function": {...}} holds."""
    for key, value in tool.items():
        if plain_key(key) in _WRAPPERS and isinstance(value, dict):
            return value
    return None


def has_name(value: Json) -> bool:
    return "name" in map(plain_key, value)


def has_schema(value: Json) -> bool:
    return any(plain_key(key) in _SCHEMAS for key in value)


def is_tool_part(key: str) -> bool:
    return plain_key(key) in (*_DESCRIPTIONS, *_SCHEMAS, *_LOOSE_SCHEMAS, "properties", "json")


def resembles_a_tool(value: Json) -> bool:
    fields = [_Field(key, item) for key, item in value.items()]
    is_described = bool(_under(fields, _DESCRIPTIONS))
    if has_schema(value):
        return is_described or has_name(value)
    return is_described and bool(_loose_schemas(fields))


class _Field(NamedTuple):
    key: str  # as it was written
    value: Any


def _fields(tool: Json) -> list[_Field]:
    """Those that hold something. What stands beside a wrapper's content belongs to the tool too."""
    inner = unwrapped(tool)
    beside = [(key, value) for key, value in tool.items() if value is not inner]
    pairs = [*(inner or {}).items(), *beside]
    return [_Field(key, value) for key, value in pairs if has_content(value)]


def _under(fields: list[_Field], keys: tuple[str, ...]) -> list[_Field]:
    return [field for key in keys for field in fields if plain_key(field.key) == key]


def _loose_schemas(fields: list[_Field]) -> list[_Field]:
    return [field for field in _under(fields, _LOOSE_SCHEMAS) if has_content(field.value) and _is_schema(field.value)]


def _is_schema(value: object) -> bool:
    try:
        return not foreign_keywords(object_schema(value))
    except ValueError:
        return False


def _may_matter(field: _Field, has_description: bool, has_own_schema: bool) -> bool:
    """A key that is meant for the client matters only if it may hold what the tool lacks."""
    key = plain_key(field.key)
    if key not in _FOR_THE_CLIENT or (key in _LABELS and isinstance(field.value, dict | list)):
        return True
    if key == "annotations" and isinstance(field.value, dict) and any(map(is_tool_part, field.value)):
        return True

    text = json.dumps(field.value, separators=(",", ":"))
    may_describe = " " in text
    may_hold_parameters = '"properties":' in text or '"name":' in text or '"type":"string"' in text
    return (may_describe and not has_description) or (may_hold_parameters and not has_own_schema)
