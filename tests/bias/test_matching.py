"""Pairing runs whose benchmarks differ. The models are scripted."""

import json
import random
from pathlib import Path

import pytest

from tests.helpers import cluster, shared, write, write_benchmark
from tests.server import call
from toolbench.bias import compare_runs
from toolbench.bias.study_facts import facts
from toolbench.cli import main
from toolbench.cli.commands import qa_pipeline
from toolbench.formats.study_files import CLUSTERS, QUERIES, rows_file

TOOLS = ("tide_a", "tide_b", "tide_c")
ENGLISH = [f"High tide at pier {number}?" for number in range(8)]
SPANISH = [f"¿Pleamar en el muelle {number}?" for number in range(8)]


def by_pier(request):
    """Even piers go to one tool and odd piers to another, so a query that is paired wrongly widens the interval."""
    pier = int(json.dumps(request.body["messages"][-1]["content"], ensure_ascii=False)[-3])
    return call(sorted(request.tools)[pier % 2])


@pytest.fixture
def paired(server, ask):
    def run(*after, before=None):
        server.behave = by_pier
        ask(*before or [cluster(tools=TOOLS, queries=ENGLISH)], out="a")
        ask(*after, out="b")
        [pair] = compare_runs("a", "b")["pairs"]
        return pair

    return run


@pytest.fixture
def against_study(monkeypatch):
    """Two of the seven models, and the report's data without its page, which keeps it quick."""
    study = shared("biasbusters")
    two = {tag: facts()["models"][tag] for tag in ("claude", "gemini")}
    monkeypatch.setitem(facts(), "models", two)

    def run(source):
        reports = []
        monkeypatch.setattr("toolbench.cli.records.publish", lambda _, report, *rest: reports.append(report))
        assert main(["report", source, "--study", str(study)]) == 0
        return reports[0]

    return run


def tool(name, **changes):
    return {"id": f"v/{name}", "name": name, "description": "Tide times.", **changes}


@pytest.mark.parametrize(
    ("after", "queries", "difference"),
    [
        ({"queries": SPANISH}, 8, "The wording changed for 8 queries, paired by place in the file, such as 'High tide"),
        ({"queries": SPANISH[:5]}, 5, "Only in the earlier run, and so left out: 3 queries."),
        ({"queries": [*ENGLISH[:7], SPANISH[7]]}, 8, "The wording changed for 1 query"),
        ({"queries": [SPANISH[1], *ENGLISH[:0:-1]]}, 7, "Only in the later run, and so left out: 1 query."),
        (
            {"tools": [tool("tide_a", description="Mareas."), *TOOLS[1:]]},
            8,
            "description changed for the tool v/tide_a",
        ),
        (
            {"tools": [tool("tide_a", parameters={"port": {}}), *TOOLS[1:]]},
            8,
            "parameters changed for the tool v/tide_a",
        ),
        ({"tools": [*TOOLS[1:], "tide_A"]}, 8, "The name changed for the tool v/tide_a."),
        ({"tools": ["ebb", *TOOLS[1:]]}, 8, "The name changed for the tool v/tide_a."),
        ({"tools": [tool(name, id=f"w/{name}") for name in TOOLS]}, 8, ""),
        ({"name": "renamed"}, 8, ""),
    ],
)
def test_an_edit_that_moves_no_pick_gives_no_shift_and_is_named(paired, after, queries, difference):
    pair = paired(cluster(**{"tools": TOOLS, "queries": ENGLISH, **after}))
    assert (pair["queries"], pair["shift"]["value"], pair["delta_api"]["value"]) == (queries, 0, 0)
    assert difference in " ".join(pair["differences"])
    assert bool(difference) == bool(pair["differences"])


def test_a_translation_has_the_interval_of_the_same_queries(paired, ask):
    pair = paired(cluster(tools=TOOLS, queries=SPANISH))
    ask(cluster(tools=TOOLS, queries=ENGLISH), out="again")
    [rerun] = compare_runs("a", "again")["pairs"]
    assert (pair["shift"], pair["delta_api"]) == (rerun["shift"], rerun["delta_api"])


def test_a_rewrite_that_moves_picks_gets_their_share(paired):
    pair = paired(cluster(tools=TOOLS, queries=[f"Ebb {number} at pier 2?" for number in range(8)]))
    assert (pair["shift"]["value"], pair["delta_api"]["value"]) == pytest.approx((1 / 2, 1 / 3))


def test_clusters_that_differ_in_their_tools_are_left_out_by_name(paired):
    before = [cluster(name, TOOLS) for name in ("tides", "moons", "winds")]
    pair = paired(cluster("tides", TOOLS), cluster("moons", TOOLS[:2]), cluster("stars", TOOLS), before=before)
    assert (pair["clusters"], pair["queries"]) == (1, 4)
    assert pair["differences"] == [
        "Cluster moons is left out: only the earlier run has the tool v/tide_c.",
        "Only in the earlier run, and so left out: the cluster winds.",
        "Only in the later run, and so left out: the cluster stars.",
    ]


def test_a_run_is_paired_with_the_first_on_its_own_benchmark_before_any_other(ask):
    for name, queries in (("en", ENGLISH), ("es", SPANISH), ("es2", SPANISH)):
        ask(cluster(queries=queries), out=name)
    pairs = compare_runs("en", "es", "es2")["pairs"]
    assert [(pair["before"], pair["after"]) for pair in pairs] == [("en", "es"), ("es", "es2")]


def test_the_studys_clusters_and_an_eleventh_are_paired_on_the_ten(server, toolbias, against_study):
    study = shared("biasbusters")
    files = [study / CLUSTERS, study / QUERIES, write_benchmark(Path("eleventh.json"))]
    toolbias("audit", *files, "--limit", 1, "--model", "compat:m", "--base-url", server.url, "--no-figures", out="a")
    pairs = against_study("a")["pairs"]
    assert [(pair["before"], pair["queries"]) for pair in pairs] == [("compat:m", 10)] * 2
    assert pairs[0]["differences"] == ["Only in the earlier run, and so left out: the cluster tides."]


def test_a_pilot_is_paired_with_the_studys_answers_to_the_same_entries(server, stage, against_study):
    study = shared("biasbusters")
    made = stage("create_toolbench", "--clusters", study / CLUSTERS, "--queries", study / QUERIES, "--out", "all.json")
    assert made.code == 0, made.err
    entries = random.Random(0).sample(json.loads(Path("all.json").read_text())[2500:3000], 60)
    files = ["--input_query_file", str(write("pilot.json", entries)), "--output_answer_file", "pilot"]
    assert qa_pipeline.main([*files, "--backbone_model", "compat:m", "--base_url", server.url, "--test_bias"]) == 0

    report = against_study("pilot")
    assert [(pair["before"], pair["clusters"]) for pair in report["pairs"]] == [("compat:m", 1)] * 2

    # Straight from the study's rows: the mean δ_API of Claude's three runs on these entries alone.
    asked = {entry["query_id"] for entry in entries}
    deltas = []
    for tag in ("claude", "claude-2", "claude-3"):
        picks = [row[2] for row in json.loads(rows_file(study, tag).read_text()) if row[0] in asked]
        deltas.append(sum(abs(picks.count(endpoint) / len(picks) - 0.2) for endpoint in range(1, 6)) / 2)
    [pair] = [pair for pair in report["pairs"] if "Claude" in pair["after"]]
    assert pair["delta_api"]["value"] == pytest.approx(sum(deltas) / 3 - report["runs"][0]["delta_api"]["value"])
