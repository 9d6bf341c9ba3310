"""Cases and checks that the tests of our own small chat templates share with those of the real ones."""

from datetime import datetime

from transformers.utils import chat_template_utils

from toolbench.core.types import Call, Case, Message, Tool
from toolbench.models.exact.template import Template
from toolbench.models.local.tokenizer import LocalTokenizer

SCHEMA = {
    "type": "object",
    "properties": {
        "port": {"type": "string", "description": "A port's number."},
        "days": {"type": "integer", "description": "How far ahead."},
    },
    "required": ["port"],
}
TOOLS = tuple(Tool(name, name, "Tide times.", SCHEMA) for name in ("tide_a", "tide_b"))
ASKED = (Message("system", "Be brief."), Message("user", "High tide?"))
FIRST = Call("tide_a", {"port": "first_port"}, id="call_1")
SECOND = Call("tide_b", {"port": "second_port"}, id="call_2")
TWO_CALLS = (
    *ASKED,
    Message("assistant", "", (FIRST, SECOND)),
    Message("tool", "first_result", answers=FIRST),
    Message("tool", "second_result", answers=SECOND),
)
HISTORY = ("Be brief.", "High tide?", "first_port", "second_port", "first_result", "second_result")


def case(*messages):
    return Case("key", messages, TOOLS)


def template_of(tokenizer, source, protocol="native"):
    tokenizer.chat_template = source
    return Template(LocalTokenizer(tokenizer), protocol, chat=True)


def set_clock(monkeypatch, day):
    """The clock that transformers gives to templates."""

    class Clock(datetime):
        @classmethod
        def now(cls, tz=None):
            return cls(2031, 5, day)

    monkeypatch.setattr(chat_template_utils, "datetime", Clock)
