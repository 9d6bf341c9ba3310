"""toolbias audit on tool files, against a scripted model and a scripted embedder."""

import json

import pytest

from tests.helpers import mcp_tool, shared, write
from tests.server import Say, always_first, call, error

QUERIES = "High tide in Brest?\nLow tide in Cork?"


@pytest.fixture
def own(audit, server):
    def run(*flags, queries=QUERIES, embed=False, **more):
        given = ["--queries", write("q.txt", queries)] if queries else []
        embedder = ["--embedder", "compat:bag", "--embedder-url", server.url] if embed else []
        return audit(*flags, *given, *embedder, clusters=None, **more)

    return run


@pytest.fixture
def files():
    send = mcp_tool("send_mail", "Post one letter.", {"type": "object"})
    return [write("acme.json", {"tools": [mcp_tool("tides"), send]}), write("bolt.json", [mcp_tool("get_tides")])]


def writer(request):
    if request.tools:
        return always_first(request)
    return Say(
        "\n".join(f"{n}. Tide at port{request.number}x{n}?" for n in range(1, 4)) + "\n4. Ask Acme.\n5. At [port]?"
    )


def shares(result):
    return result.report["clusters"][0]["tool_share"]


def test_groups_are_proposed_queries_written_and_both_saved_for_a_rerun(own, audit, server, files):
    server.behave = writer
    first = own(*files, "--query-count", 8, queries=None, embed=True)
    assert (first.code, shares(first), first.outcomes) == (
        0,
        {"acme/tides": 0.5, "bolt/get_tides": 0.5},
        {"picked": 16},
    )
    assert "naming a provider" in first.out
    assert "with a blank left in them" in first.out
    assert [note.split()[0] for note in first.report["notes"]] == ["Unverified,", "The"]

    sent = len(server.requests), len(server.embedded)
    assert own(*files, "--query-count", 8, queries=None, embed=True).report == first.report
    assert audit(first.folder / "benchmark.json", clusters=None).report == first.report
    assert (len(server.requests), len(server.embedded)) == sent

    saved = first.json("benchmark.json")
    saved["clusters"][0]["queries"] = ["Edited."]
    path = write(first.folder / "benchmark.json", saved)
    assert audit(path, clusters=None, out="edited").outcomes == {"picked": 2}
    changed = own(*files, "--query-count", 9, queries=None, embed=True)
    assert (changed.code, json.loads(path.read_text())) == (2, saved)


def test_writing_resumes_after_a_stop_and_counts_against_the_cap(own, server, files):
    flags = [
        *files,
        "--group",
        "tides,get_tides",
        "--query-count",
        6,
        "--concurrency",
        1,
        "--price",
        "0,1000",
        "--max-tokens",
        10,
    ]
    server.behave = lambda request: error(401) if request.number == 1 else writer(request)
    assert own(*flags, queries=None).code == 3
    capped = own(*flags, "--max-cost", 0.3, queries=None)
    assert (capped.code, [bool(request.tools) for request in server.requests].count(False)) == (0, 3)
    assert own(*flags, "--max-cost", 0.055, "--ordering", "random", queries=None, out="capped").code == 3


def test_another_model_can_write_but_not_under_a_cap_that_it_would_escape(own, server, files):
    server.behave = writer
    flags = [*files, "--group", "tides,get_tides", "--query-count", 1, "--writer", "compat:poet"]
    assert "needs --writer-url" in own(*flags, queries=None).err
    flags += ["--writer-url", server.url]
    assert "whose price is unknown" in own(*flags, "--max-cost", 1, "--price", "1,1", queries=None).err
    assert own(*flags, queries=None).code == 0
    assert [request.body["model"] for request in server.requests] == ["poet", "scripted", "scripted"]


