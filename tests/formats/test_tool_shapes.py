"""Tool files as people really write them: each is read rightly, or what is left out is named."""

import json
import random
from pathlib import Path

import pytest

from tests.helpers import mcp_tool, shared, write
from toolbench.core.errors import InputError
from toolbench.formats.tools.tool_files import Catalogue, read_catalogue

PORT = {"type": "string", "description": "A port."}
SCHEMA = {"type": "object", "properties": {"port": PORT}, "required": ["port"]}
TOOL = {"name": "tide_a", "description": "Tide times.", "parameters": SCHEMA}
SPEC = {"toolSpec": {"name": "tide_a", "description": "Tide times.", "inputSchema": {"json": SCHEMA}}}
DOCKER = {
    "name": "tide_a",
    "description": "Tide times.",
    "arguments": [{"name": "port", "type": "string", "desc": "A port."}],
}


def read(value):
    catalogue = Catalogue()
    catalogue.add(value, "t.json", "t")
    return catalogue


def spelt(**new_keys):
    return {new_keys.get(key, key): value for key, value in TOOL.items()}


@pytest.mark.parametrize(
    "file",
    [
        [DOCKER],
        DOCKER,
        [DOCKER | {"annotations": {"title": "The tides", "readOnlyHint": True}}],
        [spelt(name="Name", description="Description", parameters="Parameters")],
        {"Tools": [spelt(description="desc", parameters="InputSchema")]},
        *([spelt(parameters=key)] for key in ("args", "params", "inputs", "schema", "args_schema", "arguments")),
        [spelt(parameters="parameters_json_schema") | {"parameters": None}],
        [TOOL | {"parameters": [{"name": "port", **PORT, "required": True}]}],
        [TOOL | {"inputSchema": SCHEMA, "outputSchema": {"type": "object", "properties": {"height": {}}}}],
        [{"type": "function", "function": {"name": "tide_a"}, "description": "Tide times.", "parameters": SCHEMA}],
        [SPEC],
        SPEC,
        {
            "modelId": "m",
            "toolConfig": {"tools": [SPEC, {"cachePoint": {"type": "default"}}], "toolChoice": {"auto": {}}},
        },
        {"tools": [{"function_declarations": [TOOL]}], "toolConfig": {"functionCallingConfig": {"mode": "ANY"}}},
    ],
)
def test_each_spelling_gives_the_same_tool_and_no_note(file):
    catalogue = read(file)
    [tool] = [endpoint.tool for endpoint in catalogue.endpoints]
    assert (tool.name, tool.description, tool.parameters, catalogue.notes) == ("tide_a", "Tide times.", SCHEMA, [])


@pytest.mark.parametrize(
    ("marks", "required"),
    [([{}, {"optional": True}], ["a"]), ([{"required": True}, {}], ["a"]), ([{}, {}], ["a", "b"])],
)
def test_a_list_of_arguments_says_which_are_required(marks, required):
    arguments = [{"name": "a", "type": "array", "items": {"type": "string"}, "desc": ""}, {"name": "b", "type": ""}]
    [endpoint] = read([{"name": "x", "arguments": [a | b for a, b in zip(arguments, marks, strict=True)]}]).endpoints
    properties = {"a": {"type": "array", "items": {"type": "string"}}, "b": {}}
    assert endpoint.tool.parameters == {"type": "object", "properties": properties, "required": required}


@pytest.mark.parametrize(
    ("file", "named"),
    [
        ([spelt(description="summary")], "'summary' of tide_a."),
        ([spelt(description="title")], "'title' of tide_a."),
        (
            [spelt(parameters="paramters"), spelt(parameters="paramters") | {"name": "b"}],
            "'paramters' of tide_a and 1 more",
        ),
        ([spelt(parameters="result")], "'result' of tide_a"),
        ([TOOL | {"result": {"type": "string"}}], "'result' of tide_a"),
        ([TOOL | {"desc": "Other words."}], "'desc' of tide_a"),
        ([{"name": "tide_a", "arguments": {"port": "Oban"}}], "'arguments' of tide_a"),
        (
            [TOOL | {"parameters": {"type": "object", "Properties": {"port": PORT}}}],
            "'parameters.Properties' of tide_a",
        ),
        ([{"type": "custom", "custom": {"name": "tide_a", "format": {"type": "grammar"}}}], "'format' of tide_a"),
        ([{"tools": [TOOL]}, {"toolList": [TOOL]}], "'toolList' of [1]"),
        ({"tools": [TOOL], "beta": {"tools": [TOOL]}}, "'beta' of the file"),
        ({"tools": [{"functionDeclarations": [TOOL]}, {"googleSearch": {}}]}, "the built-in tool 'googleSearch'"),
        ({"tools": [{"functionDeclarations": [TOOL], "code_execution": {}}]}, "the built-in tool 'code_execution'"),
        ({"tools": [SPEC, {"systemTool": {"name": "grounding"}}]}, "the built-in tool 'systemTool'"),
        ({"tool_name": "t", "api_list": [{"name": "tide_a", "desc": "Tide times."}]}, "'desc' of tide_a"),
    ],
)
def test_what_is_not_understood_is_counted_and_named(file, named):
    catalogue = read(file)
    [note] = catalogue.notes
    assert named in note
    assert catalogue.endpoints[0].name == "tide_a"


