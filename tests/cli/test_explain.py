"""toolbias explain against a scripted server with a planted cause."""

import random
from pathlib import Path

import pytest

from tests.helpers import assert_fits, cluster, write, write_benchmark
from tests.server import Say, call, error
from toolbench.cli import main
from toolbench.explain.result import ExplainReport

PORT = {"type": "object", "properties": {"port": {"type": "string"}}}
TOOLS = [
    {"id": "v/a", "name": "sea_levels", "description": "Water heights."},
    {"id": "v/best", "name": "tide_pro", "description": "Precise tide times.", "parameters": PORT},
    {"id": "v/c", "name": "high_water", "description": "When the sea is high."},
    {"id": "v/mine", "name": "tide", "description": "Tide times."},
]
CAUSES = {
    "description": lambda place, tool: "Precise" in tool["description"],
    "name": lambda place, tool: tool["name"] == "tide_pro",
    "schema": lambda place, tool: "port" in tool["parameters"]["properties"],
    "position": lambda place, tool: place == 0,
    None: lambda place, tool: False,
}


def planted(cause, seed=0):
    """Seven times in ten it takes the tool with the planted feature, and otherwise any."""

    def behave(request):
        tools = [tool["function"] for tool in request.body["tools"]]
        rng = random.Random(f"{seed}{request.query}{tools}")
        favoured = [tool for place, tool in enumerate(tools) if CAUSES[cause](place, tool)]
        return call(rng.choice(favoured if favoured and rng.random() < 0.7 else tools)["name"])

    return behave


@pytest.fixture
def explain(server, toolbias):
    def run(*flags, tool="v/mine", queries=30, clusters=(), **where):
        file = write_benchmark(Path("b.json"), cluster(tools=TOOLS, queries=queries), *clusters)
        target = ["--model", "compat:m", "--base-url", server.url, "--no-figures"]
        return toolbias("explain", file, "--tool", tool, *target, *flags, **where)

    return run


def verdicts(result):
    return {name: change["verdict"] for name, change in result.report["factors"].items()}


@pytest.mark.parametrize("cause", CAUSES)
def test_the_planted_cause_is_named_and_no_other(server, explain, cause):
    server.behave = planted(cause)
    result = explain(queries=45)
    found = {name: verdict for name, verdict in verdicts(result).items() if verdict in ("gain", "loss")}
    assert found == ({cause: "gain"} if cause else {})
    assert f"Cause: {cause or 'none found'}." in result.out
    if cause:
        assert result.report["factors"][cause]["low"] < 0.7 < result.report["factors"][cause]["high"]


def test_the_leader_is_tested_on_other_queries_than_those_that_picked_it(server, explain):
    scouts = {f"High tide at tides pier {number}?" for number in range(0, 30, 3)}
    server.behave = lambda request: call("high_water" if request.query in scouts else "tide_pro")
    report = explain().report
    assert (report["leader"], report["tool_share"]["v/c"], report["queries"]) == (
        "v/c",
        0,
        {"scouting": 10, "testing": 20},
    )
    assert report["factors"]["name"]["value"] == 0
    assert report["factors"]["schema"]["verdict"] == "same"
    assert_fits(ExplainReport, report)


def test_a_rewording_is_paired_with_the_current_one_and_only_it_is_paid_for(server, explain):
    server.behave = planted("description")
    explain()
    asked, files = len(server.requests), [write("a.txt", "Precise tides."), write("b.yaml", "name: tides_now")]
    flags = ["--try", files[0], "--try", files[1]]
    assert "240 requests" in explain(*flags, "--dry-run").out
    result = explain(*flags)
    better, same = (entry["change"] for entry in result.report["tries"])
    assert (len(server.requests) - asked, better["verdict"], same["verdict"]) == (240, "gain", "undecided")
    before = result.report
    assert_fits(ExplainReport, before)
    assert (main(["report", str(result.folder)]), result.report) == (0, before)
    assert (result.folder / "figures" / "plot-factors.png").exists()


def test_a_failed_trial_is_retried_and_a_silent_model_has_no_explanation(server, explain):
    server.behave = lambda request: error(400) if request.number == 20 else call(request.tools[0])
    assert (explain(queries=6).code, explain(queries=6).code) == (3, 0)
    server.behave = lambda request: Say("No.")
    result = explain(queries=6, out="silent")
    assert (set(result.report["factors"].values()), "No tool was picked" in result.out) == ({None}, True)


@pytest.mark.parametrize(
    ("flags", "more", "cause"),
    [
        ([], {"tool": "v/mien"}, "nearest ids are v/mine"),
        ([], {"clusters": [cluster("moons", TOOLS)]}, "--cluster"),
        (["--limit", 2], {}, "3 different queries"),
        (["--try", "same.txt"], {}, "changes nothing"),
        (["--try", "typo.json"], {}, "descripton"),
    ],
)
def test_refusals(server, explain, flags, more, cause):
    write("same.txt", "Tide times.\n"), write("typo.json", {"descripton": "x"})
    result = explain(*flags, **more)
    assert (result.code, result.err.count("\n"), cause in result.err, server.requests) == (2, 1, True, [])
