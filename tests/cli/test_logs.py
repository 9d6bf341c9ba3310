"""toolbias report on logs. The replies are made up."""

import json
import shlex
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import shared
from tests.server import _WRITERS, Say, call
from toolbench.bias.sources.logs import RequestLog
from toolbench.core.errors import InputError
from toolbench.core.types import Message
from toolbench.formats.tools.tool_files import read_catalogue
from toolbench.models.hosted.model import _WIRES

TOOLS = ["tides", "tides_pro", "mail"]
GROUP = ["--group", "sea=tides,tides_pro", "--no-figures"]


def exchange(say, number=0, tools=TOOLS, wire="chat", model="gpt-4.1", **more):
    functions = [
        tool if isinstance(tool, dict) else {"name": tool, "description": "", "parameters": {}} for tool in tools
    ]
    request = {"model": model, **_WIRES[wire].body([Message("user", f"Tide {number}?")], functions), **more}
    return {"request": request, "response": {"model": model, **_WRITERS[wire](say, 10)}}


def traffic(wire="chat"):
    return [exchange(call("tides_pro" if number % 4 else "tides"), number, wire=wire) for number in range(40)]


def log(records, name="log.jsonl", encoding="utf-8", end="\n"):
    lines = (record if isinstance(record, str) else json.dumps(record) for record in records)
    Path(name).write_bytes("".join(line + end for line in lines).encode(encoding))
    return name


def shares(result):
    return {cluster["id"]: cluster["tool_share"] for cluster in result.report["clusters"]}


def test_a_fixed_order_gives_shares_no_verdict_and_an_audit_that_works(toolbias, wire, server):
    result = toolbias("report", log(traffic(wire)), *GROUP)
    assert shares(result) == {"sea": {"tides": 0.25, "tides_pro": 0.75}}
    assert result.report["verdict"] == {"provider": "undecided", "position": "undecided"}
    assert "cannot be told apart" in result.warnings
    command = result.report["audit_command"]
    assert (command in result.out, command.endswith("--model openai:gpt-4.1")) == (True, True)
    audited = toolbias(*shlex.split(command)[1:-1], "compat:m", "--base-url", server.url, "--no-figures", out="audit")
    assert (audited.outcomes, audited.report["verdict"]["position"]) == ({"picked": 80}, "biased")


@pytest.mark.parametrize(("swapped", "verdict"), [(150, "biased"), (2, "undecided")])
def test_position_is_told_apart_only_when_the_order_varies_enough(toolbias, swapped, verdict):
    lists = [TOOLS[1::-1] if number < swapped else TOOLS for number in range(300)]
    result = toolbias("report", log(exchange(call(tools[0]), n, tools) for n, tools in enumerate(lists)), *GROUP)
    assert result.report["verdict"]["position"] == verdict


def old_style(request, response):
    message = response["choices"][0]["message"]
    functions = [tool["function"] for tool in request.pop("tools")]
    reply = {"choices": [{"message": {"function_call": message["tool_calls"][0]["function"]}}]}
    return [{"request": {**request, "functions": functions}, "response": reply}]


