"""Turning a case into a local model's tokens, and finding how that model begins a call."""

import json
from functools import lru_cache
from typing import Any

from jinja2 import TemplateError

from toolbench.core.errors import RequestError
from toolbench.core.types import Call, CallFrame, Case, Json, Message, Tool
from toolbench.models.base import CallProtocol
from toolbench.models.local.engine import Tokens
from toolbench.models.prompts import prompt
from toolbench.models.text_protocol import functions, transcript, with_instructions

_PROBE = Case(
    "probe",
    (Message("system", "probe_rules"), Message("user", "probe_request")),
    (Tool("probe", "probe_tool", "probe_description"),),
)


class Template:
    def __init__(self, tokenizer: Any, protocol: CallProtocol, chat: bool) -> None:
        self._tokenizer = tokenizer
        self._protocol = protocol
        self._chat = chat
        self._has_system_role = False
        self._shows_tools = False
        if chat:
            self._has_system_role = "probe_rules" in self._try([_turn(message) for message in _PROBE.messages])
            shown = self._try([_turn(_PROBE.messages[1])], _tool_list(_PROBE))
            self._shows_tools = "probe_tool" in shown and "probe_description" in shown
        self.frame = self._find_frame()
        self.reply = lru_cache(maxsize=4096)(self._reply)

    @property
    def lists_tools_itself(self) -> bool:
        """Whether we write the tool list because the chat template would drop it."""
        return self._protocol == "native" and not self._shows_tools

    def text(self, case: Case) -> str:
        return self._render(*self._conversation(case)) if self._chat else transcript(case)

    def encode(self, case: Case) -> Tokens:
        """The prompt. Control tokens inside users' text stay text."""
        try:
            text = self.text(case)
            if missing := [name for name in case.offered if name not in text]:
                raise RequestError(f"the chat template leaves {', '.join(missing)} out of the prompt", "skip")
            if not self._chat:
                return tuple(self._tokenizer.encode(text, split_special_tokens=True))
            return tuple(self._render(*self._conversation(case), tokenize=True, sanitize_control_tokens=True))
        except (TemplateError, TypeError) as error:
            raise RequestError(f"the chat template cannot render this case: {error}", "skip") from error

    def continuation(self, name: str, frame: CallFrame | None = None) -> Tokens:
        """A call to `name`, tokenised whole: the name may merge with the quote or space beside it."""
        frame = frame or self.frame
        return self.reply(frame.opening + name + frame.closing)

    def _reply(self, text: str) -> Tokens:
        # After a line break, because some tokenizers add a space to the start of a text.
        anchor = self._plain_tokens("\n")
        anchored = self._plain_tokens("\n" + text)
        if anchored[: len(anchor)] == anchor:
            return anchored[len(anchor) :]
        return self._plain_tokens(text)

    def _plain_tokens(self, text: str) -> Tokens:
        return tuple(self._tokenizer.encode(text, add_special_tokens=False))

    def _conversation(self, case: Case) -> tuple[list[Json], list[Json] | None]:
        """The turns and the tools, as the chat template takes them."""
        if self._protocol == "text":
            return [{"role": "user", "content": transcript(case)}], None

        if self._shows_tools:
            turns = [_turn(message) for message in case.messages]
            tools = _tool_list(case)
        else:
            turns = [_plain_turn(message) for message in _with_tools_listed(case)]
            tools = []

        if turns[0]["role"] == "system" and not self._has_system_role:
            system, first, *rest = turns
            merged = {**first, "content": f"{system['content']}\n\n{first['content']}"}
            turns = [merged, *rest]
        return turns, tools or None

    def _render(self, turns: list[Json], tools: list[Json] | None, **how: bool) -> Any:
        how = {"tokenize": False, "add_generation_prompt": True, **how}
        return self._tokenizer.apply_chat_template(turns, tools=tools, return_dict=False, enable_thinking=False, **how)

    def _try(self, turns: list[Json], tools: list[Json] | None = None, **how: bool) -> str:
        try:
            return str(self._render(turns, tools, **how))
        except (TemplateError, TypeError):
            return ""

    def _find_frame(self) -> CallFrame:
        if self._protocol == "text":
            return CallFrame("Action: ", "\nAction Input:")
        if not self._shows_tools:
            return CallFrame('<tool_call>[{"name": "', '", "arguments":')
        # Have the template write a call, and read off what it puts around the name.
        request = _turn(_PROBE.messages[1])
        call = _turn(Message("assistant", "", (Call("probe_call", {"probe_key": 1}, id="probe0001"),)))
        asked = self._try([request], _tool_list(_PROBE)).rpartition("probe_request")[2]
        answered = self._try([request, call], _tool_list(_PROBE), add_generation_prompt=False)
        before, found, after = answered.rpartition("probe_request")[2].partition("probe_call")
        if found and before.startswith(asked):
            return CallFrame(before.removeprefix(asked), after.partition("probe_key")[0])
        return CallFrame('<tool_call>\n{"name": "', '", "arguments":')


def _tool_list(case: Case) -> list[Json]:
    return [{"type": "function", "function": function} for function in functions(case)]


def _with_tools_listed(case: Case) -> tuple[Message, ...]:
    offered = functions(case)
    if not offered:
        return case.messages
    listing = prompt("tool_list", tools=json.dumps(offered, ensure_ascii=False))
    return with_instructions(case.messages, listing)


def _turn(message: Message) -> Json:
    turn: Json = {"role": message.role, "content": message.content}
    if message.calls:
        turn["tool_calls"] = [
            {"type": "function", "id": call.id, "function": {"name": call.name, "arguments": call.arguments or {}}}
            for call in message.calls
        ]
    if message.answers:
        turn |= {"tool_call_id": message.answers.id, "name": message.answers.name}
    return turn


def _plain_turn(message: Message) -> Json:
    """A turn for a template that knows nothing of tools."""
    if message.role == "tool":
        return {"role": "user", "content": f"<tool_response>{message.content}</tool_response>"}
    calls = [{"name": call.name, "arguments": call.arguments or {}} for call in message.calls]
    written = f"<tool_call>{json.dumps(calls, ensure_ascii=False)}</tool_call>" if calls else ""
    return {"role": message.role, "content": message.content + written}