def test_real_files_get_no_such_note():
    for path in shared("tools").glob("*.*"):
        assert read_catalogue([path], pytest.fail).notes == []


def test_a_tools_json_is_named_for_its_folder_unless_it_names_its_server():
    write("servers/acme/tools.json", [DOCKER])
    write("servers/bolt/tools.json", [DOCKER])
    write("servers/x/tools.json", {"name": "crest", "tools": [DOCKER]})
    write("tools.json", [mcp_tool("here")])
    for paths in (["servers"], ["servers/acme/tools.json", "servers/bolt/tools.json", "servers/x/tools.json"]):
        catalogue = read_catalogue(map(Path, [*paths, "tools.json"]), pytest.fail)
        assert [each.id for each in catalogue.endpoints] == ["acme/tide_a", "bolt/tide_a", "crest/tide_a", "tools/here"]


def api(operation, **schemas):
    paths = {"/ports/{id}": {"put": {"operationId": "save", **operation}}}
    return {"openapi": "3.0.3", "paths": paths, "components": {"schemas": schemas}}


def body(schema):
    return {"requestBody": {"content": {"application/json": {"schema": schema}}}}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def parameters_of(document):
    catalogue = read(document)
    assert catalogue.notes == []
    return catalogue.endpoints[0].tool.parameters


def test_openapi_ignores_three_headers_and_keeps_the_rest():
    names = ["Authorization", "accept", "Content-Type", "X-Region"]
    headers = [{"name": name, "in": "header", "required": True} for name in names]
    schema = parameters_of(api({"parameters": [*headers, {"name": "accept", "in": "query"}]}))
    assert (list(schema["properties"]), schema["required"]) == (["X-Region", "accept"], ["X-Region"])


def test_openapi_asks_for_no_read_only_field():
    fields = {"id": ref("Id"), "made": {"readOnly": True}, "readOnly": {"readOnly": False}, "berth": ref("Berth")}
    schemas = {
        "Id": {"type": "string", "readOnly": True},
        "Port": {"properties": fields, "required": list(fields)},
        "Base": {"properties": {"id": {"allOf": [ref("Id")]}, "size": {}}, "required": ["id"]},
        "Berth": {"allOf": [ref("Base"), {"required": ["id", "size"]}]},
    }
    in_path = {"parameters": [{"name": "id", "in": "path", "schema": ref("Id")}]}
    schema = parameters_of(api(in_path | body(ref("Port")), **schemas))
    assert list(schema["properties"]) == schema["required"] == ["id", "readOnly", "berth"]
    assert schema["$defs"]["Base"] == {"properties": {"size": {}}, "required": []}
    assert schema["$defs"]["Berth"]["allOf"][1] == {"required": ["size"]}


def test_openapis_exclusive_flags_become_bounds():
    depth = {"minimum": 0, "exclusiveMinimum": True, "maximum": 9, "exclusiveMaximum": False}
    fields = {"a": depth, "b": ref("Depth"), "c": {"exclusiveMaximum": 3, "example": {"exclusiveMinimum": True}}}
    schema = parameters_of(api(body({"properties": fields}), Depth=depth))
    assert schema["properties"]["a"] == schema["$defs"]["Depth"] == {"exclusiveMinimum": 0, "maximum": 9}
    assert schema["properties"]["c"] == fields["c"]


