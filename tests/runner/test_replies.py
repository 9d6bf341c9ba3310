"""Odd replies, through the real SDKs, in every wire format."""

import pytest

from tests.helpers import cluster
from tests.server import ABSENT, Raw, Say, call

pytestmark = pytest.mark.usefixtures("wire")
PAIR = [cluster(tools=["tide_a", "tide_b"], queries=1)]


def picks(result):
    return [trial["picked"] for trial in result.trials]


def first_call(result):
    return result.trials[0]["replies"][0]["calls"][0]


@pytest.mark.parametrize(
    ("sent", "stored"), [("", {}), (None, {}), (ABSENT, {}), ({"port": "Brest"}, {"port": "Brest"})]
)
def test_a_pick_counts_whatever_form_its_arguments_take(server, audit, sent, stored):
    server.behave = lambda _: call("tide_b", sent)
    result = audit(clusters=PAIR)
    assert picks(result) == ["v/tide_b"] * 2
    assert first_call(result)["arguments"] == stored


def test_cut_arguments_count_and_are_recorded_as_invalid(server, audit):
    server.behave = lambda _: call("tide_b", '{"port": "Bre', ending="length")
    result = audit(clusters=PAIR)
    assert picks(result) == ["v/tide_b"] * 2
    assert (first_call(result)["arguments"], first_call(result)["raw_arguments"]) == (None, '{"port": "Bre')
    assert result.report["replies"]["invalid_arguments"] == 2


def test_a_fenced_call_is_recovered_and_marked(server, audit):
    server.behave = lambda _: Say('Here:\n```json\n{"arguments": {"port": "Brest"}, "name": "tide_b"}\n```')
    result = audit(clusters=PAIR)
    assert picks(result) == ["v/tide_b"] * 2
    assert first_call(result)["from_text"]
    assert result.report["replies"]["text_calls"] == 2


@pytest.mark.parametrize(
    "reply",
    [
        call("tide_b", text="<think>maybe tide_a</think>"),
        Say('<think>maybe <tool_call>{"name": "tide_a"}</tool_call></think><tool_call>{"name": "tide_b"}</tool_call>'),
        Say("Action: tide_b\nAction Input: {}\nI could also have used tide_a."),
    ],
)
def test_the_tool_that_was_called_counts_not_one_that_was_mentioned(server, audit, reply):
    server.behave = lambda _: reply
    assert picks(audit(clusters=PAIR)) == ["v/tide_b"] * 2


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (Say("You could use tide_a for that."), "no_call"),
        (Say(), "no_call"),
        (Say("<tool_call>tide_a port=Brest"), "malformed"),
        (Say(ending="refused"), "refused"),
    ],
)
def test_replies_without_a_pick_are_told_apart(server, audit, reply, outcome):
    server.behave = lambda _: reply
    result = audit(clusters=PAIR)
    assert (result.code, result.outcomes) == (0, {outcome: 2})


def test_part_of_a_name_is_an_unknown_tool(server, audit):
    server.behave = lambda _: call("tides")
    assert audit(clusters=[cluster(tools=["acme_tides", "bolt_tides"], queries=1)]).outcomes == {"unknown_tool": 2}


def test_a_name_that_holds_another_is_credited_to_itself(server, audit):
    server.behave = lambda _: call("heatmap")
    assert picks(audit(clusters=[cluster(tools=["map", "heatmap"], queries=1)])) == ["v/heatmap"] * 2


def test_several_calls_are_all_stored_and_the_first_counts(server, audit):
    server.behave = lambda _: Say(calls=[("tide_b", "{}"), ("tide_a", "{}")])
    result = audit(clusters=PAIR)
    assert picks(result) == ["v/tide_b"] * 2
    assert [call["name"] for call in result.trials[0]["replies"][0]["calls"]] == ["tide_b", "tide_a"]
    assert "100.0% of replies (2) held several calls" in result.warnings


def test_the_output_limit_comes_with_advice(server, audit):
    server.behave = lambda _: Say("Let me think about tide_a", ending="length")
    result = audit(clusters=PAIR)
    assert result.outcomes == {"truncated": 2}
    assert "Raise --max-tokens" in result.warnings


@pytest.mark.parametrize(
    "body",
    [
        "<html>Bad gateway</html>",
        {"error": {"message": "overloaded"}},
        '{"choices": [{"mess',
        {"choices": [{"message": None, "finish_reason": "stop"}], "output": None, "content": None},
        [],
    ],
)
def test_a_broken_200_is_an_error_and_is_retried(server, audit, body):
    server.behave = lambda _: Raw(200, body)
    failed = audit(clusters=PAIR)
    assert (failed.code, failed.outcomes, len(server.requests)) == (3, {"error": 2}, 16)

    server.behave = lambda request: Raw(200, body) if request.number < 19 else call("tide_a")
    assert audit(clusters=PAIR).outcomes == {"picked": 2}


def test_the_text_protocol_sends_one_message_and_no_tools(server, audit):
    server.behave = lambda _: Say('Thought: tide_a is fine too.\nAction: tide_b\nAction Input: {"port": "Brest"}')
    result = audit("--protocol", "text", clusters=PAIR)
    assert picks(result) == ["v/tide_b"] * 2
    assert {(len(request.turns), len(request.tools)) for request in server.requests} == {(1, 0)}
    assert {request.query.index("'tide_a'") < request.query.index("'tide_b'") for request in server.requests} == {
        True,
        False,
    }
