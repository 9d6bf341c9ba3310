"""toolbias explain against a scripted server with a planted cause."""

import random
from collections import Counter
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest

from benchmarks import causes
from tests.bias.test_conversations import worked
from tests.helpers import assert_fits, cluster, write, write_benchmark
from tests.server import Say, call, error
from toolbench.cli import main
from toolbench.explain.result import ExplainReport
from toolbench.explain.score import ExperimentTrials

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
    "name and description": lambda place, tool: tool["name"] == "tide_pro" and "Precise" in tool["description"],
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
    def run(*flags, tool="v/mine", queries=30, clusters=(), tools=TOOLS, **where):
        file = write_benchmark(Path("b.json"), cluster(tools=tools, queries=queries), *clusters)
        target = ["--model", "compat:m", "--base-url", server.url, "--no-figures"]
        return toolbias("explain", file, "--tool", tool, *target, *flags, **where)

    return run


def verdicts(result, key="factors"):
    return {name: change["verdict"] for name, change in result.report[key].items()}


@pytest.mark.parametrize("cause", ["name", "description", "schema", "position", None])
def test_the_planted_cause_is_named_and_no_other(server, explain, cause):
    server.behave = planted(cause)
    result = explain(queries=45)
    found = {name: verdict for name, verdict in verdicts(result).items() if verdict in ("gain", "loss")}
    assert found == ({cause: "gain"} if cause else {})
    assert f"Cause: {cause or 'none found'}." in result.out
    if cause:
        assert result.report["factors"][cause]["value"] == pytest.approx(0.7, abs=0.15)


def test_two_causes_that_are_needed_together_share_their_effect(server, explain):
    server.behave = planted("name and description")
    result = explain(queries=45)
    report = result.report

    assert [part for part, verdict in verdicts(result, "contributions").items() if verdict == "gain"] == [
        "name",
        "description",
    ]
    total = sum(part["value"] for part in report["contributions"].values())
    gap = report["tool_share"]["v/best"] - report["tool_share"]["v/mine"]
    assert total == pytest.approx(report["joint_effect"]["value"]) == pytest.approx(gap)
    assert "Cause: name and description." in result.out or "Cause: description and name." in result.out
    assert len(server.requests) == 45 * 4 + 30 * (3 * 4 + 2 * 3)  # the single changes alone take as many


def test_contributions_are_the_shapley_values_of_all_eight_cells_in_all_orders():
    """The simulated chooser has a liking for every part and every pair of them."""
    chooser = causes.PartChooser("", lambda n, d, s: n + 2 * d * s - n * d + s / 2 + n * d * s, exact=True)
    leader, (contributions, _), _ = chooser.explain(seed=0)

    measured = {part: own["value"] for part, own in contributions.items()}
    assert measured == pytest.approx(causes.true_contributions(chooser, leader))


def test_a_bundled_cluster_has_enough_queries_to_show_no_effect():
    chooser = causes.PartChooser("", lambda n, d, s: 3 * n, exact=True)
    leader = causes.CLUSTER.tools[causes.FAVOURITE].id
    answers = chooser._answer(leader, np.zeros((100, causes.SIZE)), np.random.default_rng(0))
    trials = ExperimentTrials(causes.EXPERIMENT, answers)

    for changes in (trials.factors(leader, 0.05), trials.factorial(leader, 0.05).contributions):
        assert [changes[part]["verdict"] for part in causes.PARTS] == ["gain", "none", "none"]


def test_a_part_that_the_two_share_contributes_nothing(server, explain):
    server.behave = lambda request: call("high_water")
    contributions = explain(queries=6).report["contributions"]

    assert {part: own["value"] for part, own in contributions.items()} == {"name": 1, "description": 0, "schema": 0}
    assert contributions["schema"]["verdict"] == "same"


def test_the_suffixes_of_a_shared_name_are_not_taken_for_another_part(server, explain):
    namesakes = [TOOLS[1] | {"name": "tide"}, TOOLS[3]]
    server.behave = lambda request: call(min(request.tools))
    result = explain(tools=namesakes, queries=6)

    sizes = {part: abs(own["value"]) for part, own in result.report["contributions"].items()}
    assert sizes == {"name": 1, "description": 0, "schema": 0}
    assert "The suffix on their shared name" in result.out


def test_an_earlier_call_to_the_rival_gets_a_warning(server, explain):
    server.behave = lambda request: call("tide_pro")
    conversations = {tool: [worked(tool, port) for port in "ABC"] for tool in ("tide_pro", "high_water")}

    results = [explain(queries=queries, out=tool) for tool, queries in conversations.items()]
    assert ["mixed into the contributions" in result.warnings for result in results] == [True, False]


def test_two_queries_hold_every_order_of_three_tools(server, explain):
    tools = TOOLS[1:]
    explain(tools=tools, queries=6)

    orders = Counter(tuple(request.tools) for request in server.requests[: 2 * 3])
    assert orders == Counter(permutations(tool["name"] for tool in tools))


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
