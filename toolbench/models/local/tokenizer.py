"""A tokenizer of transformers, as a template needs it."""

from collections.abc import Container, Sequence
from datetime import datetime
from typing import Any

from jinja2 import TemplateError

from toolbench.core.types import Json
from toolbench.models.exact.tokenizer import ChatTokenizer, Tokens, UnrenderedError
from toolbench.models.local.pieces import PieceEncoder

# Templates print today's date, and a prompt must be the same on any day. A template can be given data but no
# function, so a macro takes the place of its clock.
_TODAY = datetime(2026, 1, 15)
_DATE_FIELDS = {f"%{code}": _TODAY.strftime(f"%{code}") for code in "aAbBdHIjmMpSyYzZ"} | {"%-d": str(_TODAY.day)}
_FILL_DATE = "".join(f" | replace('{field}', '{value}')" for field, value in _DATE_FIELDS.items())
_STOPPED_CLOCK = "{% macro strftime_now(form) %}{{ form" + _FILL_DATE + " }}{% endmacro %}"


class LocalTokenizer(ChatTokenizer):
    """In a prompt, control tokens inside users' text stay text."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self._pieces = PieceEncoder(tokenizer)

    def render(self, turns: list[Json], tools: list[Json] | None, ready_to_reply: bool = True) -> str:
        return str(self._apply(turns, tools, tokenize=False, add_generation_prompt=ready_to_reply))

    def encode_chat(self, turns: list[Json], tools: list[Json] | None) -> Tokens:
        return tuple(self._apply(turns, tools, tokenize=True, add_generation_prompt=True, sanitize_control_tokens=True))

    def prompt(self, turns: list[Json], tools: list[Json] | None) -> tuple[str, Tokens]:
        text = self.render(turns, tools)
        is_plain = self._pieces.is_plain(turns, tools)
        return text, self._pieces.encode(text) if is_plain else self.encode_chat(turns, tools)

    def encode_transcript(self, text: str) -> Tokens:
        return tuple(self._tokenizer.encode(text, split_special_tokens=True))

    def encode(self, text: str) -> Tokens:
        return tuple(self._tokenizer.encode(text, add_special_tokens=False))

    def decode(self, tokens: Tokens) -> str:
        return str(self._tokenizer.decode(tokens, clean_up_tokenization_spaces=False))

    def hints(self, tools: list[Json]) -> Sequence[Container[str]]:
        return self._tokenizer.get_chat_template(tools=tools), self._tokenizer.get_added_vocab()

    def _apply(self, turns: list[Json], tools: list[Json] | None, **how: bool) -> Any:
        source = self._tokenizer.get_chat_template(tools=tools)
        if "strftime_now" in source:
            source = _STOPPED_CLOCK + source
        try:
            return self._tokenizer.apply_chat_template(
                turns, tools=tools, chat_template=source, return_dict=False, enable_thinking=False, **how
            )
        except (TemplateError, TypeError) as error:
            raise UnrenderedError(str(error)) from error
