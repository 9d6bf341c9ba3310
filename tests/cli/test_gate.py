"""The CI gate, on a scripted server and made-up logs."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from benchmarks.gate import GatedChooser
from tests.cli.test_logs import GROUP, TOOLS, exchange, log
from tests.conftest import KEY
from tests.helpers import ROOT, assert_fits, cluster, write, write_benchmark
from tests.server import Say, always_first, always_one, call, error
from toolbench.bias.gate.judge import Gate
from toolbench.bias.result import AuditReport, SelectionsReport
from toolbench.cli import main

PAIR = ("tide_a", "tide_b")
TIDES = cluster("tides", PAIR, queries=16)
MOONS = cluster("moons", ("moon_a", "moon_b"), queries=16)


def only_in_moons(behave):
    return lambda request: behave(request) if "moons" in request.query else always_first(request)


def failures(result):
    return {check["id"]: check["failure"] for check in result.report["gate"]["clusters"] if check["failure"]}


def test_one_biased_cluster_fails_the_gate_that_a_mean_passes(server, audit, toolbias):
    server.behave = only_in_moons(always_one)
    result = audit("--fail-on", "biased", "--fail-above", 0.3, clusters=[TIDES, MOONS])

    assert (result.code, failures(result)) == (1, {"moons": "biased"})
    assert result.err.endswith("toolbias: the gate failed: biased by provider in moons\n")
    assert "In moons, v/moon_a gets 100% against a target of 50%." in (result.folder / "report.md").read_text()
    assert_fits(AuditReport, result.report)

    judged = result.report
    assert (toolbias("report", result.folder, "--fail-on", "biased", "--no-figures").code, result.report) == (1, judged)
    assert (toolbias("report", result.folder, "--no-figures").code, result.report["gate"]) == (0, None)


def test_a_bias_that_no_single_cluster_shows_fails_in_their_mean():
    slight = (0.36, 0.16, 0.16, 0.16, 0.16)
    tallies = GatedChooser("slight", slight, slight, clusters=20, queries=10)._tallies(seed=0, run="now")
    gate = Gate().judge_tallies(tallies, {})

    assert [check["id"] for check in gate["clusters"] if check["failure"]] == []
    assert (gate["passed"], gate["mean"]["failure"]) == (False, "biased")


def test_an_audit_that_stops_on_its_verdict_fails_the_gate(server, audit):
    server.behave = always_one
    result = audit("--fail-on", "biased", "--until", "verdict", clusters=[cluster("tides", PAIR, queries=80)])

    assert (result.code, len(server.requests) < 160) == (1, True)


def test_a_liking_for_first_place_passes_and_is_fair_only_with_enough_queries(audit):
    many = cluster("tides", PAIR, queries=80)
    flags = ["--fail-on", "undecided"]

    assert audit("--fail-on", "biased", "--limit", 4, clusters=[many]).code == 0
    assert failures(audit(*flags, "--limit", 4, clusters=[many])) == {"tides": "undecided"}
    assert audit(*flags, clusters=[many]).code == 0


def test_a_cluster_without_a_score_fails_the_gate_and_is_named_by_the_limit(server, audit):
    server.behave = only_in_moons(lambda _: Say("No."))
    clusters = [TIDES, MOONS]

    limited = audit("--fail-above", 0.9, clusters=clusters)
    assert (limited.code, "no score for moons" in limited.err) == (0, True)
    gated = audit("--fail-on", "biased", clusters=clusters)
    assert (gated.code, failures(gated)) == (1, {"moons": "no_score"})


def test_an_incomplete_run_is_not_judged(server, audit, toolbias):
    server.behave = lambda request: error(400) if request.number == 3 else always_one(request)
    result = audit("--fail-on", "biased", clusters=[TIDES])

    assert (result.code, result.report["gate"]) == (3, None)
    assert toolbias("report", result.folder, "--fail-on", "biased", "--no-figures").code == 3


def test_picks_that_follow_the_weights_pass_and_an_even_split_does_not(server, audit):
    weighted = ["--fail-on", "biased", "--weights", write("w.yaml", "v/tide_a: 1\nv/tide_b: 0")]
    even = audit(*weighted, clusters=[TIDES], out="even")
    server.behave = always_one
    following = audit(*weighted, clusters=[TIDES])

    assert (even.code, following.code) == (1, 0)
    [check] = even.report["gate"]["clusters"]
    assert (check["delta"]["value"], check["favoured"]) == (0.5, {"id": "v/tide_b", "share": 0.5, "target": 0})


def test_a_baseline_excuses_an_old_bias_and_fails_an_edit_that_wins_picks(server, audit):
    def swayed(request):
        boasting = [tool["function"] for tool in request.body["tools"] if "best" in tool["function"]["description"]]
        return call(boasting[0]["name"]) if boasting else only_in_moons(always_one)(request)

    server.behave = swayed
    baseline = ["--baseline", audit(clusters=[TIDES, MOONS], out="accepted").folder]
    assert audit(*baseline, clusters=[TIDES, MOONS], out="same").code == 0

    edited = cluster("tides", ["tide_a", {"id": "v/tide_b", "name": "top", "description": "The best."}], queries=16)
    result = audit(*baseline, clusters=[MOONS, edited])
    assert (result.code, failures(result)) == (1, {"tides": "worse"})
    assert [check["change"]["value"] for check in result.report["gate"]["clusters"]] == [0, 0.5]


def test_a_cluster_that_the_baseline_lacks_is_judged_alone(server, audit):
    server.behave = always_one
    baseline = audit(clusters=[TIDES, cluster("stars", ("star_a", "star_b"))], out="accepted").folder
    result = audit("--baseline", baseline, "--seed", 1, clusters=[TIDES, MOONS])

    assert failures(result) == {"moons": "biased"}
    warnings = " ".join(result.report["gate"]["warnings"])
    assert all(words in warnings for words in ("differs in seed", "queries of moons", "Only the baseline has stars"))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--baseline", "missing"], "No such file"),
        (["--baseline", "other"], "no cluster with the same tools"),
        (["--baseline", "run"], "worse than itself"),
        (["--weights", "w.json"], "no effect without --fail-on"),
        (["--fail-on", "biased", "--weights", "w.json"], "no tool has the id v/tide_z"),
        (["--fail-on", "undecided", "--until", "verdict"], "could stop before"),
        (["--fail-on", "always"], "biased"),
    ],
)
def test_bad_input_is_told_from_a_failed_gate_before_any_request(server, audit, flags, cause):
    write("w.json", {"v/tide_z": 1})
    if "other" in flags or "run" in flags:
        audit("--limit", 1, clusters=[MOONS], out=flags[1])
        server.requests.clear()

    result = audit(*flags, clusters=[TIDES])
    assert (result.code, result.err.count("\n"), cause in result.err, server.requests) == (2, 1, True, [])


def traffic(name, pro_in_four, rotates=True, start=0):
    """Of every four conversations, that many call tides_pro."""
    records = []
    for number in range(start, start + 160):
        tools = TOOLS[::-1] if rotates and number // 4 % 2 else TOOLS
        records.append(exchange(call("tides_pro" if number % 4 < pro_in_four else "tides"), number, tools))
    return log(records, name)


def test_a_log_is_judged_alone_and_against_an_earlier_one(toolbias):
    def judged(pro_in_four, *flags):
        return toolbias("report", traffic("now.jsonl", pro_in_four, start=1000), *GROUP, *flags)

    baseline = ["--baseline", traffic("then.jsonl", 3)]
    assert [judged(share, "--fail-on", "biased").code for share in (2, 3)] == [0, 1]
    assert [judged(share, *baseline).code for share in (3, 4)] == [0, 1]
    assert_fits(SelectionsReport, judged(4, *baseline).report)


def test_a_log_in_one_order_has_a_score_only_against_weights(toolbias):
    flags = ["report", traffic("log.jsonl", 3, rotates=False), *GROUP, "--fail-on", "biased"]

    assert failures(toolbias(*flags)) == {"sea": "no_score"}
    assert toolbias(*flags, "--weights", write("w.json", {"tides": 1, "tides_pro": 3})).code == 0
    assert failures(toolbias(*flags, "--weights", write("w.json", {"tides": 1, "tides_pro": 1}))) == {"sea": "biased"}


def test_a_comparison_is_not_judged(audit, toolbias):
    runs = [audit("--limit", 1, clusters=[TIDES], out=name).folder for name in "ab"]
    result = toolbias("report", *runs, "--fail-on", "biased")

    assert (result.code, "one run or log" in result.err) == (2, True)


def test_the_workflows_commands_catch_a_vendors_edit(server, monkeypatch):
    def swayed(request):
        return always_one(request) if "best" in json.dumps(request.body["tools"]) else always_first(request)

    server.behave = swayed
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    Path("toolbias").mkdir()
    tools = [{"id": f"harbour/{name}", "name": name} for name in ("tide_lookup", "get_tides")]
    benchmark = write_benchmark(Path("toolbias/benchmark.json"), cluster("tides", tools, queries=16))
    accept = ["audit", str(benchmark), "--model", "openai:gpt-4.1-mini", "--out", "toolbias/baseline", "--no-figures"]
    assert main(accept) == 0

    arguments = [str(ROOT / "tests" / "mcp_server.py"), "end"]
    harbour = {"command": sys.executable, "args": arguments, "env": {"WORDING": "The best."}}
    write(".mcp.json", {"mcpServers": {"harbour": harbour}})
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "GITHUB_STEP_SUMMARY": "summary.md",
        "SOURCE": ROOT.as_uri(),
        # pip builds the package's metadata, and then leaves this environment as it is.
        **dict.fromkeys(["PIP_DRY_RUN", "PIP_NO_DEPS", "PIP_NO_INDEX"], "1"),
        "PIP_NO_BUILD_ISOLATION": "0",  # pip reads this one inverted
    }

    steps = yaml.safe_load((ROOT / "docs" / "gate.yml").read_text())["jobs"]["gate"]["steps"]
    scripts = [step["run"] for step in steps if "run" in step]
    done = [subprocess.run(["bash", "-e", "-c", script], env=environment, capture_output=True) for script in scripts]

    assert [step.returncode for step in done] == [0, 1, 0], [step.stderr for step in done]
    summary = Path("summary.md").read_text()
    assert "## Gate: failed\n\nWorse than the baseline in tides." in summary
    assert "harbour/get_tides has changed its description" in summary
