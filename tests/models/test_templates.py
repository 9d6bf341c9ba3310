"""Small chat templates of our own, each with one trait of a real family. test_real_templates.py has real ones."""

import pytest
from transformers import AutoTokenizer

from tests.helpers import SMALL_MODEL
from tests.models.templates import ASKED, HISTORY, TWO_CALLS, case, set_clock, template_of
from toolbench.core.types import CallFrame, Message

LISTING = "{% if tools %}{{ tools | tojson }}{% endif %}"
CALLS = (
    "{% for c in m.tool_calls or [] %}"
    "[TOOL_CALLS]{{ c.function.name }}[ARGS]{{ c.function.arguments | tojson }}{% endfor %}"
)
REFUSE = "{% if CONDITION %}{{ raise_exception('no') }}{% endif %}"


def source(listing=LISTING, calls=CALLS, opens="", refuses="false"):
    turn = REFUSE.replace("CONDITION", refuses) + "<{{ m.role }}>{{ m.content }}" + calls + "</>"
    prompt = "{% if add_generation_prompt %}<assistant>{{ " + repr(opens) + " }}{% endif %}"
    return listing + "{% for m in messages %}" + turn + "{% endfor %}" + prompt


@pytest.fixture(scope="module")
def tokenizer():
    return AutoTokenizer.from_pretrained(SMALL_MODEL)


@pytest.mark.parametrize(
    ("sign", "opening", "written"),
    [
        ("<|tool_call|>", '<|tool_call|>[{"name": "', '<|tool_call|>[{"name": "tide_a", "arguments": {"port": "first'),
        ("<|tool_list_start|>", "<|tool_call_start|>[", '<|tool_call_start|>[tide_a(port="first_port"), tide_b('),
        ("<tool_call>", '<tool_call>\n{"name": "', '<tool_call>\n{"name": "tide_a", "arguments": {"port": "first'),
    ],
)
def test_a_template_that_writes_no_calls_gets_its_family_s_syntax(tokenizer, sign, opening, written):
    template = template_of(tokenizer, source(listing=sign + LISTING, calls=""))
    assert (template.frame.opening, template.notes()) == (opening, [])
    assert f"<assistant>{written}" in template.text(case(*TWO_CALLS))


def test_a_token_of_the_model_shows_its_syntax_too():
    tokenizer = AutoTokenizer.from_pretrained(SMALL_MODEL, extra_special_tokens=["<|tool_call_start|>"])
    assert template_of(tokenizer, source(calls="")).frame == CallFrame("<|tool_call_start|>[", "(")


def test_a_guessed_opening_comes_with_a_warning(tokenizer):
    template = template_of(tokenizer, source(calls=""))
    [note] = template.notes()
    assert "does not show how it opens a call" in note
    assert "first_port" in template.text(case(*TWO_CALLS))


def test_gpt_oss_opens_a_call_as_it_writes_one_not_as_its_template_recalls_one(tokenizer):
    calls = CALLS.replace("[TOOL_CALLS]", " to=functions.").replace("[ARGS]", "<|channel|>commentary json<|message|>")
    assert template_of(tokenizer, source(calls=calls)).frame.opening == "<|channel|>commentary to=functions."


@pytest.mark.parametrize(
    ("opens", "closes"),
    [("<think>\n", "\n</think>\n\n"), ("<think>", "</think>"), ("[THINK]", "[/THINK]"), ("<think></think>", "")],
)
def test_every_opening_lies_outside_the_thought_that_the_prompt_opens(tokenizer, opens, closes):
    native = template_of(tokenizer, source(opens=opens))
    assert native.frame == CallFrame(f"{closes}[TOOL_CALLS]", '[ARGS]{"')
    assert native.continuation("tide_b", native.frame) == native.continuation("tide_b")
    assert tokenizer.decode(native.continuation("tide_b", CallFrame("Tool: ", "."))) == f"{closes}Tool: tide_b."

    assert template_of(tokenizer, source(opens=opens), "text").frame.opening == f"{closes}Action: "
    assert template_of(tokenizer, source(listing="", opens=opens)).frame.opening == closes + '<tool_call>[{"name": "'


def test_an_opening_ends_before_the_id_that_a_model_would_make_up(tokenizer):
    calls = CALLS.replace("[ARGS]", "[CALL_ID]{{ c.id }}[ARGS]")
    assert template_of(tokenizer, source(calls=calls)).frame.closing == "[CALL_ID]"


@pytest.mark.parametrize(
    "traits",
    [
        {"listing": "", "calls": "", "refuses": "not loop.first and m.role == loop.previtem.role"},
        {"listing": "", "calls": "", "refuses": "(m.role == 'user') != (loop.index0 % 2 == 0)"},
        {"refuses": "m.tool_calls and m.tool_calls | length > 1"},
        {"calls": CALLS.replace("m.tool_calls or []", "(m.tool_calls or [])[:1]")},
        {"refuses": "m.tool_calls and m.tool_calls[0].id | length != 9"},
        {"calls": CALLS.replace("c.function.arguments | tojson", "'' + c.function.arguments")},
        {"refuses": "m.role == 'user' and not loop.first and loop.previtem.role in ('user', 'tool')"},
    ],
    ids=["alternates", "no system", "one call", "first call", "ids", "text", "no user after"],
)
def test_two_calls_and_two_results_are_all_shown_on_the_next_turn(tokenizer, traits):
    template = template_of(tokenizer, source(**traits))
    prompt = tokenizer.decode(template.encode(case(*TWO_CALLS, Message("user", "Go on."))))
    assert [prompt.count(part) for part in (*HISTORY, "Go on.")] == [1] * 7
    assert prompt.index("first_port") < prompt.index("first_result") < prompt.index("second_result")


def test_a_template_without_a_tool_role_gets_results_from_the_user(tokenizer):
    template = template_of(tokenizer, source(refuses="m.role == 'tool'"))
    assert "<user><tool_response>first_result</tool_response>" in template.text(case(*TWO_CALLS))


def test_a_template_that_takes_anything_gets_the_conversation_as_it_is(tokenizer):
    text = template_of(tokenizer, source()).text(case(*TWO_CALLS, Message("user", "Go on.")))
    assert text.endswith('"second_port"}</><tool>first_result</><tool>second_result</><user>Go on.</><assistant>')


def test_a_prompt_is_the_same_on_the_next_day(tokenizer, monkeypatch):
    dated = source(listing="{{ strftime_now('%d %b %Y') }}" + LISTING)
    prompts = []
    plain = []
    for day in (1, 2):
        set_clock(monkeypatch, day)
        prompts.append(template_of(tokenizer, dated).encode(case(*ASKED)))
        plain.append(tokenizer.apply_chat_template([{"role": "user", "content": ""}], tokenize=False))
    assert plain[0] != plain[1]
    assert prompts[0] == prompts[1]
    assert tokenizer.decode(prompts[0]).startswith("15 Jan 2026[")
