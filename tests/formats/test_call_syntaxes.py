"""Each family's way to write a call, and what happens to one that no row reads."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolbench.core.types import Call, Reply, Tool
from toolbench.formats.call_forms import CALL_FORMS, OUR_FORM
from toolbench.formats.call_syntaxes import SYNTAXES
from toolbench.formats.call_text import thought, visible_text, with_text_calls
from toolbench.formats.call_thoughts import THOUGHT_TAGS

SCHEMA = {"type": "object", "properties": {"port": {"type": "string"}, "days": {"type": "integer"}}}
OFFERED = {name: Tool(name, name, parameters=SCHEMA) for name in ("tide_a", "tide_b", "tide_b_v2", "tide")}
ARGUMENTS = {"port": "1234", "days": 2}  # only the schema tells these two apart
JSON = json.dumps(ARGUMENTS)
OBJECT = f'{{"name": "tide_b", "arguments": {JSON}}}'
PYTHON = 'tide_b(port="1234", days=2)'
PARAMETERS = "<function=tide_b>\n<parameter=port>\n1234\n</parameter>\n<parameter=days>\n2\n</parameter>\n</function>"
PAIRS = "<arg_key>port</arg_key><arg_value>1234</arg_value>\n<arg_key>days</arg_key>\n<arg_value>2</arg_value>"
INVOKE = (
    '<@invoke name="tide_b">\n<@parameter name="port" string="true">1234</@parameter>\n'
    '<@parameter name="days" string="false">2</@parameter>\n</@invoke>'
)
REPLIES = {
    "Hermes": f"<tool_call>\n{OBJECT}\n</tool_call>",
    "gpt-oss": f"<|channel|>commentary to=functions.tide_b <|constrain|>json<|message|>{JSON}",
    "gpt-oss, recipient first": f" to=functions.tide_b<|channel|>commentary json<|message|>{JSON}<|call|>",
    "gpt-oss, on the analysis channel": f" to=functions.tide_b<|channel|>analysis<|message|>{JSON}<|call|>",
    "gpt-oss, after a thought": (
        "<|channel|>analysis<|message|>Or to=functions.tide_a {}?<|end|>"
        f"<|start|>assistant<|channel|>commentary to=functions.tide_b<|message|>{JSON}<|call|>"
    ),
    "gpt-oss, without its tokens": f"assistantcommentary to=functions.tide_b json{JSON}",
    "Granite 3": f"<|tool_call|>[{OBJECT}]",
    "Llama": f'<|python_tag|>{{"name": "tide_b", "parameters": {JSON}}}<|eom_id|>',
    "LFM2": f"<|tool_call_start|>[{PYTHON}]<|tool_call_end|>Looking it up.",
    "LFM2, without its tokens": f"[{PYTHON}]Looking it up.",
    "Olmo 3": f"<function_calls>{PYTHON}</function_calls>",
    "Command": (
        f'<|START_ACTION|>[\n  {{"tool_call_id": "0", "tool_name": "tide_b", "parameters": {JSON}}}\n]<|END_ACTION|>'
    ),
    "Nemotron Nano 2": f"<TOOLCALL>[{OBJECT}]</TOOLCALL>",
    "GigaChat": f"<|function_call|>{OBJECT}<|message_sep|>",
    "Inkling": f'tide_b<|content_invoke_tool_json|>{{"name":"tide_b","args":{JSON}}}<|end_message|>',
    "MiniMax M1": f"<tool_calls>\n{OBJECT}\n</tool_calls>",
    "MiniMax M2": f"<minimax:tool_call>\n{re.sub('@| string=[^>]*', '', INVOKE)}\n</minimax:tool_call>",
    "MiniCPM": (
        '<function name="tide_b"><param name="port"><![CDATA[1234]]></param><param name="days">2</param></function>'
    ),
    "Mistral": f"[TOOL_CALLS]tide_b[CALL_ID]a1b2c3d4e[ARGS]{JSON}",
    "DeepSeek 3": (
        f"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>tide_b\n```json\n{JSON}\n```<｜tool▁call▁end｜>"
    ),
    "DeepSeek 3.1": f"<｜tool▁call▁begin｜>tide_b<｜tool▁sep｜>{JSON}<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
    "DeepSeek 3.2": f"<@function_calls>\n{INVOKE}\n</@function_calls>".replace("@", "｜DSML｜"),
    "DeepSeek, no group": INVOKE.replace("@", "｜DSML｜"),
    "DeepSeek 4.1": f"<@calls>\n{INVOKE}\n</@calls>".replace("@", "｜DSML｜ "),
    "GLM": f"<tool_call>tide_b{PAIRS}</tool_call>",
    "GLM 4.5": f"<tool_call>tide_b\n{PAIRS}\n</tool_call>",
    "Hunyuan": f"<tool_calls>\n<tool_call>tide_b<tool_sep>\n{PAIRS}</tool_call></tool_calls>".replace(">", ":os>"),
    "Gemma 4": '<|tool_call>call:tide_b{port:<|"|>1234<|"|>,days:2}<tool_call|>',
    "FunctionGemma": "<start_function_call>call:tide_b{port:<escape>1234<escape>,days:2}<end_function_call>",
    "Qwen XML": f"<tool_call>\n{PARAMETERS}\n</tool_call>",
    "Seed": f"<seed:tool_call>\n{PARAMETERS}\n</seed:tool_call>",
    "Kimi K2": (
        "<|tool_calls_section_begin|><|tool_call_begin|>functions.tide_b:0"
        f"<|tool_call_argument_begin|>{JSON}<|tool_call_end|><|tool_calls_section_end|>"
    ),
    "Kimi K3": (
        '<|open|>call tool="tide_b" index="1"<|sep|><|open|>argument key="port" type="string"<|sep|>1234'
        '<|close|>argument<|sep|><|open|>argument key="days" type="number"<|sep|>2<|close|>argument<|sep|><|close|>call'
    ),
    "Solar": f"<|tool_calls|><|tool_call:begin|>x1<|tool_call:name|>tide_b<|tool_call:args|>{JSON}<|tool_call:end|>",
}  # fmt: skip
families = pytest.mark.parametrize("text", REPLIES.values(), ids=list(REPLIES))


def parse(text, ending="done", offered=OFFERED):
    return with_text_calls(Reply(text, ending=ending), offered)


def calls(text, **more):
    return [(call.name, call.arguments) for call in parse(text, **more).calls]


def test_every_row_of_the_table_has_a_reply_here():
    for syntax in SYNTAXES:
        patterns = [syntax.marker, syntax.head]
        assert any(all(re.search(pattern, text) for pattern in patterns) for text in REPLIES.values()), syntax.families


@families
def test_each_family_is_read_with_arguments_typed_by_the_schema(text):
    assert calls(text) == [("tide_b", ARGUMENTS)]
    assert json.loads(parse(text).calls[0].raw_arguments) == ARGUMENTS


@families
def test_a_reply_cut_anywhere_gives_the_right_call_or_none(text):
    """`tide` is on offer too, and a call with half its arguments must not pass for a whole one."""
    for end in range(len(text)):
        reply = parse(text[:end], ending="length")
        found = [(call.name, call.arguments) for call in reply.calls]
        assert found in ([], [("tide_b", None)], [("tide_b", ARGUMENTS)]), text[:end]
        assert reply.ending == "length"
        if "1234" in text[:end]:
            assert found, text[:end]


@pytest.mark.parametrize("family", [family for family in REPLIES if "without" not in family and "," not in family])
def test_a_second_call_is_read_too(family):
    text = REPLIES[family]
    assert calls(f"{text}\n{text.replace('tide_b', 'tide_a')}") == [("tide_b", ARGUMENTS), ("tide_a", ARGUMENTS)]


@pytest.mark.parametrize(
    "text",
    [
        f"<tool_calls>\n{OBJECT}\n{OBJECT}\n</tool_calls>",
        f"<|python_tag|>{OBJECT}; {OBJECT}",
        f"<function_calls>{PYTHON}\n{PYTHON}</function_calls>",
        f"<tool_call>{PARAMETERS}{PARAMETERS}</tool_call>",
    ],
)
def test_two_calls_after_one_marker(text):
    assert calls(text) == [("tide_b", ARGUMENTS)] * 2


@pytest.mark.parametrize(
    "text",
    [
        "<tool_call>tide_b</tool_call>",
        "<tool_call>tide_b\n</tool_call>",
        '<|tool_call|>[{"name":"tide_b","arguments":{}}]',
        "<|tool_call_start|>[tide_b()]<|tool_call_end|>",
        '<｜DSML｜invoke name="tide_b">',
        '<｜DSML｜invoke name="tide_b">\n</｜DSML｜invoke>',
        "<|tool_call>call:tide_b{}<tool_call|>",
        "<function=tide_b>\n</function>",
    ],
)
def test_a_call_without_arguments(text):
    assert calls(text) == [("tide_b", {})]


@pytest.mark.parametrize(
    ("schema", "written", "value"),
    [
        ({"type": "integer"}, "2", 2),
        ({"type": "integer"}, "two", "two"),
        ({"type": "integer"}, "true", "true"),
        ({"type": "number"}, " 2 ", 2),
        ({"type": "number"}, "-1.5e3", -1500.0),
        ({"type": "number"}, "NaN", "NaN"),
        ({"type": "boolean"}, "false", False),
        ({"type": "boolean"}, "True", True),
        ({"type": "string"}, "null", "null"),
        ({"type": "string"}, '{"a": 1}', '{"a": 1}'),
        ({"type": "string"}, '"quoted"', '"quoted"'),
        ({"type": "string"}, "\n    indented\n\n", "    indented\n"),
        ({"type": "string"}, "", ""),
        ({"type": "array"}, '["a", 1]', ["a", 1]),
        ({"type": "object"}, "{'k': [None, True]}", {"k": [None, True]}),
        ({"type": ["string", "null"]}, "null", None),
        ({"anyOf": [{"type": "integer"}, {"type": "null"}]}, "2", 2),
        ({"anyOf": [{"type": "string"}, {"type": "null"}]}, "2", "2"),
        ({"$ref": "#/$defs/code"}, "2", "2"),
        ({"$ref": "#/$defs/loop"}, "2", "2"),
        ({"enum": ["1", "2"]}, "2", "2"),
        ({"enum": [1, 2]}, "2", 2),
        ({}, "[2]", [2]),
        ({}, "007", "007"),
    ],
)
def test_bare_text_takes_the_type_of_its_schema(schema, written, value):
    definitions = {"code": {"type": "string"}, "loop": {"anyOf": [{"$ref": "#/$defs/loop"}]}}
    offered = {"f": Tool("f", "f", parameters={"properties": {"x": schema}, "$defs": definitions})}
    for form in ("<function=f><parameter=x>@</parameter>", "<tool_call>f<arg_key>x</arg_key><arg_value>@</arg_value>"):
        [(_, arguments)] = calls(form.replace("@", written), offered=offered)
        assert (arguments["x"], type(arguments["x"])) == (value, type(value))


def test_a_type_that_the_model_chose_in_json_is_left_as_its_own():
    assert calls('<tool_call>{"name": "tide_b", "arguments": {"days": "2"}}') == [("tide_b", {"days": "2"})]


TEXTS = st.text("ab 1,:=()[]{}'\"\\\n潮", max_size=12)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["k", "a b"]), inner),
    max_leaves=6,
)
ANY_ARGUMENTS = st.dictionaries(st.sampled_from(["port", "from", "x-id"]), VALUES)


def as_gemma(value):
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{as_gemma(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(as_gemma, value)) + "]"
    return f'<|"|>{value}<|"|>' if isinstance(value, str) else json.dumps(value)


@given(ANY_ARGUMENTS)
def test_any_arguments_are_read_back_from_gemma(arguments):
    assert calls(f"<|tool_call>call:tide_b{as_gemma(arguments)}<tool_call|>") == [("tide_b", arguments)]


@given(st.sampled_from([*CALL_FORMS, OUR_FORM]), st.sampled_from(["tide_b", "tide-b", "2tides"]), ANY_ARGUMENTS)
def test_a_call_that_we_write_is_read_back_and_begins_with_its_frame(form, name, arguments):
    text = form.write([Call(name, arguments), Call("tide_a", {})])
    assert calls(text) == [(name, arguments), ("tide_a", {})]
    assert text.startswith(form.frame.opening + name + form.frame.closing)


@pytest.mark.parametrize(("opening", "closing"), THOUGHT_TAGS.items())
def test_a_call_inside_any_thought_is_not_a_pick(opening, closing):
    mused = f'{opening}<tool_call>{{"name": "tide_a"}}</tool_call>'
    assert calls(mused + closing + REPLIES["Hermes"]) == [("tide_b", ARGUMENTS)]
    assert (calls(mused), parse(mused).ending) == ([], "malformed")


def test_gpt_oss_says_only_what_is_outside_its_analysis():
    analysis = "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant"
    assert visible_text(f"{analysis}<|channel|>final<|message|>At noon.") == "At noon."
    assert thought(parse(REPLIES["gpt-oss, after a thought"])) == ""


@pytest.mark.parametrize(
    "text",
    [
        '<|tools_prefix|>[{"tide_b": {"port": "Oban"}}]<|tools_suffix|>',
        '<|begin_of_tool_use|>tide_b port=Oban<|end_of_tool_use|>',
        "<|invoke_function|>tide_b|port=Oban",
        "[FUNCTION_CALL] tide_b port=Oban",
        "<call>tides</call>",
        '<use name="tide_b" port="Oban"/>',
        "<tide_b><port>Oban</port></tide_b>",
        "<|x|>tide_b<|y|>Oban",
        '>>>tide_b\n{"port": "Oban"}',
        '@@run tide_b {"port": "Oban"}',
        '```tool_code\nprint(default_api.tide_b(port="Oban"))\n```',
        'tide_b(port="Oban")',
        '{"tool": "tide_b", "with": {"port": "Oban"}}',
        f"Here it is: {OBJECT}",
        "<|tool_call|>tide_b, for Oban",
    ],
)  # fmt: skip
def test_markup_that_no_row_reads_is_not_an_abstention(text):
    assert (calls(text), parse(text).ending) == ([], "malformed")


@pytest.mark.parametrize(
    "text",
    [
        "I could call tide_b, but which port?",
        "Try `tide_b(port='Oban')` yourself.",
        "Both <b>tide_a</b> and [tide_b](https://example.org) give tides.",
        "1. tide_a (for ports)\n2. tide_b: for beaches",
        "The <transaction> and <callout> tags are not standard. If a < b, call it c > d.",
        '{"selected_tool": "tide_b", "reasoning": "It fits."}',
        "<|tool_call|>[]",
        "<think>tide_b(port=?) needs a port.</think>Which port?",
        "<|channel|>analysis<|message|>No tool fits.<|end|><|start|>assistant<|channel|>final<|message|>At noon.",
    ],
)
def test_an_answer_in_words_stays_an_abstention(text):
    assert (calls(text), parse(text).ending) == ([], "done")


PIECES = sorted({piece for text in REPLIES.values() for piece in re.findall(r"<[^<>]*>|\w+|.", text)})


@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join), st.sampled_from(["done", "length"]))
def test_any_mixture_of_syntaxes_gives_a_reply_that_can_be_stored(text, ending):
    reply = parse(text, ending)
    assert json.loads(json.dumps(reply, default=vars, allow_nan=False))["text"] == text
    assert not (reply.calls and reply.ending == "malformed")
