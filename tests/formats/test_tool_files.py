import json
import re
from contextlib import suppress
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import mcp_tool, shared, write
from toolbench.core.errors import InputError
from toolbench.formats.tools.tool_files import Catalogue, read_catalogue

SCHEMA = {"type": "object", "properties": {"port": {"type": "string"}}}
PLAIN = [{"name": name, "description": "Marées.", "parameters": SCHEMA} for name in ("tide_a", "tide_b")]
MCP = [mcp_tool(tool["name"], "Marées.", SCHEMA) for tool in PLAIN]


def read(*paths):
    return read_catalogue(map(Path, paths), pytest.fail)


def tools(*paths):
    return [endpoint.tool for endpoint in read(*paths).endpoints]


def lines(values):
    return "\n".join(map(json.dumps, values))


def renamed(key, schema=SCHEMA):
    return [{"name": tool["name"], "description": "Marées.", key: schema} for tool in PLAIN]


SHAPES = {
    "json-rpc": {"jsonrpc": "2.0", "id": 1, "result": {"tools": MCP, "nextCursor": None}},
    "pages": lines([{"tools": MCP[:1], "nextCursor": "2"}, {"tools": MCP[1:]}]),
    "json lines": lines(MCP),
    "chat": [{"type": "function", "function": tool} for tool in PLAIN],
    "request": {"model": "m", "messages": [], "tools": [{"type": "function", "function": tool} for tool in PLAIN]},
    "responses": [{"type": "function", "strict": False, **tool} for tool in PLAIN],
    "anthropic": renamed("input_schema"),
    "gemini": {"tools": [{"functionDeclarations": PLAIN}]},
    "bare property map": renamed("inputSchema", SCHEMA["properties"]),
    "map by name": {"tools": {tool["name"]: {"description": "Marées.", "parameters": SCHEMA} for tool in PLAIN}},
    "bfcl": lines([{"id": n, "function": renamed("parameters", {**SCHEMA, "type": "dict"})} for n in (1, 2)]),
    "with prompts": {"tools": MCP, "prompts": [{"name": "p", "description": "x"}], "resources": [{"name": "r"}]},
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_tools(shape):
    catalogue = read(write("odd/t.json", SHAPES[shape]))
    assert (catalogue.endpoints, catalogue.notes) == (read(write("t.json", {"tools": MCP})).endpoints, [])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize(("name", "dump"), [("t.json", json.dumps), ("t.yml", yaml.safe_dump), ("t.txt", json.dumps)])
def test_marks_encodings_and_line_ends_change_nothing(encoding, name, dump):
    Path(name).write_bytes(dump({"tools": MCP}, indent=2).replace("\n", "\r\n").encode(encoding))
    assert tools(name) == tools(write("clean/t.json", {"tools": MCP}))


def test_identity_is_source_and_name():
    files = [write(name, [mcp_tool(tool)]) for name, tool in [("geo.json", "pro_find"), ("geo_pro.json", "find")]]
    files += [write(f"{folder}/list.json", [mcp_tool("lookup")]) for folder in "ab"]
    assert [tool.id for tool in tools(*files, files[0])] == [
        "geo/pro_find",
        "geo_pro/find",
        "list/lookup",
        "list-2/lookup",
    ]
    twice = write("t.json", [mcp_tool("a"), mcp_tool("a"), mcp_tool("a", "Other words."), mcp_tool("a#2")])
    assert [tool.id for tool in tools(twice)] == ["t/a", "t/a#3", "t/a#2"]


@pytest.mark.parametrize("cursor", ["next", ""])
def test_a_saved_listing_with_a_cursor_is_called_partial(cursor):
    [note] = read(write("t.json", {"result": {"tools": MCP, "nextCursor": cursor}})).notes
    assert "t.json is only part of a listing" in note


def test_built_in_tools_are_left_out_aloud():
    catalogue = read(write("t.json", [*PLAIN, {"type": "web_search_20250305", "name": "web_search"}]))
    assert (len(catalogue.endpoints), "web_search_20250305" in catalogue.notes[0]) == (2, True)


def test_bfcl_types_become_json_schemas_but_values_stay():
    fields = {
        "type": {"type": "float", "default": "dict"},
        "x": {"type": "any"},
        "y": {"type": "tuple", "items": {"type": "dict"}},
    }
    [tool] = tools(
        write("t.json", {"function": [{"name": "a.b", "parameters": {"type": "dict", "properties": fields}}]})
    )
    assert tool.parameters["properties"] == {
        "type": {"type": "number", "default": "dict"},
        "x": {},
        "y": {"type": "array", "items": {"type": "object"}},
    }


OPENAPI = """
openapi: 3.1.0
info: {title: Harbours}
paths:
  /ports/{id}:
    parameters: [{$ref: '#/components/parameters/Id'}, {name: lang, in: query, schema: {enum: [en]}}]
    get:
      summary: A port.
      parameters: [{name: id, in: query, schema: {type: integer}}, {name: lang, in: query, schema: {enum: [no]}}]
    put:
      operationId: savePort
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/Port'}}}}
    post:
      operationId: addPorts
      requestBody: {required: true, content: {application/json: {schema: {type: array}}}}
components:
  parameters:
    Id: {name: id, in: path, description: Its code., schema: {type: string}}
  schemas:
    Port:
      required: [name]
      properties: {name: {type: string}, default: {$ref: '#/components/schemas/Port'}}
"""


def test_openapi_operations_keep_every_parameter_and_stand_alone():
    get, put, post = tools(write("api.yaml", OPENAPI))
    assert (get.id, get.description, get.parameters["required"]) == ("Harbours/get_ports_id", "A port.", ["id"])
    assert get.parameters["properties"] == {
        "id": {"type": "string", "description": "Its code."},
        "lang": {"enum": ["no"]},
        "id_query": {"type": "integer"},
    }
    assert (list(put.parameters["properties"]), put.parameters["required"]) == (
        ["id", "lang", "name", "default"],
        ["id", "name"],
    )
    assert put.parameters["$defs"]["Port"]["properties"]["default"] == {"$ref": "#/$defs/Port"}
    assert (post.parameters["properties"]["body"], post.parameters["required"]) == ({"type": "array"}, ["id", "body"])


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.json", " \n", "is empty"),
        ("t.json", '{"tools": [', "not valid JSON at line 1"),
        ("t.json", "[" * 100_000, "nested more than 100"),
        ("t.json", {"name": "left-pad", "description": "A package."}, "holds no tools"),
        ("t.json", {"tools": []}, "holds no tools"),
        ("t.json", {"tools": [MCP[0], {"description": "x"}]}, "tools[1]: a tool needs a name"),
        ("t.json", [MCP[0], {"nmae": "b", "description": "x"}], "[1]: a tool needs a name"),
        ("t.json", {"tools": [MCP[0], "b"]}, "tools[1]: should be a tool's definition"),
        ("t.json", [{"name": "a", "inputSchema": "port"}], "the parameters of a should be"),
        ("t.json", {"jsonrpc": "2.0", "error": {"message": "Bad cursor"}}, "Bad cursor"),
        ("t.json", {"tool_name": "a", "api_list": [{"description": "x"}]}, "api_list"),
        ("t.yaml", BOMB, "aliases expand to more than"),
        ("t.yaml", "a: &a [*a]", "inside its own anchor"),
        ("t.yaml", "[" * 100_000, "nest"),
        ("t.yaml", "- " * 200 + "x", "nested more than 100"),
        ("t.yaml", "a: b: c", "not valid YAML at line 1"),
        ("t.yaml", "a: 1\na: 2", "appears twice"),
        ("t.yaml", "swagger: '2.0'", "only OpenAPI 3"),
        ("t.yaml", OPENAPI.replace("#/components/parameters/Id", "common.yaml#/Id"), "in another file"),
        ("t.yaml", OPENAPI.replace("parameters/Id", "parameters/No"), "points at nothing"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_file_gets_one_line_with_its_name_and_the_cause(name, content, cause):
    with pytest.raises(InputError, match=rf"^{name}: [^\n]*{re.escape(cause)}[^\n]*$"):
        read(write(name, content))


LISTING = ["tools", "function", "content", "result", "name", "description", "type", "parameters", "api_list", "query"]
KEYS = st.sampled_from([*LISTING, "properties", "requestBody", "schema", "$ref", "required", "tool_name", "info"])
JUNK = st.recursive(
    st.sampled_from([None, 3, "3", "a", "dict", "#/paths", "function"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=4),
)


@given(JUNK | JUNK.map(lambda junk: {"openapi": "3", "paths": {"/": {"get": junk}}}))
def test_any_value_gives_usable_tools_or_a_refusal(value):
    catalogue = Catalogue()
    with suppress(InputError):
        catalogue.add(value, "t.json", "t")
        assert all(isinstance(entry.tool.parameters, dict) and entry.id for entry in catalogue.endpoints)


def definitions_in(value):
    """An oracle that knows no format: every object with a name and a schema, and that schema's parameter names."""
    if isinstance(value, dict):
        schema = next((value[key] for key in ("inputSchema", "input_schema", "parameters") if key in value), None)
        if "operationId" in value:
            yield value["operationId"], tuple(parameter["name"] for parameter in schema)
        elif "name" in value and isinstance(schema, dict):
            yield value["name"], tuple(schema.get("properties", schema))
        value = [item for key, item in value.items() if key not in ("prompts", "resources")]
    for item in value if isinstance(value, list) else ():
        yield from definitions_in(item)


def test_real_files_lose_no_tool_or_parameter():
    files = sorted(shared("tools").glob("*.*"))
    assert len(files) >= 11
    for path in files:
        text = path.read_text()
        is_lines = text.startswith('{"')
        value = (
            yaml.safe_load(text)
            if path.suffix == ".yaml"
            else list(map(json.loads, text.splitlines() if is_lines else [text]))
        )
        assert {(tool.name, tuple(tool.parameters["properties"])) for tool in tools(path)} == set(definitions_in(value))