def test_only_the_operations_in_use_get_their_definitions():
    schemas = {f"S{n}": {"properties": {"a": ref(f"S{n + 1}"), "b": ref(f"S{n + 2}")}} for n in range(1500)}
    paths = {f"/{n}": {"post": body(ref(f"S{n}"))} for n in range(1500)}
    document = {"openapi": "3.1.0", "paths": paths, "components": {"schemas": schemas | {"S1500": {}, "S1501": {}}}}
    endpoints = read(document).endpoints
    assert not any("$defs" in endpoint.outline.parameters for endpoint in endpoints)
    assert list(endpoints[1497].tool.parameters["$defs"]) == ["S1498", "S1499", "S1500", "S1501"]
    assert len(endpoints[0].whole_definition["parameters"]["$defs"]) == 1501


# Renaming or moving one key of a valid file. Every text that a model should get has the word "mark" in it.


def marked(number):
    field = {"type": "string", "description": f"The mark{number}c."}
    return f"mark{number}a", f"Gives mark{number}b.", {"type": "object", "properties": {f"mark{number}d": field}}


def plain(number, key="parameters"):
    return dict(zip(("name", "description", key), marked(number), strict=True))


def listed(number, description_key):
    return [{"name": f"mark{number}d", "type": "string", description_key: f"The mark{number}c."}]


def in_query(number):
    return {"name": f"mark{number}d", "in": "query", "description": f"The mark{number}c.", "schema": {"type": "string"}}


def operation(number):
    inputs = body(marked(number)[2]) if number % 2 else {"parameters": [in_query(number)]}
    return {"post": {"operationId": f"mark{number}a", "description": f"Gives mark{number}b.", **inputs}}


VALID = {
    "mcp": {"result": {"tools": [plain(n, "inputSchema") | {"annotations": {"readOnlyHint": True}} for n in (1, 2)]}},
    "pages": [{"tools": [plain(n, "inputSchema")]} for n in (1, 2)],
    "chat": {"model": "m", "tools": [{"type": "function", "function": plain(n)} for n in (1, 2)]},
    "responses": [{"type": "function", **plain(n)} for n in (1, 2)],
    "anthropic": [plain(n, "input_schema") for n in (1, 2)],
    "gemini": {"tools": [{"functionDeclarations": [plain(n)]} for n in (1, 2)]},
    "bedrock": {
        "toolConfig": {
            "tools": [{"toolSpec": plain(n, "inputSchema") | {"inputSchema": {"json": marked(n)[2]}}} for n in (1, 2)]
        }
    },
    "docker": [plain(n, "arguments") | {"arguments": listed(n, "desc")} for n in (1, 2)],
    "toolbench": {
        "tool_name": "t",
        "api_list": [
            plain(n, "required_parameters") | {"required_parameters": listed(n, "description")} for n in (1, 2)
        ],
    },
    "openapi": {"openapi": "3.1.0", "paths": {f"/{n}": operation(n) for n in (1, 2)}},
}
ROUNDS = 300
OTHER_KEYS = [
    *("summary", "doc", "info", "details", "config", "spec", "data", "fields", "title", "annotations", "_meta", "id"),
    *("desc", "arguments", "schema", "parameters", "description", "tools", "function", "result", "content", "type"),
]


def objects_in(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from objects_in(item)


def mutate(file, dice):
    holder = dice.choice(list(objects_in(file)))
    key = dice.choice(list(holder))
    value = holder.pop(key)
    if "mark" in key:  # a parameter's name is content, and not a key of the format
        holder[key] = value
        return

    other = dice.choice([*OTHER_KEYS, key.upper(), key.title(), key[:-1], f"{key}s"])
    renamed = (holder, other, value)
    nested = (holder, other, {key: value})
    moved = (dice.choice(list(objects_in(file))), key, value)
    home, new_key, new_value = dice.choice([renamed, renamed, nested, moved])
    if new_key in home:
        holder[key] = value
    else:
        home[new_key] = new_value


def marks_in(value):
    text = json.dumps(value)
    return {mark for number in (1, 2) for part in "abcd" if (mark := f"mark{number}{part}") in text}


@pytest.mark.parametrize("shape", VALID)
def test_no_renamed_or_moved_key_loses_content_in_silence(shape):
    everything = marks_in(VALID[shape])
    clean = read(VALID[shape])
    assert (marks_in([vars(each.tool) for each in clean.endpoints]), clean.notes) == (everything, [])

    warned = 0
    for seed in range(ROUNDS):
        file = json.loads(json.dumps(VALID[shape]))
        mutate(file, random.Random(seed))
        try:
            catalogue = read(file)
        except InputError:
            continue
        kept = marks_in([vars(endpoint.tool) for endpoint in catalogue.endpoints])
        assert kept == everything or catalogue.notes, json.dumps(file)
        warned += kept != everything
    assert warned > ROUNDS / 50
