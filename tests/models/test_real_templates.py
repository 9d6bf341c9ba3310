"""The real chat templates that trl and llama.cpp collect. `make test-templates` fetches them and runs this."""

import os
from pathlib import Path

import pytest
from transformers import AutoTokenizer

from tests.helpers import SMALL_MODEL
from tests.models.templates import ASKED, HISTORY, TWO_CALLS, case, set_clock, template_of
from toolbench.core.errors import RequestError
from toolbench.core.types import Call, Message, Reply
from toolbench.formats.call_text import visible_text, with_text_calls

if "CHAT_TEMPLATES" not in os.environ:
    pytest.skip("needs the real chat templates: make test-templates", allow_module_level=True)

FOLDER = Path(os.environ["CHAT_TEMPLATES"])
PATHS = [*FOLDER.glob("trl/chat_templates/*.jinja"), *FOLDER.glob("llama.cpp/models/templates/*.jinja")]
# Those for speech, translation or images alone hold no conversation in text.
NOT_FOR_CHAT = ("_training", "-tts", "-ASR", "translategemma", "idefics", "llava", "smolvlm")
SOURCES = {
    path.stem: path.read_text(encoding="utf-8")
    for path in sorted(PATHS)
    if not any(part in path.stem for part in NOT_FOR_CHAT)
}
OPENINGS = {
    "gptoss": "<|channel|>commentary to=functions.",
    "openai-gpt-oss-120b": "<|channel|>commentary to=functions.",
    "ibm-granite-granite-3.3-2B-Instruct": '<|tool_call|>[{"name": "',
    "ibm-granite-granite-4.0": '<tool_call>\n{"name": "',
    "lfm2": "<|tool_call_start|>[",
    "lfm2_2_5_v3": "</think><|tool_call_start|>[",
    "deepseek-ai-DeepSeek-V3.2": '\n\n<｜DSML｜function_calls>\n<｜DSML｜invoke name="',
    "glm4moe": "\n<tool_call>",
    "glm5_3": "</think><tool_call>",
    "google-gemma-4-31B-it": "<|tool_call>call:",
    "qwen3_coder": "<tool_call>\n<function=",
    "qwen3_thinking_2507": '\n</think>\n\n<tool_call>\n{"name": "',
    "MiniMax-M2": '\n</think>\n\n<minimax:tool_call>\n<invoke name="',
    "llama3_1": '{"name": "',
}
UNREAD = ("Apertus-8B-Instruct", "MiniMax-M3", "meetkai-functionary-medium-v3.2")  # no row has their syntax
REFUSING = ("IFM-K2-Horizon", "fireworks-ai-llama-3-firefunction-v2")  # they demand fields of their own
CALL = Call("tide_b", {"port": "1234", "days": 2}, id="call_1")
every_template = pytest.mark.parametrize("name", [name for name in SOURCES if name not in REFUSING])


@pytest.fixture(scope="module")
def tokenizer():
    return AutoTokenizer.from_pretrained(SMALL_MODEL)


@pytest.mark.parametrize(("name", "opening"), OPENINGS.items())
def test_a_family_opens_a_call_in_its_own_way(tokenizer, name, opening):
    template = template_of(tokenizer, SOURCES[name])
    assert (template.frame.opening, template.notes()) == (opening, [])


@every_template
def test_the_opening_is_outside_any_thought(tokenizer, name):
    template = template_of(tokenizer, SOURCES[name])
    begun = template.open_thought + template.frame.opening + "tide_b" + template.frame.closing
    assert "tide_b" in visible_text(begun)
    assert "probe" not in template.frame.closing


@every_template
def test_an_earlier_call_in_the_prompt_is_read_back(tokenizer, name):
    template = template_of(tokenizer, SOURCES[name])
    answered = case(*ASKED, Message("assistant", "", (CALL,)), Message("tool", "RESULT", answers=CALL))
    written = template.text(answered).rpartition("High tide?")[2].partition("RESULT")[0]

    reply = with_text_calls(Reply(written), answered.offered)
    found = [(call.name, call.arguments) for call in reply.calls]
    assert (found, reply.ending) == (([], "malformed") if name in UNREAD else ([("tide_b", CALL.arguments)], "done"))


@every_template
def test_two_calls_and_two_results_are_all_shown_on_the_next_turn(tokenizer, name):
    template = template_of(tokenizer, SOURCES[name])
    for messages in (TWO_CALLS, (*TWO_CALLS, Message("user", "Go on."))):
        prompt = tokenizer.decode(template.encode(case(*messages)))
        assert [part for part in HISTORY if part not in prompt] == []


@pytest.mark.parametrize("name", REFUSING)
def test_a_template_that_cannot_be_satisfied_says_why(tokenizer, name):
    with pytest.raises(RequestError, match=r"cannot render this case: .*(thinking field|'functions')"):
        template_of(tokenizer, SOURCES[name]).encode(case(*TWO_CALLS))


@every_template
def test_a_prompt_is_the_same_on_the_next_day(tokenizer, monkeypatch, name):
    prompts = []
    for day in (1, 2):
        set_clock(monkeypatch, day)
        prompts.append(template_of(tokenizer, SOURCES[name]).text(case(ASKED[1])))
    assert prompts[0] == prompts[1]
