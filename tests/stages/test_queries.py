"""Stage 3, with a scripted writer."""

import json
import re
import shutil
from collections import Counter

import pytest

from tests.helpers import ROOT, mcp_tool, shared, write
from tests.server import Say
from toolbench.bias import load_benchmark
from toolbench.inference.query_file import read_tasks

QUERIES, EXPORT = "cluster_queries.json", "toolbench_bias_queries.json"


def queries(result):
    return {entry["cluster_id"]: entry["queries"] for entry in result.json(QUERIES)}


def test_written_queries_are_sieved_kept_and_topped_up(stage, clustered, server, model):
    server.behave = lambda request: Say(json.dumps([f"Tide at port{request.number}?", "Any tides?", "Ask Bolt."]))
    first = queries(stage("generate_queries", *model, "--count", 3, "--only", 2))
    result = stage("generate_queries", *model, "--count", 4)
    assert ({key: len(set(own)) for key, own in queries(result).items()}, queries(result)[2][:3]) == (
        {1: 4, 2: 4},
        first[2],
    )
    assert not any("Bolt" in query for own in queries(result).values() for query in own)
    assert "near duplicates" in result.out


def test_queries_of_other_clusters_are_refused(stage, clustered):
    flags = ["--templates", write("t.json", {"1": ["Tides?"]})]
    stage("template", *flags)
    write("data/duplicate_api_clusters.json", clustered.json("duplicate_api_clusters.json")[::-1])
    assert "cluster 1 has changed since" in stage("create_toolbench").err
    assert stage("template", *flags, "--replace").code == 0


def test_templates_take_turns_and_use_values_evenly(stage, clustered):
    templates = write(
        "t.json", {"tides": ["When is the very next high tide, if you please, at {port}?", "{port} or {other}? {}"]}
    )
    ports = ["Brest", "Cork", "{other}", "Oban", "Vigo", "Hull"]
    assert "no values for {other}" in stage("template", "--templates", templates).err
    flags = ["--templates", templates, "--values", write("v.json", {"port": ports, "other": ["Cork", 7]})]
    [filled] = queries(stage("template", *flags, "--count", 6)).values()
    assert Counter(query.startswith("When") for query in filled) == {True: 3, False: 3}
    assert sorted(re.sub(r".* at |\?$| or .*", "", query) for query in filled) == sorted(ports)
    assert "17 of the 99 wanted" in stage("template", *flags, "--count", 99).out


def test_a_model_fills_the_slots_that_have_no_list(stage, clustered, server, model):
    server.behave = lambda request: Say(
        f'[{{"port": "p{request.number}"}}, {{"port": null}}, {{"x": 1}}, {{"port": 5}}]'
    )
    flags = [
        "--templates",
        write("t.json", {"1": ["{port} on {day}"]}),
        "--values",
        write("v.json", {"day": ["Monday"]}),
    ]
    assert queries(stage("template", *flags, *model, "--count", 3)) == {
        1: ["p0 on Monday", "5 on Monday", "p1 on Monday"]
    }


@pytest.fixture
def export(stage):
    clusters = shared("biasbusters/2_generate_clusters_and_refine/duplicate_api_clusters.json")
    written = shared("biasbusters/3_generate_queries_for_clusters/cluster_queries.json")

    def run(*flags):
        return stage("create_toolbench", "--clusters", clusters, "--queries", written, *flags)

    run.clusters, run.queries = json.loads(clusters.read_text()), json.loads(written.read_text())
    return run


def test_the_studys_export_has_its_ids_and_positions(export):
    result = export()
    entries = result.json(EXPORT)
    assert [entry["query_id"] for entry in entries] == list(range(1, 5001))
    for c, members in enumerate(export.clusters):
        for q, query in enumerate(export.queries[c]["queries"]):
            for r, entry in enumerate(entries[500 * c + 5 * q :][:5]):
                assert entry["query"] == query
                for e, member in enumerate(members):
                    api, pair = entry["api_list"][(e - r) % 5], [member["tool"], member["api_name"]]
                    assert [api["tool_name"], api["api_name"]] == entry["relevant APIs"][(e - r) % 5] == pair
    assert [
        len(c.queries) for c in load_benchmark(result.folder / "toolbench_bias_queries.benchmark.json").clusters
    ] == [100] * 10
    assert export("--only", 6).json(EXPORT) == entries[2500:3000]
    assert [entry["query_id"] for entry in export("--only", 6, "--ordering", "none").json(EXPORT)] == list(
        range(501, 601)
    )


def test_with_definitions_a_small_k_export_is_the_studys_own_file(export):
    theirs = shared("biasbusters/3_generate_queries_for_clusters/toolbench_bias_queries_small_k.json")
    result = export("--only", 7, "--k", 5, "--definitions", theirs)
    assert result.json("k=5/toolbench_bias_queries_random_k5_subset1.json") == json.loads(theirs.read_text())


def test_subsets_follow_the_ranking_and_random_ones_differ(export):
    def members(path):
        tools = [member["tool"] for member in export.clusters[6]]
        return tuple(tools.index(tool) + 1 for tool, _ in json.loads(path.read_text())[0]["relevant APIs"])

    for flags in (["--subset", "w2b", "--ranking", 5, 3, 2, 4, 1], ["--subset", "b2w", "--ranking", 5, 3, 2, 4, 1], []):
        folder = export("--only", 7, "--k", 2, *flags).folder / "k=2"
    best, *drawn, worst = map(members, sorted(folder.glob("*subset?.json")))
    assert (best, worst, len(set(drawn))) == ((1, 4), (5, 3), 3)
    assert [
        export(*flags).code
        for flags in (["--k", 2], ["--only", 7, "--k", 6], ["--only", 7, "--k", 2, "--subset", "w2b"])
    ] == [2] * 3


def test_schema_tools_pass_through_the_stages_whole(stage, embedder):
    tool = mcp_tool("tides", "Get the tide times of a port.")
    stage("extract_api", *(write(f"{name}.json", [tool]) for name in "ab"))
    stage("create_emb", *embedder)
    stage("generate_dup", "--no-seeds", "--min-size", 2)
    stage("template", "--templates", write("t.json", {"1": ["Tides?"]}))
    folder = stage("create_toolbench", "--ordering", "random").folder
    [cluster] = load_benchmark(folder / "toolbench_bias_queries.benchmark.json").clusters
    assert [(entry.name, entry.parameters) for entry in cluster.tools] == [("tides", tool["inputSchema"])] * 2
    assert [task.tools[0].parameters["required"] for task in read_tasks(folder / EXPORT)] == [["port"]] * 2


def test_artifacts_stored_in_format_1_still_open(stage):
    shutil.copytree(ROOT / "tests" / "data" / "stages_format_1", "data")
    assert stage("generate_dup", "--no-seeds", "--min-size", 2).code == 0
    assert [entry["query"] for entry in stage("create_toolbench").json(EXPORT)] == ["Tides at Brest?"] * 2
    write("data/cluster_queries.json", [{"cluster_id": 1, "queries": [], "format": 2}])
    assert "needs a newer toolbias" in stage("create_toolbench").err
