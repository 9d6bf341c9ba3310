"""Exact choice: from a case's prompt to the probability of each offered tool."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from toolbench.core.stats import Floats
from toolbench.core.types import CallFrame, Case, Json
from toolbench.models.base import Sampling, Scoring
from toolbench.models.local.choice import Fork, find_forks, path_probabilities, tool_probabilities
from toolbench.models.local.engine import Engine, Read, Tokens
from toolbench.models.local.names import Spelling, find_steps, shared_length, step_chances
from toolbench.models.local.template import Template


@dataclass
class Question:
    """A case in the model's tokens, and as much of its answer as is known."""

    case: Case
    prompt: Tokens
    forks: list[Fork]
    # By the fork's number: its logits if masked, and otherwise its tokens' chances under each way to sample.
    known: dict[int, list[Floats]] = field(default_factory=dict)
    has_overflowed: bool = False


class Chooser:
    def __init__(self, template: Template, tokenizer: Any, scoring: Scoring) -> None:
        self._template = template
        self._tokenizer = tokenizer
        self._is_masked = scoring == "masked"
        self._spelling = lru_cache(maxsize=4096)(self._spell)

    def forks(self, case: Case) -> list[Fork]:
        """The points at which the model is asked. Raises RequestError if two names cannot be told apart."""
        frame = self._template.frame_for(case.frame)
        if self._is_masked:
            return find_forks(
                {tool.id: self._template.continuation(name, frame) for name, tool in case.offered.items()}
            )
        return find_steps({tool.id: self._spelling(name, frame) for name, tool in case.offered.items()})

    def ask(self, engine: Engine, questions: Sequence[Question], samplings: Sequence[Sampling]) -> Iterator[Question]:
        """Each question, as soon as all its forks are known."""
        reads = []
        readers = []  # for each read, its question and the number of its fork
        for question in questions:
            if not question.forks:
                yield question
            for number, fork in enumerate(question.forks):
                reads.append(Read(question.prompt + fork.path, fork.tokens if self._is_masked else None))
                readers.append((question, number))

        for index, logits in engine.read(reads):
            question, number = readers[index]
            if not np.isfinite(logits.max()):
                question.has_overflowed = True
                question.known[number] = []
            elif self._is_masked:
                question.known[number] = [logits]
            else:
                question.known[number] = step_chances(question.forks[number], logits, samplings)
            if len(question.known) == len(question.forks):
                yield question

    def answer(self, question: Question, samplings: Sequence[Sampling]) -> tuple[dict[str, float], Json | None]:
        """The probabilities under the first way to sample, and what to store so that others can be had later."""
        ids = [tool.id for tool in question.case.tools]
        forks = question.forks
        known = [question.known[number] for number in range(len(forks))]
        if self._is_masked:
            logits = [row for [row] in known]
            stored = [{"tools": fork.tools, "logits": row.tolist()} for fork, row in zip(forks, logits, strict=True)]
            return tool_probabilities(ids, forks, logits, *samplings[0]), {"forks": stored}

        scored = []
        for place, sampling in enumerate(samplings):
            probabilities = path_probabilities(ids, forks, [chances[place] for chances in known])
            scored.append({**sampling._asdict(), "probabilities": probabilities})
        return scored[0]["probabilities"], {"samplings": scored} if len(scored) > 1 else None

    def _spell(self, name: str, frame: CallFrame) -> Spelling:
        """The token past the name tells `map` from `map_v2`, and from `mapping`, which nobody offered."""
        tokens = self._template.continuation(name, frame)
        opening = shared_length(tokens, self._template.reply(frame.opening))

        named = self._decode(self._template.reply(frame.opening + name))
        for end in range(opening + 1, len(tokens)):
            written = self._decode(tokens[:end])
            if written != named and written.startswith(named):
                return Spelling(tokens[:end], opening)
        return Spelling(tokens, opening)

    def _decode(self, tokens: Tokens) -> str:
        return str(self._tokenizer.decode(tokens, clean_up_tokenization_spaces=False))
