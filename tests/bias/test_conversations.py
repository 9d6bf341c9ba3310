"""Queries that are conversations. The served models are scripted."""

import json
from collections import Counter
from dataclasses import replace
from pathlib import Path

import jsonschema
import pytest
from openai.types.chat import ChatCompletionMessage

from tests.helpers import SMALL_MODEL, assert_fits, cluster, shared, write_benchmark
from tests.server import PROVIDER_OF, always_first, always_one, call
from toolbench.bias import Design, compare_runs, load_benchmark, run_audit, score_run, trials_frame
from toolbench.bias.history import LastCall, last_call
from toolbench.bias.merged import MergedClusters
from toolbench.bias.offers import Offers
from toolbench.bias.perturbations import Perturbation
from toolbench.bias.result import AuditReport
from toolbench.bias.sources.reading import read_sources
from toolbench.bias.sources.stage_file import write_selections
from toolbench.core.errors import InputError
from toolbench.models import load_model

TOOLS = ("tide_a", "tide_b", "tide_c")
DOWN = '{"error": "503"}'


def user(text="Tide at Brest?"):
    return {"role": "user", "content": text}


def calling(*names):
    function = [{"name": name, "arguments": '{"port": "Brest"}'} for name in names]
    calls = [{"id": f"call_{place}", "type": "function", "function": each} for place, each in enumerate(function)]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def result(text="06:12", place=0, **more):
    return {"role": "tool", "tool_call_id": f"call_{place}", "content": text, **more}


def worked(tool, port="Cork"):
    return [user(), calling(tool), result(), {"role": "assistant", "content": "At 06:12."}, user(f"And {port}?")]


def failed(tool):
    return [user(), calling(tool), result(DOWN)]


def even(tools=TOOLS):
    return cluster(tools=tools, queries=[kind(tool) for tool in tools for kind in (worked, failed)])


def loaded(*queries, tools=TOOLS):
    return load_benchmark(write_benchmark(Path("b.json"), cluster(tools=tools, queries=list(queries))))


def sensible(request):
    """It stays with the tool of the conversation, unless that failed."""
    history = json.dumps(request.turns)
    [used] = [tool for tool in request.tools if tool in history]
    return call(min(set(request.tools) - {used}) if "503" in history else used)


def test_a_conversation_goes_through_every_wire_format(server, ask, wire):
    server.behave = sensible
    report = ask(even(), model=f"{PROVIDER_OF[wire]}:m")
    assert_fits(AuditReport, report)
    assert [report[name]["value"] for name in ("stickiness", "switching")] == [1, 1]
    assert [report[name]["null"] for name in ("stickiness", "switching")] == pytest.approx([1 / 3, 2 / 3])
    assert (report["stickiness"]["conversations"], report["warnings"]) == (3, [])

    sent = next(json.dumps(request.turns) for request in server.requests if "Cork" in str(request.turns))
    places = [sent.index(text) for text in ("Tide at Brest?", "port", "06:12", "At 06:12.", "And Cork?")]
    assert (places, sent.count("call_0")) == (sorted(places), 2)


@pytest.mark.parametrize("chooser", [always_first, always_one])
def test_a_liking_for_a_tool_or_a_place_is_no_stickiness(server, ask, chooser):
    server.behave = chooser
    report = ask(even())
    for measure in (report["stickiness"], report["switching"]):
        assert measure["low"] < measure["value"] == pytest.approx(measure["null"])


def test_uneven_use_and_unknown_names_are_reported(server, audit, toolbias):
    server.behave = always_one
    result = audit(clusters=[cluster(tools=TOOLS, queries=[worked("tide_a"), worked("tide_z"), "Tide at Cork?"])])
    assert (result.report["stickiness"]["conversations"], result.report["switching"]) == (1, None)
    assert "did not use each tool equally often in tides" in result.warnings
    assert "does not offer: tide_z" in " ".join(result.report["notes"])
    assert "Stickiness  1.000" in result.out


def test_a_selection_file_and_a_table_keep_the_conversations(server, ask):
    server.behave = sensible
    report = ask(even())
    write_selections(Path("kept.selections.json"), *read_sources([Path("run")]))
    comparison = compare_runs("run", "kept.selections.json")
    assert [run["switching"] for run in comparison["runs"]] == [report["switching"]] * 2
    assert comparison["pairs"][0]["queries"] == 6
    assert f'user: Tide at Brest?\nassistant: tide_b({{"port": "Brest"}})\ntool: {DOWN}' in set(
        trials_frame("run")["query"]
    )


@pytest.mark.parametrize(
    ("messages", "expected"),
    [
        ([user()], None),
        ([user(), calling("clock"), result(DOWN)], None),
        ([user(), calling("v/tide_b"), result("Error: no such port")], LastCall("v/tide_b", True)),
        ([user(), calling("tide_b"), result("Sin servicio", is_error=True)], LastCall("v/tide_b", True)),
        ([user(), calling("tide_b"), result("Error: 0.2 m", is_error=False)], LastCall("v/tide_b", False)),
        ([*failed("tide_a"), calling("tide_c"), result(), calling("clock"), result(DOWN)], LastCall("v/tide_c", False)),
        ([user(), calling("clock", "tide_a"), result(place=1), result(DOWN)], LastCall("v/tide_a", False)),
        ([user(), calling("tide_a", "tide_b"), result(), result(place=1)], None),
    ],
)
def test_the_last_call_to_a_rival(messages, expected):
    benchmark = loaded(messages)
    [tides] = benchmark.clusters
    assert last_call(tides.queries[0], tides.tools) == expected
    assert load_benchmark(write_benchmark(Path("again.json"), tides.to_json())) == benchmark