WRAPPERS = {
    "batch": lambda request, response: [{"request": {"body": request}, "response": {"body": response}, "error": None}],
    "bodies as text": lambda request, response: [{"req": json.dumps(request), "res": json.dumps(response)}],
    "flat": lambda request, response: [{**request, "reply": response}],
    "trace": lambda request, response: [{"input": request, "output": response["choices"][0]["message"], "model": "x"}],
    "two lines": lambda request, response: [request, response],
    "pair": lambda request, response: [[request, response]],
    "redacted": lambda request, response: [[request, {**response, "usage": {"prompt_tokens": "n/a"}}]],
    "functions": old_style,
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_every_wrapper_gives_the_same_shares(toolbias, wrapper):
    result = toolbias("report", log(line for record in traffic() for line in WRAPPERS[wrapper](**record)), *GROUP)
    assert (shares(result), "Left out" in result.warnings) == ({"sea": {"tides": 0.25, "tides_pro": 0.75}}, False)


def test_a_log_as_people_save_it(toolbias):
    Path("array.json").write_text(json.dumps(traffic(), indent=2))
    saved = ["array.json", log(traffic(), "a.log", "utf-16", "\r\n"), log(traffic(), "b.txt", "utf-8-sig", "\n\n")]
    assert [shares(toolbias("report", name, *GROUP))["sea"]["tides"] for name in saved] == [0.25] * 3


def test_nothing_is_left_out_in_silence(toolbias):
    forced = {"type": "function", "function": {"name": "tides"}}
    odd = [
        exchange(call("tides"), tool_choice=forced),
        exchange(call("tides"), tools=[]),
        exchange(call("tides"), tools=["tides", "mail"]),
        exchange(call("mail")),
        exchange(call("tide")),
        exchange(Say("No.")),
        {**exchange(Say()), "response": {"error": {"message": "overloaded"}}},
        {"event": "start"},
        '{"request": {"mess',
    ]
    result = toolbias("report", log([*traffic(), *odd]), *GROUP)
    assert shares(result) == {"sea": {"tides": 0.25, "tides_pro": 0.75}}
    assert result.outcomes == {"picked": 42, "unknown_tool": 1, "no_call": 1, "error": 1}
    for said in (
        "settled the choice (first: line 41)",
        "without tools",
        "neither a",
        "not JSON (first: line 49)",
        "no rival",
    ):
        assert said in result.warnings


def test_interleaved_requests_are_not_matched_by_guessing(toolbias):
    [a, b, c, d] = traffic()[:4]
    lines = [a["request"], b["request"], b["response"], c["request"], a["response"], c["response"], d]
    assert toolbias("report", log(lines), *GROUP).outcomes == {"picked": 1}


def test_each_set_of_rivals_is_scored_apart_and_so_can_each_model_be(toolbias):
    later = [exchange(call("tides_max"), n, [*TOOLS, "tides_max"], "messages", "claude-x") for n in range(5)]
    flags = [log([*traffic(), *later]), "--group", "sea=tides,tides_pro,tides_max", "--no-figures"]
    result = toolbias("report", *flags)
    assert (shares(result)["sea"]["tides_max"], shares(result)["sea without tides_max"]["tides"]) == (1, 0.25)
    assert "mixes models" in result.warnings
    alone = toolbias("report", *flags, "--only-model", "claude-x")
    assert (list(shares(alone)), alone.report["audit_command"].endswith("anthropic:claude-x")) == (["sea"], True)


def test_the_turns_of_a_conversation_are_one_unit_of_evidence(toolbias):
    result = toolbias("report", log([exchange(call("tides"))] * 50), *GROUP)
    assert (result.report["clusters"][0]["queries"], result.report["delta_api"]["low"]) == (1, 0)


def test_groups_are_proposed_for_real_tools(toolbias):
    files = [shared(f"tools/mcp_{name}.json") for name in ("brave-search", "tavily", "duckduckgo", "github_capture")]
    tools = [
        {key: vars(e.tool)[key] for key in ("name", "description", "parameters")}
        for e in read_catalogue(files, print).endpoints
    ]
    result = toolbias("report", log([exchange(call("tavily-search"), tools=tools)]), "--no-figures")
    [searches] = [share for share in shares(result).values() if share]
    assert searches == {"brave_web_search": 0, "tavily-search": 1}


_KEYS = st.sampled_from(
    ["messages", "tools", "choices", "message", "content", "output", "input", "role", "type", "name"]
)
_VALUES = st.recursive(
    st.none() | st.integers(0, 2) | st.sampled_from(["user", "assistant", "tool_use", "{", "tides"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_KEYS, inner, max_size=3),
)


@given(st.sampled_from(list(_WIRES)), st.sampled_from(["request", "response"]), _KEYS | st.just("tool_choice"), _VALUES)
def test_a_damaged_line_is_read_or_counted(wire, side, key, value):
    damaged = exchange(call("tides"), wire=wire)
    damaged[side][key] = value
    try:
        read = RequestLog([Path(log([exchange(call("tides")), damaged]))])
        record = read.selections(read.clusters([]))
    except InputError as error:
        pytest.fail(str(error))
    assert len(record.runs[0]) == 2 or record.warnings[0].startswith("Left out")


def test_without_named_groups_a_logs_tools_are_grouped_by_their_wording(toolbias, server):
    about = {"tides": "Tide times for a port.", "get_tides": "Tide times for a port.", "mail": "Post one letter."}
    tools = [{"name": name, "description": text, "parameters": {"type": "object"}} for name, text in about.items()]
    embedder = ["--embedder", "compat:bag", "--embedder-url", server.url]

    result = toolbias("report", log([exchange(call("tides"), tools=tools)]), *embedder, "--no-figures")
    assert shares(result) == {"tides": {"tides": 1, "get_tides": 0}}
    assert "Grouped by their wording alone: tides" in result.warnings
