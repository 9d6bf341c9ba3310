"""Each source of logs. The samples in tests/data/logs are from the real libraries; see libraries/."""

import json

import pytest

from tests.helpers import ROOT
from tests.logs.shapes import SHAPES, converse, genai_attributes, langchain, langfuse_export, litellm, openinference
from tests.logs.traffic import GROUP, SCHEMA, assert_all_read, bodies, log, plan, shares, warned
from toolbench.bias.sources.logs import RequestLog
from toolbench.core.errors import InputError

SAMPLES = ROOT / "tests" / "data" / "logs"
WITH_CONTENT = sorted(path.name for path in SAMPLES.iterdir() if "default" not in path.name)


def tool_span(number, name):
    return {
        "span_id": f"{number:016x}",
        "attributes": {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name},
    }


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_planted_split_and_the_tools(read, shape):
    path = log(SHAPES[shape](*trial) for trial in plan())
    assert_all_read(read(path))
    assert [endpoint.tool.parameters for endpoint in RequestLog([path]).endpoints] == [SCHEMA, SCHEMA]


@pytest.mark.parametrize("name", WITH_CONTENT)
def test_the_real_libraries_samples(read, name):
    report = read(SAMPLES / name)
    [cluster] = report["clusters"]
    assert (cluster["tool_share"], cluster["position_share"]) == ({"tide_a": 0.75, "tide_b": 0.25}, [0.25, 0.75])
    assert (cluster["picks"], cluster["queries"], cluster["unread"], report["outcomes"]["no_call"]) == (12, 4, 0, 3)
    assert "only in part" not in warned(report)


def test_default_spans_give_the_shares_of_calls_and_name_the_setting(toolbias):
    result = toolbias("report", SAMPLES / "otel_default_flat.json.gz", *GROUP)
    assert result.report["call_shares"] == [
        {"group": "sea", "calls": 4, "tool_share": {"tide_a": 0.75, "tide_b": 0.25}}
    ]
    assert (result.report["delta_pos"], result.report["audit_command"]) == (None, None)
    assert "tide_a leads in sea with 75%" in " ".join(result.out.split())
    assert "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT" in result.out


def test_spans_with_calls_but_no_tools_are_not_counted_again_by_their_runs(read):
    spans = []
    for number, order, pick in plan():
        attributes = genai_attributes(number, order, pick)
        del attributes["gen_ai.tool.definitions"]
        spans += [{"attributes": attributes}, tool_span(number, pick)]

    report = read(log(spans))
    assert report["call_shares"] == [{"group": "sea", "calls": 80, "tool_share": {"tide_a": 0.5, "tide_b": 0.5}}]
    assert "gen_ai.tool.definitions" in warned(report)
    assert "80 × a tool's run" in warned(report)


def test_a_tool_that_was_never_called_gets_no_share_and_a_warning(read):
    report = read(log(tool_span(number, "tide_a") for number in range(5)))
    assert shares(report) == {"sea": {"tide_a": 1, "tide_b": 0}}
    assert "never names tide_b" in warned(report)


def test_without_groups_or_tools_all_calls_are_shared_out(toolbias):
    result = toolbias("report", log([tool_span(1, "tide_a")]), "--no-figures")
    assert result.report["call_shares"] == [{"group": "all tools", "calls": 1, "tool_share": {"tide_a": 1}}]


def test_spans_with_no_content_at_all_are_refused_with_the_setting(read):
    with pytest.raises(InputError, match=r"reply was not recorded.*CAPTURE_MESSAGE_CONTENT"):
        read(log([{"attributes": {"gen_ai.operation.name": "chat"}}]))


def test_langfuses_map_of_tools_gives_shares_and_no_position(read):
    rows = [{**langfuse_export(number, order, order[0]), "input": None} for number, order, _ in plan()]
    report = read(log(rows))
    assert (shares(report), report["settings"]["model"]) == ({"sea": {"tide_a": 0.5, "tide_b": 0.5}}, "m")
    assert (report["delta_pos"], report["clusters"][0]["position_share"]) == (None, [])
    assert "input.tools" in warned(report)


def test_more_than_ten_numbered_tools_keep_their_order(read):
    others = [f"other_{number}" for number in range(9)]
    spans = [openinference(number, [*others, *order], order[0]) for number, order, _ in plan()]
    assert read(log(spans))["clusters"][0]["position_share"] == [1, 0]


def test_a_list_that_the_limit_on_attributes_cut_is_not_taken_for_the_offer(read):
    spans = [openinference(number, ["mail", *order], pick) for number, order, pick in plan()]
    for span in spans:
        del span["attributes"]["llm.tools.0.tool.json_schema"]
    report = read(log(spans))
    assert report["clusters"][0]["picks"] == 0
    assert "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT" in warned(report)


def test_a_span_that_was_exported_twice_counts_once(read):
    spans = [{"span_id": f"{trial[0]:016x}", **genai_attributes(*trial)} for trial in plan()]
    report = read(log(spans + spans[2:4]))
    assert_all_read(report)
    assert "2 × a second copy" in warned(report)


def test_failures_and_forced_choices_are_known_in_every_shape(read):
    trial = (0, ["tide_a", "tide_b"], "tide_a")
    forced = converse(*trial)
    forced["input"]["inputBodyJson"]["toolConfig"]["toolChoice"] = {"tool": {"name": "tide_a"}}
    unanswered = {key: value for key, value in genai_attributes(*trial).items() if "output" not in key}
    odd = [
        forced,
        {**converse(*trial), "output": {}, "errorCode": "ThrottlingException"},
        {**litellm(*trial), "status": "failure", "response": {}},
        {**langchain(*trial), "outputs": None, "error": "RateLimitError()"},
        {"status": {"code": 2}, "attributes": unanswered},
    ]
    report = read(log([*(litellm(*trial) for trial in plan()), *odd]))
    assert_all_read(report)
    assert (report["outcomes"]["error"], "1 × a request whose tool_choice" in warned(report)) == (4, True)


def test_redacted_words_do_not_make_all_requests_one_conversation(read):
    hidden = [{"role": "user", "content": "redacted-by-litellm"}]
    report = read(log({**litellm(*trial), "messages": hidden} for trial in plan()))
    assert (report["clusters"][0]["queries"], report["audit_command"]) == (80, None)
    assert "80 × a request without the user's words" in warned(report)


def test_bodies_inside_a_span_or_an_observation_are_read(read):
    def wrapped(number, order, pick):
        request, response = bodies(number, order, pick)
        attributes = {"gen_ai.system": "openai", "http.request": json.dumps(request), "http.response": response}
        return (
            {"attributes": attributes} if number % 3 else {"type": "GENERATION", "input": request, "output": response}
        )

    assert_all_read(read(log(wrapped(*trial) for trial in plan())))


def test_a_log_of_calls_alone_stands_beside_a_run(toolbias):
    run = ROOT / "tests" / "data" / "format_1.selections.json"
    result = toolbias("report", run, SAMPLES / "otel_default_flat.json.gz", *GROUP, "--csv", "trials.csv")
    assert (result.code, "Shares of calls" in (result.folder / "report.html").read_text()) == (0, True)
