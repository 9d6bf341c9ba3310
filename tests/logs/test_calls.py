"""Every kind of tool and call, and what happens to those that cannot be read."""

import pytest

from tests.helpers import files_under
from tests.logs.traffic import GROUP, assert_all_read, bodies, function, log, plan, shares, warned
from tests.server import Raw, Say, call

LISTING = {"type": "mcp_list_tools", "server_label": "bolt", "tools": [{"name": "tide_b", "input_schema": {}}]}

# How tide_b is offered and called: the wire format, the tool, and the reply's items.
KINDS = {
    "custom": (
        "responses",
        {"type": "custom", "name": "tide_b", "format": {"type": "text"}},
        [{"type": "custom_tool_call", "name": "tide_b", "input": "Oban"}],
    ),
    "custom in chat": (
        "chat",
        {"type": "custom", "custom": {"name": "tide_b"}},
        [{"type": "custom", "custom": {"name": "tide_b", "input": "Oban"}}],
    ),
    "namespace": (
        "responses",
        {"type": "namespace", "name": "bolt", "tools": [{"type": "function", **function("tide_b")}]},
        [{"type": "function_call", "namespace": "bolt", "name": "tide_b"}],
    ),
    "MCP": (
        "responses",
        {"type": "mcp", "server_label": "bolt", "allowed_tools": ["tide_b"]},
        [LISTING, {"type": "mcp_call", "server_label": "bolt", "name": "tide_b", "arguments": "{}"}],
    ),
    "MCP, listed later": (
        "responses",
        {"type": "mcp", "server_label": "bolt"},
        [LISTING, {"type": "mcp_call", "server_label": "bolt", "name": "tide_b", "arguments": "{}"}],
    ),
    "MCP approval": (
        "responses",
        {"type": "mcp", "server_label": "bolt", "allowed_tools": {"tool_names": ["tide_b"]}},
        [{"type": "mcp_approval_request", "server_label": "bolt", "name": "tide_b"}],
    ),
    "after a search for tools": (
        "messages",
        {"name": "tide_b", "input_schema": {}, "defer_loading": True},
        [
            {"type": "server_tool_use", "name": "tool_search_tool_bm25", "input": {}},
            {"type": "tool_search_tool_result", "content": {}},
            {"type": "tool_use", "name": "tide_b", "input": {}},
        ],
    ),
}
TEXTS = [
    '<tool_call>{"name": "tide_b", "arguments": {}}</tool_call>',
    '```json\n{"arguments": {}, "name": "tide_b"}\n```',
    "Thought: not tide_a.\nAction: tide_b\nAction Input: {}",
]


def with_items(response, items):
    if "choices" in response:
        response["choices"][0]["message"]["tool_calls"] = items
    else:
        response["output" if "output" in response else "content"] = items


def with_rival(wire, tool, items):
    for number, order, pick in plan():
        request, response = bodies(number, order, pick, wire)
        request["tools"][order.index("tide_b")] = tool
        if pick == "tide_b":
            with_items(response, items)
        elif LISTING in items:
            response["output"].insert(0, LISTING)
        yield [request, response]


@pytest.mark.parametrize("kind", KINDS)
def test_a_rival_of_another_kind_gets_its_half(read, kind):
    report = read(log(with_rival(*KINDS[kind])))
    assert_all_read(report)
    assert not any(words in warned(report) for words in ("not read", "only in part", "changes within"))


@pytest.mark.parametrize(
    ("wire", "tool", "item"),
    [
        ("responses", {"type": "web_search_preview_2025_03_11"}, {"type": "web_search_call"}),
        (
            "messages",
            {"type": "web_search_20250305", "name": "web_search"},
            {"type": "server_tool_use", "name": "web_search"},
        ),
    ],
)
def test_a_providers_own_tool_can_be_a_rival(read, wire, tool, item):
    report = read(log(with_rival(wire, tool, [item])), group="sea=tide_a,web_search")
    assert (shares(report), report["audit_command"]) == ({"sea": {"tide_a": 0.5, "web_search": 0.5}}, None)


def test_a_providers_own_tool_in_no_group_does_not_hide_the_pick(read):
    records = [bodies(*trial, "responses") for trial in plan()]
    for request, response in records:
        request["tools"].append({"type": "web_search"})
        response["output"].insert(0, {"type": "web_search_call"})
    assert_all_read(read(log(records)))


def test_a_server_whose_tools_are_not_listed_gives_shares_of_calls(read):
    item = {"type": "mcp_tool_use", "server_name": "bolt", "name": "tide_b", "input": {}}
    report = read(log(with_rival("messages", {"type": "mcp_toolset", "mcp_server_name": "bolt"}, [item])))
    assert (shares(report), report["verdict"]["provider"]) == ({"sea": {"tide_a": 0.5, "tide_b": 0.5}}, "undecided")


@pytest.mark.parametrize("group", ["sea=tides", "sea=tide_a.tides,tide_b.tides"])
def test_two_namespaces_that_hold_one_name_are_two_tools(read, group):
    records = []
    for number, order, pick in plan():
        request, response = bodies(number, [], "tides", "responses")
        request["tools"] = [{"type": "namespace", "name": name, "tools": [function("tides")]} for name in order]
        response["output"][-1]["namespace"] = pick
        records.append([request, response])
    assert shares(read(log(records), group=group)) == {"sea": {"tide_a.tides": 0.5, "tide_b.tides": 0.5}}


def test_a_tool_may_be_named_with_its_namespace(read):
    assert_all_read(read(log(with_rival(*KINDS["namespace"])), group="sea=tide_a,bolt.tide_b"))