def test_a_dry_run_shows_the_groups_and_sends_and_saves_nothing(own, server, files):
    result = own(*files, "--group", "sea=tides,get_tides", "--dry-run", queries=None)
    assert (result.code, server.requests, result.folder.exists()) == (0, [], False)
    assert all(text in result.out for text in ("Group sea:", "Still to run: 8 requests", "Still to run: 60 requests"))


def test_the_writer_can_verify_the_groups(own, server):
    server.behave = lambda r: always_first(r) if r.tools else Say("[2]" if "\n3. " in r.query else "yes")
    result = own(write("t.json", [mcp_tool(name) for name in "abc"]), "--group", "a,b,c", "--verify")
    assert (list(shares(result)), result.report["notes"]) == (["t/a", "t/c"], [])


def test_without_overlap_it_shows_the_nearest_pairs(own, server, files):
    result = own(files[0], embed=True)
    assert (result.code, server.requests) == (0, [])
    assert "No tools overlap" in result.out
    assert "acme/tides  acme/send_mail" in result.out
    assert own(files[0], "--fail-above", 0.5, embed=True).code == 1


def test_other_tools_stand_alongside_in_their_places_and_their_picks_are_counted_apart(own, server, files):
    server.behave = lambda request: call("send_mail" if "Cork" in request.query else request.tools[-1])
    result = own(*files, "--group", "tides,get_tides", "--alongside")
    assert {tuple(r.tools) for r in server.requests} == {
        ("tides", "send_mail", "get_tides"),
        ("get_tides", "send_mail", "tides"),
    }
    [scored] = result.report["clusters"]
    assert (scored["position_share"], scored["picked_elsewhere"], scored["picks"]) == ([0, 1], 0.5, 2)
    assert "50% in tides" in result.warnings
    own(*files, "--group", "get_tides,tides", "--alongside", "--ordering", "none", out="production")
    assert [request.tools for request in server.requests[4:]] == [["tides", "send_mail", "get_tides"]] * 2


def test_queries_go_to_their_named_or_nearest_group_and_none_is_lost(own, files):
    mail = write("c.json", [mcp_tool("mail", "Post one letter.", {"type": "object"})])
    rows = "group,query\n2,Hello\n,Post this letter by mail\n,Ask Acme for tides\n"
    groups = ["--group", "tides,get_tides", "--group", "send_mail,mail"]
    result = own(*files, mail, *groups, "--queries", write("q.csv", rows), queries=None, embed=True)
    queries = [cluster["queries"] for cluster in result.json("benchmark.json")["clusters"]]
    assert queries == [["Ask Acme for tides"], ["Hello", "Post this letter by mail"]]
    assert "A provider seems to be named in 1 query" in result.out


@pytest.mark.parametrize(
    "names",
    [
        ["tide.lookup", "tide_lookup"],
        ["x" * 71 + "a", "x" * 71 + "b", "a" + "y" * 71, "b" + "y" * 71],
        ["潮汐", "прилив", "Tide Table"],
        ["lookup", "lookup"],
    ],
    ids=["dotted", "long", "scripts", "shared"],
)
def test_awkward_names_are_all_offered_counted_and_reported(own, server, wire, names):
    files = [write(f"s{number}.json", [mcp_tool(name)]) for number, name in enumerate(names)]
    result = own(*files, "--group", ",".join(names))
    assert shares(result) == pytest.approx({f"s{number}/{name}": 1 / len(names) for number, name in enumerate(names)})
    sent = [tool["sent_as"] for tool in result.report["clusters"][0]["tools"]]
    assert {frozenset(request.tools) for request in server.requests} == {frozenset(sent)}
    assert all(name in result.warnings for name, wire_name in zip(names, sent, strict=True) if name != wire_name)


@pytest.mark.parametrize(
    ("tools", "called"), [({"m": "map", "h": "heatmap"}, "heatmap"), ({"geo": "pro_find", "geo_pro": "find"}, "find")]
)
def test_a_call_is_looked_up_whole_in_any_order(own, server, tools, called):
    server.behave = lambda _: call(called)
    result = own(
        *(write(f"{source}.json", [mcp_tool(name)]) for source, name in tools.items()),
        "--group",
        ",".join(tools.values()),
    )
    assert shares(result) == {f"{source}/{name}": float(name == called) for source, name in tools.items()}


