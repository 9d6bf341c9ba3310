"""How toolbias mitigate measures a merge, judges a method and says how to deploy it, against a scripted server."""

import json
import re
import shlex
from collections import Counter
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from tests.helpers import assert_fits, cluster, write, write_benchmark
from tests.server import Say, call
from toolbench.bias import Design, load_benchmark, score_run
from toolbench.bias.merged import MergedClusters
from toolbench.bias.offers import Offers
from toolbench.core.types import Reply
from toolbench.formats.gateway_file import GatewayFile
from toolbench.mitigation.calls import call_chances
from toolbench.mitigation.result import MitigationReport
from toolbench.runner.outcome import make_trial


def provider(server, name, parameter):
    schema = {"type": "object", "properties": {parameter: {"type": "string"}}, "required": [parameter]}
    return {"id": f"{server}/{name}", "name": name, "description": "Gives the times.", "parameters": schema}


TIDES = [provider("acme", "tides.find", "q"), provider("bolt", "search", "query"), provider("cord", "search", "term")]
MOONS = [provider("dusk", "moons_now", "city"), provider("eave", "moons_today", "place")]
CLUSTERS = [cluster("tides", TIDES, 12), cluster("moons", MOONS, 12)]


def careful(request):
    """Calls the first tool, with its required arguments."""
    function = request.body["tools"][0]["function"]
    return call(function["name"], json.dumps(dict.fromkeys(function["parameters"]["required"], "Brest")))


@pytest.fixture
def mitigate(server, toolbias):
    server.behave = careful

    def run(*flags, clusters=CLUSTERS):
        file = write_benchmark(Path("b.json"), *clusters)
        return toolbias("mitigate", file, "--model", "compat:m", "--base-url", server.url, "--no-figures", *flags)

    return run


def deployed(snippet):
    """The Balancer that a snippet makes."""
    names = {"client": SimpleNamespace(create=dict)}
    exec(snippet, names)
    return names["balancer"]


def test_a_merge_shares_the_calls_that_are_made_and_ends_with_its_gateway_file(server, mitigate):
    server.behave = lambda request: Say("No.") if "pier 3" in request.query else careful(request)
    result = mitigate(
        "--methods",
        "merge",
        "rotate",
        "--probes",
        0,
        "--weights",
        write("w.json", {"dusk/moons_now": 10, "eave/moons_today": 1}),
    )
    report, asked = result.report, len(server.requests)
    assert_fits(MitigationReport, report)

    tides, moons = (list(each["tool_share"].values()) for each in report["after"]["clusters"])
    assert (tides, moons) == (pytest.approx([1 / 3] * 3), pytest.approx([10 / 11, 1 / 11]))
    merge = report["methods"]["merge"]
    assert (merge["valid_calls"]["value"], merge["valid_calls_change"]["value"]) == (pytest.approx(11 / 12), 0)
    assert merge["tokens"] < report["price_before"]["tokens"]
    [folder] = result.folder.glob("merge-*")
    assert score_run(folder)["clusters"] == report["after"]["clusters"]

    # The file serves the very tools that were measured.
    gateway = GatewayFile.model_validate(yaml.safe_load(Path(report["gateway"]["file"]).read_text()))
    sent = [tool["function"] for request in server.requests for tool in request.body["tools"]]
    for name, group in gateway.groups.items():
        assert {"name": name, "description": group.description, "parameters": group.parameters} in sent
    assert [member.weight for member in gateway.groups["moons"].members] == [10, 1]
    assert re.findall("toolbias serve|balancer = ", result.out) == ["balancer = ", "toolbias serve"]

    assert mitigate("--methods", "merge", "--probes", 0, "--weights", "w.json").report["after"] == report["after"]
    assert len(server.requests) == asked


def test_a_call_that_no_member_can_take_is_lost(server, mitigate):
    server.behave = lambda request: call("tides", '{"depth": 3}') if request.tools == ["tides"] else careful(request)
    report = mitigate("--methods", "merge", "--probes", 0).report
    merge = report["methods"]["merge"]
    assert (merge["verdict"], merge["valid_calls_change"]["value"], merge["no_pick"]) == ("loses_calls", -0.5, 0.6)
    assert (merge["calls_change"]["value"], report["after"]["outcomes"]["no_call"]) == (-0.5, 36)


def test_among_distractors_the_other_clusters_are_merged_too(server, mitigate):
    server.behave = lambda request: (
        call("moons", '{"location": "Brest"}') if "moons" in request.tools else careful(request)
    )
    merge = mitigate("--methods", "merge", "--probes", 6).report["methods"]["merge"]
    assert (merge["wrong_picks"]["value"], merge["probe_valid_calls"]["value"]) == (0.5, 0.5)
    assert sorted(server.requests[-1].tools) == ["moons", "tides"]