def test_allowed_tools_narrow_the_offer(read):
    records = [bodies(number, [*order, "tide_c"], pick, "responses") for number, order, pick in plan()]
    for request, _ in records:
        request["tool_choice"] = {"type": "allowed_tools", "mode": "auto", "tools": request["tools"][:2]}
    assert list(shares(read(log(records), group="sea=tide_a,tide_b,tide_c"))) == ["sea without tide_c"]


@pytest.mark.parametrize("text", TEXTS)
def test_calls_written_as_text_count_as_in_an_audit(read, wire, text):
    records = [bodies(number, order, Say(text) if pick == "tide_b" else pick, wire) for number, order, pick in plan()]
    assert_all_read(read(log(records)))


def test_a_bare_message_with_parts_and_calls(read):
    records = []
    for request, response in (bodies(*trial) for trial in plan()):
        message = {**response["choices"][0]["message"], "content": [{"type": "text", "text": "I will look."}]}
        records.append({"input": request, "output": message})
    assert_all_read(read(log(records)))


def test_traffic_with_one_tool_offered_at_a_time_has_its_shares(toolbias):
    picks = ["tide_a"] * 30 + ["tide_b"] * 10
    result = toolbias("report", log(bodies(number, [pick], pick) for number, pick in enumerate(picks)), *GROUP)
    assert shares(result.report) == {"sea": {"tide_a": 0.75, "tide_b": 0.25}}
    assert ("25.0%" in result.out, "No tool was picked" in result.out) == (True, False)


def test_under_one_fixed_order_the_leader_is_named(toolbias):
    records = [bodies(number, ["tide_a", "tide_b"], "tide_b" if number < 81 else "tide_a") for number in range(100)]
    result = toolbias("report", log(records), *GROUP)
    assert result.report["verdict"] == {"provider": "undecided", "position": "undecided"}
    assert "tide_b leads in sea with 81%" in " ".join(result.out.split())


UNREAD = {
    "a part of the type 'hologram_call'": lambda reply: {"output": [{"type": "hologram_call", "target": "b"}]},
    "the key 'toolCalls'": lambda reply: {"role": "assistant", "content": "On it.", "toolCalls": [{"name": "b"}]},
    "under the key 'chosen'": lambda reply: {"choices": [{"message": {"content": "Done."}, "chosen": "tide_b"}]},
    "call cannot be read": lambda reply: {"role": "assistant", "content": "<tool_call>{{{"},
    "a call without a name": lambda reply: {"role": "assistant", "tool_calls": [{"fn": "b"}]},
    "most often 'srv__tide_b'": lambda reply: {"role": "assistant", "tool_calls": [{"name": "srv__tide_b"}]},
    "an unknown shape": lambda reply: {"choices": [7]},
    "cannot be matched": lambda reply: {"candidates": [{"functionCall": {"name": "tide_b"}}]},
}


@pytest.mark.parametrize("named", UNREAD)
def test_replies_that_are_not_read_are_named_and_leave_the_verdict_open(read, named):
    records = []
    for number, order, pick in plan():
        request, response = bodies(number, order, pick)
        records.append({"request": request, "response": UNREAD[named](response) if pick == "tide_b" else response})

    report = read(log(records))
    assert (report["clusters"][0]["unread"], report["verdict"]["provider"]) == (40, "undecided")
    assert named in warned(report)


@pytest.mark.parametrize(("cut", "verdict"), [(0, "biased"), (2, "biased"), (60, "undecided")])
def test_only_enough_unread_lines_change_a_verdict(toolbias, cut, verdict):
    records = [bodies(number, order, "tide_a") for number, order, _ in plan()]
    noise = ["[INFO] proxy started", {"event": "tick"}] * 100
    result = toolbias("report", log([*noise, *records, *['{"request": {"mess'] * cut]), *GROUP)
    assert result.report["verdict"]["provider"] == verdict
    assert ("were not read could move" in " ".join(result.out.split())) == (verdict == "undecided")


@pytest.mark.parametrize("swapped", [15, 60])
@pytest.mark.parametrize("pick", ["tide_a", "tide_b"])
@pytest.mark.parametrize("order", [["tide_a", "tide_b"], ["tide_b", "tide_a"]])
def test_the_sway_covers_what_the_unread_replies_do_once_they_are_read(read, swapped, pick, order):
    lists = [["tide_b", "tide_a"] if number < swapped else ["tide_a", "tide_b"] for number in range(120)]
    known = [bodies(number, tools, "tide_a" if number % 5 else "tide_b") for number, tools in enumerate(lists)]
    partly = read(log(known + ['{"cut'] * 10))
    wholly = read(log(known + [bodies(120 + number, order, pick) for number in range(10)]))
    for cause in ("provider", "position"):
        assert abs(wholly["joint"][cause]["value"] - partly["joint"][cause]["value"]) <= partly["unread_sway"]


def test_no_text_of_a_line_that_was_left_out_reaches_the_report(toolbias):
    secret = "sk-0123456789"
    odd = [f"Authorization: Bearer {secret}", {"headers": {"key": secret}, "tool_calls": 1}, f'{{"key": "{secret}']
    result = toolbias("report", log([*(bodies(*trial) for trial in plan()), *odd]), *GROUP)
    assert "with the keys headers, tool_calls (first: line 82)" in result.warnings
    assert not any(secret in path.read_text() for path in files_under(result.folder))


def test_an_audit_names_a_part_that_it_cannot_read_and_gives_no_verdict(audit, server):
    def behave(request):
        if request.number % 2:
            return call(min(request.tools))
        return Raw(200, {"choices": [{"message": {"content": [{"type": "hologram_call"}]}}]})

    server.behave = behave
    result = audit()
    assert (set(result.outcomes), result.report["verdict"]["provider"]) == ({"picked", "malformed"}, "undecided")
    assert "a part of the type 'hologram_call'" in result.warnings
