"""Exact choice: from a case's prompt to the probability of each offered tool."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from toolbench.core.stats import Floats
from toolbench.core.types import Case, Json
from toolbench.models.base import Sampling, Scoring
from toolbench.models.exact.choice import path_probabilities, stored_logits, tool_probabilities
from toolbench.models.exact.speller import Speller
from toolbench.models.exact.template import Template
from toolbench.models.exact.tokenizer import Tokens
from toolbench.models.local.engine import Engine, Read, Trie

NO_FORKS = Trie([])
_MOST_TRIES = 1024

# The probabilities under the first way to sample, and what to store so that others can be had later.
Answer = tuple[dict[str, float], Json | None]


@dataclass(frozen=True)
class Question:
    """A case in the model's tokens."""

    case: Case
    prompt: Tokens
    trie: Trie


def in_sharing_order(questions: Sequence[Question]) -> list[Question]:
    """Sorted prompts share most with their neighbours. A group is finished before the next is begun."""
    return sorted(questions, key=lambda question: (question.case.group, question.prompt))


class Chooser:
    def __init__(self, template: Template, scoring: Scoring) -> None:
        self._is_masked = scoring == "masked"
        self.forks = Speller(template, scoring).forks
        self._tries: dict[object, Trie] = {}

    def trie(self, case: Case) -> Trie:
        """Raises RequestError if two names cannot be told apart."""
        key = (case.frame, *((name, tool.id) for name, tool in case.offered.items()))
        if key not in self._tries:
            if len(self._tries) == _MOST_TRIES:
                self._tries.clear()
            self._tries[key] = Trie(self.forks(case))
        return self._tries[key]

    def ask(
        self, engine: Engine, questions: Iterable[Question], samplings: Sequence[Sampling]
    ) -> Iterator[tuple[Question, Answer | None]]:
        """Each question in turn, as soon as it is known. It has no answer if the logits overflowed."""
        waiting: deque[Question] = deque()

        def reads() -> Iterator[Read]:
            for question in questions:
                waiting.append(question)
                if question.trie.forks:
                    yield Read(question.prompt, question.trie)

        def foregone() -> Iterator[tuple[Question, Answer | None]]:
            while waiting and not waiting[0].trie.forks:
                question = waiting.popleft()
                yield question, self._answer(question, np.zeros((len(samplings), 0)), samplings)

        for scores in engine.read(reads(), None if self._is_masked else samplings):
            yield from foregone()
            question = waiting.popleft()
            yield question, self._answer(question, scores, samplings)
        yield from foregone()

    def _answer(self, question: Question, scores: Floats, samplings: Sequence[Sampling]) -> Answer | None:
        ids = [tool.id for tool in question.case.tools]
        forks = question.trie.forks
        if self._is_masked:
            if not np.isfinite(scores).all():
                return None
            logits = [np.array(row) for row in _by_fork(question.trie, scores[0])]
            return tool_probabilities(ids, forks, logits, *samplings[0]), stored_logits(forks, logits)

        if np.isnan(scores).any():
            return None
        scored = []
        for sampling, chances in zip(samplings, np.exp(scores), strict=True):
            probabilities = _at_most_one(path_probabilities(ids, forks, _by_fork(question.trie, chances)))
            scored.append({**sampling._asdict(), "probabilities": probabilities})
        return scored[0]["probabilities"], {"samplings": scored} if len(scored) > 1 else None


def _at_most_one(probabilities: dict[str, float]) -> dict[str, float]:
    """In float32, a chance that is all but certain rounds up to 1."""
    mass = max(sum(probabilities.values()), 1)
    return {tool: chance / mass for tool, chance in probabilities.items()}


def _by_fork(trie: Trie, scores: Floats) -> list[list[float]]:
    remaining = iter(scores.tolist())
    return [list(islice(remaining, len(fork.tokens))) for fork in trie.forks]