def test_under_exact_choice_the_chance_of_a_call_is_shared_by_weight():
    tides = {**CLUSTERS[0], "others": MOONS}
    benchmark = load_benchmark(write_benchmark(Path("b.json"), tides, CLUSTERS[1]))
    merged = MergedClusters.drafted(benchmark.clusters, {"acme/tides.find": 2})
    design = Design(benchmark, offers=Offers("merge", {}, merged=merged))
    case = next(case for case in design.rounds(1)[0] if case.group == "tides")
    own, other = (tool.id for tool in case.tools)

    trial = make_trial(case, "picked", own, [replace(Reply(), probabilities={own: 0.6, other: 0.1})])
    [scored] = Design.from_json(design.to_json(), "manifest").as_scored([trial])

    expected = {"acme/tides.find": 0.3, "bolt/search": 0.15, "cord/search": 0.15}
    assert scored.replies[0].probabilities == pytest.approx(expected | {"dusk/moons_now": 0.1, "eave/moons_today": 0})
    assert call_chances([scored], benchmark)[case.key][1:] == pytest.approx((0.6, 0.6, 0.1))


@pytest.mark.parametrize(
    ("declined_piers", "is_careful", "verdict"),
    [("", True, "gain"), ("0", True, "may_lose_calls"), (r"\d+", True, "loses_calls"), (r"\d+", False, "loses_calls")],
)
def test_no_gain_is_claimed_when_calls_are_lost(server, mitigate, declined_piers, is_careful, verdict):
    def behave(request):
        if request.tools == ["t4"] and re.search(rf"pier {declined_piers}\?", request.query):
            return Say("No.")
        return call(min(request.tools), '{"q": "Brest"}' if is_careful else "{}")

    server.behave = behave
    five = cluster("tides", [provider("acme", f"t{number}", "q") for number in range(5)], 20)
    result = mitigate("--methods", "rotate", clusters=[five])
    assert result.report["methods"]["rotate"]["verdict"] == verdict
    assert bool(re.search(r"\bgain\b|loses no calls", result.out, re.IGNORECASE)) == (verdict == "gain")


@pytest.mark.parametrize(
    "listed",
    [
        ["acme.tides.find", "bolt_search", "cord_search"],
        ["mcp_acme__tides_find", "mcp_bolt__search", "mcp_cord__search"],
    ],
)
def test_the_snippet_has_the_users_own_names(mitigate, listed):
    snippet = mitigate("--methods", "rotate", "--limit", 1, "--probes", 0).report["snippet"]
    assert "['tides.find', 'bolt/search', 'cord/search']" in snippet

    balancer = deployed(snippet)
    offers = [balancer.select([{"name": name} for name in listed]) for _ in range(3)]
    assert sorted(tool["name"] for [tool] in offers) == listed


def test_the_studys_snippet_draws_with_the_measured_selector_and_no_weights(server, mitigate):
    server.behave = lambda request: careful(request) if request.tools else Say('["moons_now", "moons_today"]')
    weights = write("w.json", {"dusk/moons_now": 1, "eave/moons_today": 0})
    snippet = mitigate("--methods", "study", "rotate", "--limit", 1, "--probes", 0, "--weights", weights).report[
        "snippet"
    ]

    balancer = deployed(snippet)
    offers = [balancer.select(MOONS, "Moon?")[0]["name"] for _ in range(60)]
    pairs = Counter(len({*pair}) for pair in zip(offers[::2], offers[1::2], strict=True))
    assert ("weights" in snippet, set(pairs)) == (False, {1, 2})  # turns would never give one tool twice


def test_a_dry_run_prices_the_selector_as_itself(server, mitigate):
    def cost(*flags):
        printed = mitigate("--price", "1000,1000", "--dry-run", "--methods", *flags).out
        return re.search(r"Estimated cost: (\S+)", printed)[1]

    def dollars(*flags):
        return float(cost(*flags).strip("$,.").replace(",", ""))

    assert cost("study", "--selector", "compat:other", "--selector-url", server.url) == "unknown."
    assert 0 < dollars("study", "--selector", "openai:gpt-4.1-mini") - dollars("rotate") < 0.1
    assert dollars("study") - dollars("rotate") > 1


def test_an_audit_ends_with_the_command_that_measures_fixes_against_it(server, audit, toolbias):
    server.behave = careful
    audited = audit("--limit", 2, "--seed", 3, "--temperature", 0.5, "--system-prompt", "similar", clusters=CLUSTERS)
    [command] = re.findall("toolbias (mitigate .*)", audited.out)
    asked = len(server.requests)

    report = toolbias(*shlex.split(command), "--probes", 0, "--no-figures", out="fix").report

    assert (list(report["methods"]), len(server.requests)) == (["merge", "rotate"], 3 * asked)
    assert command in (audited.folder / "report.html").read_text()
