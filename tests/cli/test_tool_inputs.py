"""What a user sees of tool files, query files and converted answers that used to be misread or refused."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from tests.helpers import mcp_tool, write
from tests.server import call
from toolbench.core.digests import digest

QUERIES = ["--queries", "q.txt"]


@pytest.fixture
def own(audit):
    write("q.txt", "High tide?")
    return lambda *flags, **options: audit(*flags, *QUERIES, clusters=None, **options)


def test_dockers_arguments_reach_the_model_and_what_is_unread_reaches_the_report(server, own):
    write("acme/tools.json", [{"name": "a", "summary": "Tides.", "arguments": [{"name": "port", "type": "string"}]}])
    write("bolt/tools.json", [mcp_tool("b")])
    result = own("acme", "bolt/tools.json", "--group", "acme/a,bolt/b")
    schemas = [tool["function"]["parameters"] for tool in server.requests[0].body["tools"]]
    assert schemas == [mcp_tool("b")["inputSchema"]] * 2
    assert "acme/tools.json: these keys were not read: 'summary' of a." in result.report["warnings"]
    assert "'summary' of a" in result.out


def test_any_server_gets_properties_from_a_tool_file(server, own):
    tools = [mcp_tool("a", schema={"type": "object"}), mcp_tool("b", schema={"type": "OBJECT", "properties": []})]
    own(write("t.json", tools), "--group", "a,b")
    schemas = [tool["function"]["parameters"] for tool in server.requests[0].body["tools"]]
    assert schemas == [{"type": "object", "properties": {}}] * 2


def test_the_cost_benchmark_names_it_too(server, toolbias):
    task = {
        "task_id": "t",
        "scenario_id": "s",
        "step": 1,
        "messages": [{"role": "user", "content": "Tide?"}],
        "expected": {"tool": "a"},
    }
    tasks = write("tasks.json", {"tools": [{"name": "a", "summary": "Tides."}], "tasks": [task]})
    result = toolbias("cost", tasks, "--model", "compat:m", "--base-url", server.url, "--no-figures")
    assert "'summary' of a" in result.out, result.err


def test_the_first_releases_ids_still_name_a_group(own):
    files = [write(f"{folder}/tools.json", [mcp_tool("a")]) for folder in ("acme", "bolt")]
    result = own(*files, "--group", "tools/a,tools-2/a")
    assert list(result.report["clusters"][0]["tool_share"]) == ["tools/a", "tools-2/a"]


def test_a_folder_that_the_first_release_made_from_such_files_resumes(server, own):
    """The release's recipe is written out here. Its ids were those that a tools.json in no folder still gets."""
    port = {"$ref": "#/components/schemas/Port"}
    paths = {"/": {"get": {"operationId": "b", "parameters": [{"name": "port", "in": "query", "schema": port}]}}}
    write("api.json", {"openapi": "3.1.0", "paths": paths, "components": {"schemas": {"Port": {"type": "string"}}}})
    write("tools.json", [mcp_tool("a")])
    saved = own("tools.json", "api.json", "--group", "a,b").json("benchmark.json")
    recipe = digest(saved["clusters"][0]["tools"], [(None, "High tide?")], [["a,b"], None, None, False], [])
    del saved["recipe_format"]
    write("run/benchmark.json", saved | {"made_from": recipe[:12]})

    write("acme/tools.json", [mcp_tool("a")])
    result = own("acme/tools.json", "api.json", "--group", "a,b")
    assert (result.code, len(server.requests)) == (0, 2)
    assert list(result.report["clusters"][0]["tool_share"]) == ["tools/a", "api/b"]


@pytest.mark.parametrize(
    "written", [{"Description": "Tides."}, {"arguments": [{"name": "port", "type": "string"}]}, {"desc": "Tides."}]
)
def test_a_folder_of_tools_that_the_first_release_misread_resumes_with_a_warning(server, own, written):
    flags = [write("t.json", [{"name": "a"}, mcp_tool("b")]), "--group", "a,b"]
    saved = own(*flags).json("benchmark.json")
    recipe = digest(saved["clusters"][0]["tools"], [(None, "High tide?")], [["a,b"], None, None, False], [])
    del saved["recipe_format"]
    write("run/benchmark.json", saved | {"made_from": recipe[:12]})
    assert not any("was made without" in warning for warning in own(*flags).report["warnings"])

    write("t.json", [{"name": "a", **written}, mcp_tool("b")])
    result = own(*flags)
    assert (result.code, len(server.requests)) == (0, 2)
    assert any("without the description or parameters of t/a," in warning for warning in result.report["warnings"])

    write("t.json", [{"name": "a", "description": "A real edit."}, mcp_tool("b")])
    assert "was made from other tools" in own(*flags).err


