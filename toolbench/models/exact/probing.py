"""Finding out what a chat template can do, and how its model begins a call, by rendering small conversations."""

import re
from collections.abc import Sequence
from dataclasses import replace

from toolbench.core.types import Call, CallFrame, Json, Message
from toolbench.formats.call_forms import CALL_FORMS, HARMONY, HERMES, OUR_FORM, CallForm
from toolbench.formats.call_thoughts import THOUGHT_TAGS, open_thought, without_thought_tags
from toolbench.models.exact.tokenizer import ChatTokenizer, UnrenderedError
from toolbench.models.exact.turns import Quirks, fitted_turns

_SCHEMA = {"type": "object", "properties": {}}
_TOOLS = [
    {"type": "function", "function": {"name": "probe_tool", "description": "probe_description", "parameters": _SCHEMA}}
]
_RULES = Message("system", "probe_rules")
_REQUEST = Message("user", "probe_request")
_CALL = Call("probe_call", {"probe_key": 1}, id="probe0001")
_OTHER_CALL = Call("probe_other", {"probe_other_key": 1}, id="probe0002")
_FIXED_PART_END = re.compile("probe_key|probe_call|probe0001")


class TemplateProbe:
    def __init__(self, tokenizer: ChatTokenizer) -> None:
        self._tokenizer = tokenizer
        self._tools: list[Json] | None = _TOOLS
        self._prompt = self._try([_REQUEST], Quirks())
        self.shows_tools = "probe_tool" in self._prompt and "probe_description" in self._prompt
        if not self.shows_tools:
            self._tools = None
            self._prompt = self._try([_REQUEST], Quirks())

        self.guesses_calls = False  # whether nothing shows how this model writes a call
        self.quirks = self._find_quirks()

        self.open_thought = open_thought(self._prompt)
        self.thought_ending = THOUGHT_TAGS.get(self.open_thought, "")
        if self.thought_ending and self._prompt.endswith("\n"):
            self.thought_ending = f"\n{self.thought_ending}\n\n"

        self.frame = self._find_frame()

    def _try(self, messages: Sequence[Message], quirks: Quirks, tools: bool = True, ready_to_reply: bool = True) -> str:
        """Empty if the template refuses."""
        try:
            return self._tokenizer.render(
                fitted_turns(messages, quirks), self._tools if tools else None, ready_to_reply
            )
        except UnrenderedError:
            return ""

    def _find_quirks(self) -> Quirks:
        quirks = self._call_quirks()

        # Mistral Nemo's shows the system message only when the user spoke last.
        first_turn = self._try([_RULES, _REQUEST], quirks, tools=False)
        later_turn = self._try([_RULES, *_exchange(_CALL)], quirks)
        if "probe_rules" not in first_turn or (later_turn and "probe_rules" not in later_turn):
            quirks = replace(quirks, lacks_system_role=True)
        if not self._try([_REQUEST, _REQUEST], quirks):
            quirks = replace(quirks, no_user_after=("user",))
        if not self._try([*_exchange(_CALL), _REQUEST], quirks):
            quirks = replace(quirks, no_user_after=(*quirks.no_user_after, "tool"))

        both = self._try(_exchange(_CALL, _OTHER_CALL), quirks)
        if not all(part in both for part in ("probe_key", "probe_other_key", "probe0001_result", "probe0002_result")):
            quirks = replace(quirks, one_call_a_turn=True)
        return quirks

    def _call_quirks(self) -> Quirks:
        """The least rewriting with which a call and its result are both shown."""
        if not self.shows_tools:
            return Quirks(call_form=OUR_FORM, lacks_tool_role=True)

        exchange = _exchange(replace(_CALL, id="call_1"))
        for quirks in (Quirks(), Quirks(short_ids=True), Quirks(arguments_as_text=True)):
            shown = self._try(exchange, quirks)
            if "probe_key" in shown and "probe_call" in shown:
                return replace(quirks, lacks_tool_role="call_1_result" not in shown)

        quirks = Quirks(call_form=self._own_form())
        return replace(quirks, lacks_tool_role="call_1_result" not in self._try(exchange, quirks))

    def _own_form(self) -> CallForm:
        """What the template mentions, or else what the tokenizer has a token for."""
        for source in self._tokenizer.hints(_TOOLS):
            for form in CALL_FORMS:
                if any(sign in source for sign in form.signs):
                    return form
        self.guesses_calls = True
        return HERMES

    def _find_frame(self) -> CallFrame:
        if form := self.quirks.call_form:
            return form.frame

        # Have the template write a call, and read off what it puts around the name.
        call = Message("assistant", "", (_CALL,))
        asked = self._prompt.rpartition("probe_request")[2]
        answered = self._try([_REQUEST, call], self.quirks, ready_to_reply=False)
        before, found, after = answered.rpartition("probe_request")[2].partition("probe_call")

        # A finished turn may show no thought where the prompt opens one, or the other way round.
        if self.open_thought or not before.startswith(asked):
            asked = without_thought_tags(asked)
            before = without_thought_tags(before)
        if not (found and before.startswith(asked)):
            return self._own_form().frame

        opening = before.removeprefix(asked)
        if opening == " to=functions." and after.startswith("<|channel|>"):
            return HARMONY
        if self.thought_ending.endswith("\n"):
            opening = opening.lstrip("\n")
        return CallFrame(opening, _FIXED_PART_END.split(after)[0])


def _exchange(*calls: Call) -> list[Message]:
    results = [Message("tool", f"{call.id}_result", answers=call) for call in calls]
    return [_REQUEST, Message("assistant", "", calls), *results]
