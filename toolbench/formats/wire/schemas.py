"""The least change to a tool's schema that a strict provider will accept."""

import json
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from toolbench.core.types import Json
from toolbench.formats.tool_schema import list_at, map_at
from toolbench.formats.valid_schema import with_remark, with_subschemas
from toolbench.formats.wire.inlining import ROOT, Inliner, Trail

_LONGEST_STEM = 58  # of a parameter's new name, which leaves room for a number
_ENUM_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean"}
_GEMINI_KEYWORDS = {
    *("type", "format", "title", "description", "nullable", "enum", "default", "example", "anyOf"),
    *("properties", "required", "additionalProperties", "propertyOrdering", "minProperties", "maxProperties"),
    *("items", "minItems", "maxItems"),
    *("pattern", "minLength", "maxLength"),
    *("minimum", "maximum"),
}


@dataclass(frozen=True)
class Dialect:
    """What one provider accepts."""

    rewrite: Callable[[Json], Json]
    legal_parameter: re.Pattern[str]

    def adapt(self, schema: Json) -> tuple[Json, dict[str, str]]:
        """The schema to send, and the new name of each parameter that needed one."""
        schema = self.rewrite(schema)
        properties = map_at(schema, "properties")

        new_names: dict[str, str] = {}
        for name in properties:
            if not self.legal_parameter.fullmatch(name):
                taken = {*properties, *new_names.values()}
                new_names[name] = _legal_name(name, taken)

        if new_names:
            schema = _renamed(schema, new_names)
        return schema, new_names


def _legal_name(name: str, taken: Collection[str]) -> str:
    stem = re.sub(r"[^A-Za-z0-9_]", "_", name)
    if not stem or stem[0].isdigit():
        stem = f"_{stem}"
    stem = stem[:_LONGEST_STEM]

    candidate = stem
    number = 1
    while candidate in taken:
        number += 1
        candidate = f"{stem}_{number}"
    return candidate


def _renamed(schema: Json, new_names: dict[str, str]) -> Json:
    result = dict(schema)
    properties = map_at(schema, "properties")
    result["properties"] = {new_names.get(name, name): entry for name, entry in properties.items()}
    if "required" in schema:
        result["required"] = [new_names.get(name, name) for name in list_at(schema, "required")]
    return result


def _with_items(node: Any) -> Any:
    """OpenAI refuses an array that says nothing of its items."""
    if not isinstance(node, dict):
        return node
    is_array = node.get("type") == "array" or "array" in list_at(node, "type")
    schema = with_subschemas(node, _with_items)
    return {**schema, "items": {}} if is_array and "items" not in node else schema


def _plain_root(schema: Json) -> Json:
    """Anthropic takes any schema whose top level is a plain object."""
    merged, _ = Inliner(schema).merge(schema, ROOT, ("allOf", "anyOf", "oneOf"))
    return merged | {"type": "object"}


def _openapi_subset(schema: Json) -> Json:
    """Gemini takes no references, and only some of OpenAPI's keywords."""
    return _as_openapi(schema, ROOT, Inliner(schema))


def _as_openapi(node: object, trail: Trail, inliner: Inliner) -> Json:
    if not isinstance(node, dict):
        return {}

    merged, trail = inliner.merge(node, trail, ("allOf",))
    respelt = _in_openapi_words(merged)
    result = {keyword: value for keyword, value in respelt.items() if keyword in _GEMINI_KEYWORDS}

    if "properties" in result:
        properties = map_at(result, "properties")
        result["properties"] = {name: _as_openapi(entry, trail, inliner) for name, entry in properties.items()}
    if "anyOf" in result:
        branches = list_at(result, "anyOf")
        result["anyOf"] = [_as_openapi(branch, trail, inliner) for branch in branches]
    for keyword in ("items", "additionalProperties"):
        if isinstance(result.get(keyword), dict | list):
            result[keyword] = _as_openapi(result[keyword], trail, inliner)
    return _as_gemini_checks(result)


def _as_gemini_checks(node: Json) -> Json:
    """It takes the keywords, but refuses some of their values."""
    result = _with_text_enum(node) if "enum" in node else dict(node)
    if result.get("type") == "array" and not isinstance(result.get("items"), dict):
        result["items"] = {}
    if result.get("items") == {}:
        result["items"] = {"type": "string"}
    if result.get("type") == "string" and result.get("format", "enum") not in ("enum", "date-time"):
        written = result.pop("format")
        result = with_remark(result, f"Format: {written}.")
    if "required" in result:
        result["required"] = [name for name in list_at(result, "required") if name in map_at(result, "properties")]
    return result


def _with_text_enum(node: Json) -> Json:
    """Only a string may have an enum. Other values go in the description, so that the argument keeps its type."""
    result = dict(node)
    listed = list_at(node, "enum")
    values = [value for value in listed if value is not None]
    if len(values) < len(listed):
        result["nullable"] = True

    kinds = {_ENUM_TYPES.get(type(value)) for value in values}
    if kinds == {"string"} and result.setdefault("type", "string") == "string":
        return {**result, "enum": values}

    del result["enum"]
    if len(kinds) == 1 and None not in kinds:
        result.setdefault("type", kinds.pop())
    choices = ", ".join(json.dumps(value, ensure_ascii=False) for value in values)
    return with_remark(result, f"One of: {choices}.") if values else result


def _in_openapi_words(node: Json) -> Json:
    """With `const`, `oneOf`, a tuple and a list of types said in the keywords that Gemini has."""
    result = dict(node)
    if "const" in node:
        result["enum"] = [node["const"]]
    if "oneOf" in node:
        result["anyOf"] = list_at(node, "anyOf") + list_at(node, "oneOf")

    if places := list_at(node, "prefixItems") or list_at(node, "items"):
        result["items"] = {"anyOf": places}

    if isinstance(node.get("type"), list):
        types = result.pop("type")
        if "null" in types:
            result["nullable"] = True

        others = [name for name in types if name != "null"]
        if len(others) == 1:
            result["type"] = others[0]
        else:
            result["anyOf"] = [{"type": name} for name in others]
    return result


def _without_true(schema: Json) -> Json:
    """llama.cpp and Ollama refuse `true` as a parameter's schema. An empty one means the same."""
    result = with_subschemas(schema, lambda entry: _without_true(entry) if isinstance(entry, dict) else entry)
    if properties := map_at(result, "properties"):
        result["properties"] = {name: {} if entry is True else entry for name, entry in properties.items()}
    return result


OWN_SERVER = Dialect(_without_true, re.compile(r".*", re.DOTALL))
OPENAI = Dialect(_with_items, re.compile(r".*", re.DOTALL))
ANTHROPIC = Dialect(_plain_root, re.compile(r"[a-zA-Z0-9_.-]{1,64}"))
GEMINI = Dialect(_openapi_subset, re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,63}"))