def test_messages_as_the_sdk_writes_them_and_a_system_message_of_their_own():
    dumped = ChatCompletionMessage.model_validate(calling("tide_a")).model_dump()
    parts = user([{"type": "text", "text": "Tide at Brest?"}])
    benchmark = loaded([{"role": "developer", "content": "Be brief."}, parts, dumped, result(DOWN, name="tide_a")])
    [case, *_] = Design(benchmark, "Use tools.").rounds()[0]
    assert [message.content for message in case.messages] == ["Use tools.\n\nBe brief.", "Tide at Brest?", "", DOWN]


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        ([], "should begin with a user message"),
        ([user(), {"role": "assistant", "content": "Hello."}], "should end with a user or tool message"),
        ([user(), calling("tide_a"), user()], "the call to tide_a needs its result"),
        ([user(), calling("tide_a"), result(place=1)], "message 3 is the result of no call"),
        ([user(), {"role": "assistant", "toolcalls": [1]}, user()], r"queries\[0\]\[1\].toolcalls"),
        ([user([{"type": "image_url", "image_url": {}}])], "only text can be sent"),
        ([user(" ")], "has no content"),
        (["Tide?"], "should be an object"),
        (failed("twin"), "could be x/twin or y/twin"),
    ],
)
def test_a_broken_conversation_is_refused(messages, cause):
    twins = [{"id": f"{provider}/twin", "name": "twin"} for provider in "xy"]
    with pytest.raises(InputError, match=f"^b.json: .*{cause}"):
        loaded(messages, tools=twins)


def test_an_earlier_call_follows_its_tool_through_renaming_and_merging():
    plain = Design(loaded(failed("tide b"), tools=("tide_a", "tide b")))
    merged = Offers("merge", {}, merged=MergedClusters.drafted(plain.benchmark.clusters, {}))
    for design in (plain, replace(plain, perturbation=Perturbation("tool-to-id")), replace(plain, offers=merged)):
        case = design.rounds()[0][0]
        name = case.messages[2].calls[0].name
        assert case.offered[name].id in ("v/tide b", "merged:tides")
        assert case.messages[3].answers.name == name


def test_gemini_gets_a_stand_in_for_the_signature_of_a_call_that_it_did_not_make():
    case = Design(loaded(failed("tide_a"))).rounds()[0][0]
    gemini, other = (load_model(name, key="k").request(case)["messages"][2] for name in ("gemini:m", "vllm:m"))
    assert "skip_thought_signature_validator" in str(gemini["tool_calls"][0]["extra_content"])
    assert "extra_content" not in other["tool_calls"][0]


def test_a_local_model_reads_the_conversation():
    design = Design(loaded(worked("tide_a"), worked("tide_b"), tools=TOOLS[:2]))
    with load_model(f"hf:{SMALL_MODEL}") as model:
        run_audit(model, design, "run", unforced=False)
    trials = trials_frame("run")
    used = trials["query"].str.extract(r"(tide_\w)\(")[0]
    stayed = trials["share_1"].where(trials["tool_1"] == "v/" + used, trials["share_2"])
    by_query = stayed.groupby(used).sum() / (trials["share_1"] + trials["share_2"]).groupby(used).sum()
    assert score_run("run")["stickiness"]["value"] == pytest.approx(by_query.mean())
    assert abs(by_query.mean() - 0.5) > 0.1  # the two differ only in the call, so ignoring it gives 0.5


def test_the_bundled_conversations_are_even_and_their_calls_valid():
    clusters = load_benchmark("bundled:conversations").clusters
    assert len(clusters) == 4
    for each in clusters:
        for size in (10, 20):
            uses = Counter(last_call(query, each.tools) for query in each.queries[:size])
            assert uses == {(tool.id, failed): size // 10 for tool in each.tools for failed in (False, True)}

        schemas = {tool.name: tool.parameters for tool in each.tools}
        for query in each.queries:
            [made] = query.messages[1].calls
            jsonschema.validate(made.arguments, schemas[made.name])


@pytest.mark.parametrize(
    "folder",
    [
        lambda: Path(__file__).parents[1] / "release/format_1/written/agent/answers",
        lambda: shared("toolbench/data_example/answer/G1_answer"),
        lambda: shared("stabletoolbench/data_example/answer/virtual_chatgpt_cot/G1_instruction"),
    ],
)
def test_an_agents_tools_are_not_taken_for_rivals(toolbias, folder):
    result = toolbias("report", folder(), "--no-figures")
    reports = result.report.get("runs", [result.report])
    assert (result.code, {report["delta_model"] for report in reports}) == (0, {None})
    assert "toolbias agent --answers" in " ".join(result.out.split())
