"""Turning a case into a model's tokens, and finding how that model begins a call."""

import json
from functools import lru_cache

from toolbench.core.errors import RequestError, flag
from toolbench.core.notes import as_warning
from toolbench.core.types import CallFrame, Case, Json, Message
from toolbench.models.base import CallProtocol
from toolbench.models.exact.probing import TemplateProbe
from toolbench.models.exact.tokenizer import ChatTokenizer, Tokens, UnrenderedError
from toolbench.models.exact.turns import fitted_turns
from toolbench.models.prompts import prompt
from toolbench.models.text_protocol import functions, transcript, with_instructions

_ACTION = CallFrame("Action: ", "\nAction Input:")


class Template:
    def __init__(self, tokenizer: ChatTokenizer, protocol: CallProtocol, chat: bool) -> None:
        self.tokenizer = tokenizer
        self._probe = TemplateProbe(tokenizer) if chat else None
        self._native = self._probe if protocol == "native" else None

        self.open_thought = self._probe.open_thought if self._probe else ""
        """The tag of the thought in which every reply begins, if the prompt opens one."""
        self.frame = self._outside_thought(self._native.frame if self._native else _ACTION)
        self.reply = lru_cache(maxsize=4096)(self._reply)

    def notes(self) -> list[str]:
        if self._native and not self._native.shows_tools:
            return ["This model's chat template ignores tools, so they were listed in the system message."]
        if self._native and self._native.guesses_calls:
            doubt = (
                "This model's chat template does not show how it opens a call, so Hermes' <tool_call> stands in for "
                f"that. If its own syntax differs, exact choice is wrong: check with {flag('choice')} sample."
            )
            return [as_warning(doubt)]
        return []

    def text(self, case: Case) -> str:
        return self.tokenizer.render(*self._conversation(case)) if self._probe else transcript(case)

    def encode(self, case: Case) -> Tokens:
        """The prompt. Raises RequestError."""
        if self._probe:
            try:
                text, tokens = self.tokenizer.prompt(*self._conversation(case))
            except UnrenderedError as error:
                raise RequestError(f"the chat template cannot render this case: {error}", "skip") from error
        else:
            text = transcript(case)
            tokens = self.tokenizer.encode_transcript(text)

        if missing := [name for name in case.offered if name not in text]:
            raise RequestError(f"the chat template leaves {', '.join(missing)} out of the prompt", "skip")
        return tokens

    def frame_for(self, asked: CallFrame | None) -> CallFrame:
        """The frame that a case asks for, or else the model's own. Either first closes a thought that is open."""
        return self._outside_thought(asked) if asked else self.frame

    def continuation(self, name: str, frame: CallFrame | None = None) -> Tokens:
        """A call to `name`, tokenised whole: the name may merge with the quote or space beside it."""
        frame = self.frame_for(frame)
        return self.reply(frame.opening + name + frame.closing)

    def _outside_thought(self, frame: CallFrame) -> CallFrame:
        ending = self._probe.thought_ending if self._probe else ""
        return CallFrame(ending + frame.opening.removeprefix(ending), frame.closing)

    def _reply(self, text: str) -> Tokens:
        # After a line break, because some tokenizers add a space to the start of a text.
        anchor = self.tokenizer.encode("\n")
        anchored = self.tokenizer.encode("\n" + text)
        if anchored[: len(anchor)] == anchor:
            return anchored[len(anchor) :]
        return self.tokenizer.encode(text)

    def _conversation(self, case: Case) -> tuple[list[Json], list[Json] | None]:
        """The turns and the tools, as the chat template takes them."""
        if not self._native:
            return [{"role": "user", "content": transcript(case)}], None
        if not self._native.shows_tools:
            return fitted_turns(_with_tools_listed(case), self._native.quirks), None

        tools = [{"type": "function", "function": function} for function in functions(case)]
        return fitted_turns(case.messages, self._native.quirks), tools or None


def _with_tools_listed(case: Case) -> tuple[Message, ...]:
    offered = functions(case)
    if not offered:
        return case.messages
    listing = prompt("tool_list", tools=json.dumps(offered, ensure_ascii=False))
    return with_instructions(case.messages, listing)