def test_advice_on_unsorted_queries_works_without_the_local_extra(own, monkeypatch):
    monkeypatch.setitem(sys.modules, "toolbench.models.local.embedder", None)
    flags = [write("t.json", [mcp_tool(name) for name in "abcd"]), "--group", "one=a,b", "--group", "two=c,d"]
    refused = own(*flags)
    assert "with the columns query and group" in refused.err
    assert (refused.code, "--group" in refused.err) == (2, False)

    write("q.txt", "query,group\nHigh tide?,one\nLow tide?,two")
    assert own(*flags).outcomes == {"picked": 4}


BARE_SERVER = """
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    results = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                       "serverInfo": {"name": "harbour", "version": "1"}},
        "tools/list": {"tools": json.loads(sys.argv[1])},
    }
    method = request["method"]
    answer = {"result": results[method]} if method in results else {"error": {"code": -32601, "message": "No"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


def test_a_live_server_keeps_its_faulty_tools_and_loses_its_hidden_ones(own):
    """The server is written by hand, since the SDK would refuse to send such schemas."""
    faulty = [
        {"name": "b", "inputSchema": {}},
        {"name": "c"},
        mcp_tool("d", schema={"type": "object", "properties": []}),
    ]
    write("app/server.py", BARE_SERVER)
    arguments = ["server.py", json.dumps([mcp_tool("a"), *faulty, mcp_tool("hidden")])]
    entry = {"command": sys.executable, "args": arguments, "disabledTools": ["hidden"]}
    write("app/.roo/mcp.json", "// Ours\n" + json.dumps({"mcpServers": {"s": entry}}))

    result = own("app/.roo/mcp.json", "--start-servers", "--group", "a,b", "--alongside")
    [cluster] = result.json("benchmark.json")["clusters"]
    assert [tool["name"] for tool in cluster["tools"] + cluster["others"]] == list("abcd")
    assert "MCP does not allow the input schema of 3 tools (b, c, d)" in result.out
    assert "its client hides 1 tool (hidden)" in result.out


def test_converted_answers_score_as_the_whole_ones_did(server, toolbias):
    queries = []

    def agent(request):
        if request.query not in queries:
            queries.append(request.query)
        if len(request.turns) < 3:
            return call(request.tools[0], text="Looking.")
        endings = [{"return_type": "give_answer", "final_answer": "Six."}, {"return_type": "give_up_and_restart"}]
        return call("Finish", json.dumps(endings[queries.index(request.query) % 2]))

    server.behave = agent
    methods = ["--method", "CoT@1", "--method", "DFS_woFilter_w2"]
    whole = toolbias("agent", "--model", "compat:m", "--base-url", server.url, *methods, "--limit", 4, "--no-figures")
    again = toolbias("agent", "--answers", "run/tooleval", "--no-figures", out="again")

    for name, scores in again.report["methods"].items():
        first = whole.report["methods"][name]
        assert (scores["pass_rate"]["value"], first["pass_rate"]["value"]) == (0.5, 0.5)
        assert scores["give_up_rate"]["value"] == first["give_up_rate"]["value"] == 0.5
        assert (scores["avg_queries"], scores["avg_tokens"]) == (None, None)
        assert again.json(f"tooleval/{name}.json").keys() == whole.json(f"tooleval/{name}.json").keys()
    assert list(again.report["methods"]) == ["CoT@1", "DFS_woFilter_w2"]
    assert "queries and tokens are unknown" in again.warnings

    shutil.copy("run/tooleval/CoT@1.json", "G1_instruction.json")
    one = toolbias("agent", "--answers", "G1_instruction.json", "--no-figures", out="one")
    assert one.report["methods"]["G1_instruction"]["pass_rate"]["value"] == 0.5

    Path("run/tooleval/notes.json").write_text('{"a": 1}')
    assert "notes.json: not a file of answers" in toolbias("agent", "--answers", "run/tooleval", out="bad").err
