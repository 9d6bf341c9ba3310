"""Whatever dialect a tool's schema is in, each provider gets one that it accepts."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from toolbench.core.types import Case, Message, Tool
from toolbench.formats.valid_schema import valid_schema
from toolbench.models import ModelOptions, load_model

TEXT = {"type": "string"}


def sent(provider, schema):
    """The schema on the wire, and the notes on it."""
    model = load_model(f"{provider}:m", ModelOptions(base_url="http://127.0.0.1/v1"))
    tool = Tool("v/a", "a", "", schema)
    [entry] = model.request(Case("c", (Message("user", "Tide?"),), (tool,)))["tools"]
    return entry.get("input_schema") or entry.get("function", entry)["parameters"], " ".join(model.notes([tool]))


def holding(entry, **more):
    return {"type": "object", "properties": {"x": entry}, **more}


@pytest.mark.parametrize("provider", ["compat", "openai", "anthropic", "gemini"])
@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (
            {"type": "OBJECT", "properties": {"x": {"type": "ARRAY", "items": {"type": "STRING"}, "minItems": "1"}}},
            holding({"type": "array", "items": TEXT, "minItems": 1}),
        ),
        (holding({"type": "STRING", "enum": None, "max_length": 9}, required=None), holding(TEXT | {"maxLength": 9})),
        ({"type": "object", "properties": []}, {"type": "object", "properties": {}}),
        (holding({"type": "object", "properties": []}), holding({"type": "object", "properties": {}})),
        (holding({"type": "str", "required": True}), holding(TEXT, required=["x"])),
        (holding("float"), holding({"type": "number"})),
        (holding({"type": "List[Port]"}), holding({"description": "Type: List[Port]."})),
        ({"type": "object", "properties": [{"name": "x", **TEXT, "required": True}]}, holding(TEXT, required=["x"])),
    ],
)
def test_an_invalid_schema_is_repaired_aloud(provider, written, expected):
    schema, notes = sent(provider, written)
    Draft202012Validator.check_schema(schema)
    assert schema == expected
    assert "not valid JSON Schema as written: v/a" in notes


@pytest.mark.parametrize("provider", ["deepseek", "openai", "anthropic", "gemini"])
def test_an_object_gets_its_type_and_properties(provider):
    assert sent(provider, {"type": "object"}) == ({"type": "object", "properties": {}}, "")
    assert sent(provider, {"properties": {"x": TEXT}}) == (holding(TEXT), "")


def test_only_openai_and_gemini_get_items_for_a_bare_array():
    bare = holding({"anyOf": [{"type": "array"}]})
    assert sent("compat", bare) == sent("anthropic", bare) == (bare, "")
    assert sent("openai", bare)[0] == holding({"anyOf": [{"type": "array", "items": {}}]})
    assert sent("gemini", bare)[0] == holding({"anyOf": [{"type": "array", "items": TEXT}]})


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (
            {"type": "integer", "enum": [1, 2], "description": "Days."},
            {"type": "integer", "description": "Days. One of: 1, 2."},
        ),
        ({"const": True}, {"type": "boolean", "description": "One of: true."}),
        ({"const": "high"}, TEXT | {"enum": ["high"]}),
        ({"type": ["string", "null"], "enum": ["high", None]}, TEXT | {"enum": ["high"], "nullable": True}),
        ({"enum": ["all", 3]}, {"description": 'One of: "all", 3.'}),
        ({"type": "array", "prefixItems": [TEXT]}, {"type": "array", "items": {"anyOf": [TEXT]}}),
        ({"type": "array", "items": True}, {"type": "array", "items": TEXT}),
        (TEXT | {"format": "uri"}, TEXT | {"description": "Format: uri."}),
        (holding(TEXT, required=["x", "gone"]), holding(TEXT, required=["x"])),
    ],
)
def test_gemini_gets_values_that_it_accepts(written, expected):
    schema, notes = sent("gemini", holding(written))
    assert schema == holding(expected)
    assert "gemini forbids parts of them: v/a" in notes


def schemas(leaves):
    """Parameters are named like keywords, which must not be taken for them."""
    names = st.sampled_from(["type", "required", "items", "any_of", "x"])

    def wrap(inner):
        objects = st.dictionaries(names, inner, max_size=2).map(lambda found: {"type": "object", "properties": found})
        arrays = inner.map(lambda items: {"type": "array", "items": items})
        return objects | arrays | st.lists(inner, min_size=1, max_size=2).map(lambda found: {"anyOf": found})

    return st.recursive(st.sampled_from(leaves), wrap, max_leaves=4).map(holding)


SOUND = [
    True,
    {},
    TEXT,
    {"type": ["integer", "null"], "default": None},
    {"exclusiveMinimum": 0},
    {"const": {"type": "A"}},
]
SLIPS = [[], None, "int", {"type": "NUMBER", "required": False}, {"minimum": 0, "exclusiveMinimum": True}, {"type": []}]


@settings(max_examples=50)
@given(schemas(SOUND))
def test_a_valid_schema_stays_as_it_is(schema):
    assert json.dumps(valid_schema(schema)) == json.dumps(schema)


@settings(max_examples=50)
@given(schemas(SOUND + SLIPS))
def test_slips_at_any_depth_end_up_valid(schema):
    Draft202012Validator.check_schema(valid_schema(schema))
