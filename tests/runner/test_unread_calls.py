"""What a report says of calls that were not read or were cut, and the habits of Ollama and llama.cpp."""

import pytest

from tests.helpers import cluster
from tests.server import Raw, Say, call
from toolbench.core.types import Reply, Trial
from toolbench.runner.summary import Summary

PAIR = [cluster(tools=["tide_a", "tide_b"], queries=1)]
MARKUP = '<tool_call>{"name": "tide_b", "arguments": {}}</tool_call>'


def chat(**message):
    return Raw(200, {"choices": [{"message": {"role": "assistant", **message}, "finish_reason": "stop"}]})


def test_a_served_model_s_text_is_typed_by_the_schema_that_was_offered(server, audit):
    schema = {"type": "object", "properties": {"port": {"type": "string"}, "days": {"type": "integer"}}}
    tools = [{"id": name, "name": name, "description": "Tides.", "parameters": schema} for name in ("tide_a", "tide_b")]
    server.behave = lambda _: Say("<function=tide_b><parameter=port>7</parameter><parameter=days>2</parameter>")
    result = audit(clusters=[cluster(tools=tools, queries=1)])
    assert result.trials[0]["replies"][0]["calls"][0]["arguments"] == {"port": "7", "days": 2}
    assert "unread" not in result.warnings


def test_markup_of_an_unknown_family_is_shown(server, audit):
    server.behave = lambda _: Say("<|use_tool|>tide_b\x1b[2J<|with|>Oban")
    result = audit(clusters=PAIR)
    assert (result.outcomes, result.report["replies"]["unread_calls"]) == ({"malformed": 2}, 2)
    assert "Calls may be unread: 2 replies" in result.warnings
    assert r"<|use_tool|>tide_b\x1b[2J<|with|>Oban" in result.warnings


@pytest.mark.parametrize(
    ("model", "body"),
    [
        ("compat:m", chat(content=None, reasoning=MARKUP)),
        ("compat:m", chat(content="", reasoning_content=MARKUP)),
        ("compat:m", chat(content=f"<think>{MARKUP}</think>")),
        ("openai:m", Raw(200, {"output": [{"type": "reasoning", "content": [{"text": MARKUP}]}]})),
        ("anthropic:m", Raw(200, {"content": [{"type": "thinking", "thinking": MARKUP}]})),
    ],
)
def test_markup_only_in_reasoning_is_shown(server, audit, monkeypatch, model, body):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test-openai")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-test-anthropic")
    server.behave = lambda _: body
    result = audit(clusters=PAIR, model=model)
    assert result.outcomes == {"malformed": 2}
    assert MARKUP in result.warnings


def test_an_answer_after_a_call_in_reasoning_stands_but_is_shown(server, audit):
    server.behave = lambda _: chat(content="Which port?", reasoning=MARKUP)
    result = audit(clusters=PAIR)
    assert result.outcomes == {"no_call": 2}
    assert MARKUP in result.warnings


@pytest.mark.parametrize("reply", [chat(content="Which port?", reasoning="tide_b needs one."), Say("<tool_call>[]")])
def test_a_plain_abstention_is_not(server, audit, reply):
    server.behave = lambda _: reply
    result = audit(clusters=PAIR)
    assert (result.outcomes, result.report["replies"]["unread_calls"]) == ({"no_call": 2}, 0)


def test_markup_that_an_older_version_stored_as_no_call_is_shown():
    summary = Summary("compat:m")
    reply = Reply("<|tool_call_start|>[tide_b()]<|tool_call_end|>")
    summary.add(Trial("key", "tides", "query", 0, ("tide_b",), "no_call", replies=(reply,)))
    [warning] = summary.warnings()
    assert warning.endswith(reply.text)


@pytest.mark.parametrize(
    "reply",
    [
        call("tide_b", '{"port": "Ob', ending="length"),
        call("tide_b", "{}", ending="length"),
        Say("<tool_call>tide_b<arg_key>port</arg_key><arg_value>Oban</arg_value>", ending="length"),
    ],
)
def test_the_report_says_that_the_limit_cut_the_arguments(server, audit, reply):
    server.behave = lambda _: reply
    result = audit(clusters=PAIR)
    assert (result.outcomes, result.report["replies"]["cut_arguments"]) == ({"picked": 2}, 2)
    assert "In 2 replies the output limit cut a call's arguments" in result.warnings


@pytest.mark.parametrize("reply", [call("tide_b", '{"port": Ob}'), call("tide_b", '{"port": "Oban"}', ending="length")])
def test_the_limit_is_not_blamed_for_other_arguments(server, audit, reply):
    server.behave = lambda _: reply
    assert "output limit" not in audit(clusters=PAIR).warnings


@pytest.mark.parametrize(("written_tokens", "outcome"), [(23, "malformed"), (1, "no_call")])
def test_a_call_that_ollama_swallowed_is_not_an_abstention(server, audit, written_tokens, outcome):
    server.behave = lambda _: Say(output_tokens=written_tokens)
    result = audit(clusters=PAIR, model="ollama:m")
    assert result.outcomes == {outcome: 2}
    assert ("did not pass on what the model wrote" in result.warnings) == (outcome == "malformed")


@pytest.mark.parametrize(("counts", "is_cut"), [((4096, 3900), True), ((4096, 4100), False), ((1024, 1000), False)])
def test_prompts_that_end_at_ollama_s_context_are_reported(server, audit, counts, is_cut):
    server.behave = lambda request: call("tide_b", prompt_tokens=counts[request.number])
    assert ("probably cut them" in audit(clusters=PAIR, model="ollama:m").warnings) == is_cut


@pytest.mark.parametrize("model", ["ollama:m", "llamacpp:m"])
def test_a_schema_of_true_is_sent_as_these_servers_take_it(server, audit, model):
    def schema(anything):
        inner = {"type": "object", "properties": {"any": anything}, "additionalProperties": True}
        return {"type": "object", "properties": {"any": anything, "inner": inner}}

    tools = [{"id": name, "name": name, "description": "Tides.", "parameters": schema(True)} for name in "ab"]
    audit(clusters=[cluster(tools=tools, queries=1)], model=model)
    assert server.requests[0].body["tools"][0]["function"]["parameters"] == schema({})
