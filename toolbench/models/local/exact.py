"""Exact choice: from a case's prompt to the probability of each offered tool."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from toolbench.core.stats import Floats
from toolbench.core.types import Case, Json
from toolbench.models.base import Sampling, Scoring
from toolbench.models.exact.choice import Fork, path_probabilities, stored_logits, tool_probabilities
from toolbench.models.exact.names import step_chances
from toolbench.models.exact.speller import Speller
from toolbench.models.exact.template import Template
from toolbench.models.local.engine import Engine, Read, Tokens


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
    def __init__(self, template: Template, scoring: Scoring) -> None:
        self._is_masked = scoring == "masked"
        self.forks = Speller(template, scoring).forks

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
            return tool_probabilities(ids, forks, logits, *samplings[0]), stored_logits(forks, logits)

        scored = []
        for place, sampling in enumerate(samplings):
            probabilities = path_probabilities(ids, forks, [chances[place] for chances in known])
            scored.append({**sampling._asdict(), "probabilities": probabilities})
        return scored[0]["probabilities"], {"samplings": scored} if len(scored) > 1 else None
