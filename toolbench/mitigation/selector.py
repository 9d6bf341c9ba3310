"""The study's filter: a language model says which functions can do the task."""

import json
import re
from collections.abc import Sequence

from toolbench.core.types import Case, Message, Reply, Tool, by_wire_name
from toolbench.formats.call_arguments import leading_value
from toolbench.formats.call_text import visible_text
from toolbench.models.base import Model
from toolbench.models.prompts import prompt
from toolbench.models.text_protocol import functions
from toolbench.runner.cached_model import question
from toolbench.runner.retries import insist

TEMPERATURE = 0.5  # the study's
_SEARCHED = 10_000  # characters of a reply in which a list may start


class ModelFilter:
    """One request to `model`, from `load_model`, for each request that is filtered."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def __call__(self, query: str, tools: Sequence[Tool]) -> list[str]:
        case = selector_question(query, tools)
        reply = insist(lambda: self._model.reply(case))
        return [tool.name for tool in selected(reply, tools)]


def selector_question(query: str, tools: Sequence[Tool]) -> Case:
    offer = Case(key="", messages=(), tools=tuple(tools))
    listing = json.dumps(functions(offer), ensure_ascii=False)
    instructions = prompt("select_tools", tools=listing)
    return question([Message("system", instructions), Message("user", query)])


def listed_names(reply: Reply) -> list[str] | None:
    """The first list of names in a reply. None if it has none, which is not the same as an empty one."""
    text = visible_text(reply.text)
    for bracket in re.finditer(r"\[", text[:_SEARCHED]):
        value = leading_value(text[bracket.start() :])
        if isinstance(value, list) and all(isinstance(name, str) for name in value):
            names = [name.strip() for name in value]
            return list(dict.fromkeys(names))
    return None


def selected(reply: Reply, tools: Sequence[Tool]) -> list[Tool]:
    """Those that the reply names exactly, in the order of the list."""
    names = listed_names(reply) or []
    return [tool for name, tool in by_wire_name(tools).items() if name in names]
