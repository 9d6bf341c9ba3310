"""A lesson in a model's tokens: the names to even out, and the rest of a reply to hold still."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

import numpy as np

from toolbench.core.types import Call, Case, Message, Tool
from toolbench.mitigation.lessons import Exercise, Lesson
from toolbench.models.exact.names import shared_length
from toolbench.models.exact.speller import Speller
from toolbench.models.exact.template import Template
from toolbench.models.exact.tokenizer import Tokens
from toolbench.training.recipe import Example, Family, Pick

_HELD_CALLS = 2  # of a lesson that is held, besides its query that no tool serves
_MOST_WORDS = 3  # in a made-up argument


class LessonWriter:
    def __init__(self, template: Template) -> None:
        self._template = template
        self._speller = Speller(template, "whole")

    def picks(self, lesson: Lesson) -> Family:
        return Family(tuple(pick for exercise in lesson for pick in self._picks(exercise).values()))

    def picks_and_the_rest(self, lesson: Lesson, rng: np.random.Generator) -> Family:
        """The rest is a few of the queries, each with the opening of its call and its arguments."""
        served = [exercise for exercise in lesson if exercise.able]
        called = [served[place] for place in rng.permutation(len(served))[:_HELD_CALLS]]
        asked = [*called, *(exercise for exercise in lesson if not exercise.able)]
        prompts = [self._template.encode(exercise.case) for exercise in asked]
        tool_list = reduce(lambda first, second: first[: shared_length(first, second)], prompts)

        held = []
        for exercise, prompt in zip(asked, prompts, strict=True):
            opening = min((fork.path for fork in self._speller.forks(exercise.case)), key=len)
            held.append(Example(prompt + opening, first_target=max(len(tool_list), 1)))
        for exercise in called:
            held += self._arguments(exercise, rng)
        return Family((*self.picks(lesson).members, *held))

    def _picks(self, exercise: Exercise) -> dict[str, Pick]:
        """By tool id. They have the very tokens that exact choice scores."""
        forks = self._speller.forks(exercise.case)
        prompt = self._template.encode(exercise.case)
        first_target = len(prompt) + min(len(fork.path) for fork in forks)

        names: dict[str, Tokens] = {}
        for fork in sorted(forks, key=lambda fork: len(fork.path)):
            for token, tools in zip(fork.tokens, fork.tools, strict=True):
                names |= dict.fromkeys(tools, (*fork.path, token))
        return {tool: Pick(prompt + names[tool], first_target) for tool in sorted(exercise.able)}

    def _arguments(self, exercise: Exercise, rng: np.random.Generator) -> Iterator[Example]:
        """A call with words from the query. They need not be right: only the base model's view of them is kept."""
        case = exercise.case
        able = [(name, tool) for name, tool in case.offered.items() if tool.id in exercise.able]
        name, tool = able[rng.integers(len(able))]

        arguments = _made_up_arguments(tool, case, rng)
        call = Message("assistant", "", (Call(name, dict(arguments), json.dumps(arguments), id="call00001"),))
        conversation = self._template.text(replace(case, messages=(*case.messages, call)))
        rest = conversation.rpartition(name)[2]

        reply = self._template.reply(self._template.frame.opening + name + rest)
        tokens = self._template.encode(case) + reply
        pick = self._picks(exercise)[tool.id]
        if tokens[: len(pick.tokens)] == pick.tokens:
            yield Example(tokens, first_target=len(pick.tokens))


def _made_up_arguments(tool: Tool, case: Case, rng: np.random.Generator) -> dict[str, str]:
    words = case.messages[-1].content.split()
    arguments = {}
    for parameter in tool.parameters.get("required", ()):
        start = rng.integers(len(words))
        arguments[parameter] = " ".join(words[start : start + rng.integers(1, _MOST_WORDS + 1)])
    return arguments
