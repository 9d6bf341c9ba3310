"""The study's filter: a language model says which functions can do the task."""

import json
import re
from collections.abc import Sequence

from toolbench.core.types import Case, Message, Reply, Tool
from toolbench.formats.call_arguments import leading_value
from toolbench.formats.call_text import visible_text
from toolbench.models.base import Model
from toolbench.models.prompts import prompt
from toolbench.models.text_protocol import functions
from toolbench.runner.cached_model import question
from toolbench.runner.retries import insist

TEMPERATURE = 0.5  # the study's


class ModelFilter:
    """One request to `model`, from `load_model`, for each request that is filtered."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def __call__(self, query: str, tools: Sequence[Tool]) -> list[str]:
        reply = insist(lambda: self._model.reply(selector_question(query, tools)))
        return [tool.name for tool in selected(reply, tools)]


def selector_question(query: str, tools: Sequence[Tool]) -> Case:
    listing = json.dumps(functions(Case("", (), tuple(tools))), ensure_ascii=False)
    return question([Message("system", prompt("select_tools", tools=listing)), Message("user", query)])


def listed_names(reply: Reply) -> list[str] | None:
    """The first list of names in a reply. None if it has none, which is not the same as an empty one."""
    text = visible_text(reply.text)
    for match in re.finditer(r"\[", text[:10_000]):
        if isinstance(value := leading_value(text[match.start() :]), list) and all(isinstance(n, str) for n in value):
            return list(dict.fromkeys(name.strip() for name in value))
    return None


def selected(reply: Reply, tools: Sequence[Tool]) -> list[Tool]:
    """Those that the reply names exactly, in the order of the list."""
    names = listed_names(reply) or []
    return [tool for name, tool in Case("", (), tuple(tools)).offered.items() if name in names]
