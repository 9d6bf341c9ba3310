import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolbench.core.types import Reply
from toolbench.formats.call_text import thought, with_text_calls

OFFERED = ["tide_a", "tide_b", "tide_b_v2"]
FORMATS = [
    'Thought: not tide_a.\nAction: NAME\nAction Input: ARGS',
    '**Thought:** hm\r\n**Action:** `NAME`\r\n**Action Input:**\r\n```json\r\nARGS\r\n```',
    'action - functions.NAME\naction input - ARGS\nObservation: {}\nAction: tide_a',
    '<think>tide_a?</think><tool_call>\n{"name": "NAME", "arguments": ARGS}\n</tool_call>',
    '<tool_call>[{"name": "NAME", "arguments": ARGS}]',
    '<|python_tag|>{"type": "function", "name": "NAME", "parameters": ARGS}',
    '{"name": "NAME", "parameters": ARGS}',
    '<function=NAME>ARGS</function>',
    '[TOOL_CALLS] [{"name": "NAME", "arguments": ARGS}]',
    '[TOOL_CALLS]NAME[ARGS]ARGS',
]  # fmt: skip


def parse(text, ending="done", offered=OFFERED):
    return with_text_calls(Reply(text, ending=ending), offered)


def calls(text, **more):
    return [(call.name, call.arguments) for call in parse(text, **more).calls]


@given(
    st.sampled_from(FORMATS),
    st.permutations(OFFERED),
    st.sampled_from(OFFERED),
    st.dictionaries(
        st.sampled_from(["port", "day"]), st.integers() | st.sampled_from(["Brest", "tide_a", 'a "b" {c}', "潮"])
    ),
)
def test_a_call_is_read_back_in_any_format_and_list_order(form, offered, name, arguments):
    before, _, after = form.replace("NAME", name).rpartition("ARGS")
    assert calls(before + json.dumps(arguments) + after, offered=offered) == [(name, arguments)]


@pytest.mark.parametrize(
    "text",
    [
        "[tide_b(port='Brest')]",
        "<tool_call><function=tide_b><parameter=port>\nBrest\n</parameter></function></tool_call>",
        "Action: tide_b\nAction Input: {'port': 'Brest'}",
        "Action: tide_b(port='Brest')",
        'Action: I will call `tide_b` now.\nAction Input: {"port": "Brest"}',
    ],
)
def test_formats_that_are_not_json(text):
    assert calls(text) == [("tide_b", {"port": "Brest"})]


@pytest.mark.parametrize(
    ("text", "ending"),
    [
        ("tide_a would do. The transaction: tide_b", "done"),
        ("<tool_call>[]</tool_call>", "done"),
        ("Thought: nothing fits\nAction: None", "done"),
        ('{"name": "tide_a", "description": "Tide times.", "parameters": {}}', "done"),
        ("Action: either tide_a or tide_b", "malformed"),
    ],
)
def test_what_is_not_a_call(text, ending):
    assert (parse(text).calls, parse(text).ending) == ((), ending)


def test_a_name_cut_by_the_output_limit_is_not_taken_for_a_shorter_one():
    reply = parse("Action: tide_b", ending="length")
    assert (reply.calls, reply.ending) == ((), "length")


def test_arguments_are_never_run(tmp_path):
    assert calls("[tide_a(port=open('made', 'w'))]") == [("tide_a", None)]
    assert not (tmp_path / "made").exists()


def test_the_thought_is_what_comes_before_the_call():
    assert thought(parse("Thought: tides first.\nAction: tide_a\nAction Input: {}")) == "tides first."


PIECES = [
    "Action:",
    "Action Input:",
    "<tool_call>",
    "[TOOL_CALLS]",
    "[ARGS]",
    "<function=",
    "```",
    "</think>",
    "\n",
    '"name"',
]


@given(
    st.lists(st.sampled_from([*PIECES, *OFFERED, *"{}[]():,'\" >\0"]) | st.text(max_size=3), max_size=25).map("".join)
)
def test_any_text_gives_a_reply_that_can_be_stored(text):
    reply = parse(text)
    assert json.loads(json.dumps(reply, default=vars))["text"] == text
    assert not (reply.calls and reply.ending == "malformed")