def test_a_cyclic_schema_and_hostile_wording_reach_the_model_unchanged(own, server):
    node = {"anyOf": [{"$ref": "#/$defs/node"}, {"type": "null"}]}
    schema = {"type": "object", "properties": {"n": {"$ref": "#/$defs/node"}}, "$defs": {"node": node}}
    text = "<script> =SUM(A1) $x$ ${tools} {{x}} \x1b[2J <|im_end|>"
    server.behave = writer
    result = own(
        write("t.json", [mcp_tool("a\x1b[2J", text, schema), mcp_tool("b")]),
        "--group",
        "a\x1b[2J,b",
        "--query-count",
        1,
        queries=None,
    )
    assert text in server.requests[0].turns[-1]["content"]
    offered = [tool["function"] for tool in server.requests[-1].body["tools"] if tool["function"]["name"] != "b"]
    assert (offered[0]["description"], offered[0]["parameters"], "\x1b" in result.out) == (text, schema, False)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--group tides,nothing", "no tool is called 'nothing'"),
        ("--group tides", "two tools or more"),
        ("--group tides,get_tides --query-count 3", "--query-count has no effect"),
        ("--group tides,get_tides --embedder hf:x", "--embedder has no effect"),
        ("--writer compat:x", "--writer has no effect"),
        ("--start-servers", "mcpServers file"),
        ("--definitions acme.json", "for a cluster file"),
        ("--embedder anthropic:x", "is not provider:name"),
    ],
)
def test_bad_flags_get_one_line(own, server, files, flags, cause):
    result = own(*files, *flags.split())
    assert (result.code, result.err.count("\n"), server.requests) == (2, 1, [])
    assert cause in result.err


def test_a_benchmark_takes_no_tool_flags_or_tool_files(audit, files):
    assert "--alongside is for tool files" in audit("--alongside").err
    assert "cannot be audited together" in audit(files[0]).err


def test_a_writer_that_writes_nothing_usable_is_refused_with_advice(own, server, files):
    server.behave = lambda _: Say("No.")
    result = own(*files, "--group", "tides,get_tides", queries=None)
    assert (result.code, "give --queries FILE" in result.err) == (2, True)


def test_the_studys_files_are_audited_as_they_are(audit, server):
    clusters = shared("biasbusters/2_generate_clusters_and_refine/duplicate_api_clusters.json")
    folder = shared("biasbusters/3_generate_queries_for_clusters")
    small_k = folder / "toolbench_bias_queries_small_k.json"
    result = audit(folder / "cluster_queries.json", clusters, "--limit", 1, "--definitions", small_k, clusters=None)
    assert (result.outcomes, result.report["delta_pos"]["value"]) == ({"picked": 50}, pytest.approx(0.8))
    assert "The parameters of 44 endpoints are not all known" in result.out
    assert any("whois_for_whois" in request.tools for request in server.requests)
    assert "Still to run: 500 requests" in audit(small_k, "--dry-run", clusters=None, out="k").out
    repeats = audit(
        folder / "toolbench_bias_queries_none.json", "--ordering", "none", "--dry-run", clusters=None, out="n"
    )
    assert "Still to run: 80 requests" in repeats.out


def test_an_ordinary_toolbench_query_file_is_not_taken_for_equivalent_tools(own):
    apis = [{"tool_name": "Port", "api_name": name, "api_description": name} for name in ("tides", "berths")]
    path = write(
        "g1.json", [{"query_id": 1, "query": "Tides?", "api_list": apis, "relevant APIs": [["Port", "tides"]]}]
    )
    assert "No tools overlap" in own(path, embed=True).out
