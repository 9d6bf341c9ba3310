"""Grading a model's reasoning: against the reference with BERTScore, and by a judge."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from toolbench.confusion.dataset import Dataset
from toolbench.confusion.questions import AnsweredRow
from toolbench.core.errors import needs_extra
from toolbench.core.types import Reply
from toolbench.formats.call_text import first_object
from toolbench.models.base import Model
from toolbench.models.prompts import prompt
from toolbench.runner.cached_model import CachedModel

LOWEST_MARK = 1
HIGHEST_MARK = 5

_MARK = re.compile(r"\W*([1-5])(\.0|/5)?\W*")
_ONLY_DRAW = 0  # each question is put to the judge once


@dataclass(frozen=True)
class Graders:
    judge: Model | None = None
    bertscore: bool = False

    def close(self) -> None:
        if self.judge:
            self.judge.close()


def load_bertscore() -> Callable[[Sequence[tuple[str, str]]], Sequence[float]]:
    with needs_extra("local", "BERTScore"):
        from toolbench.models.local.bertscore import bertscore_f1
    return bertscore_f1


def bertscores(answers: Sequence[AnsweredRow]) -> dict[str, float | None]:
    """By row id. A reply without reasoning gets 0, and a row without a reference gets None."""
    bertscore_f1 = load_bertscore()
    reasoned = [answer for answer in answers if answer.prediction.reasoning]
    scores = bertscore_f1([(answer.prediction.reasoning, answer.row.reasoning) for answer in reasoned])
    computed = {answer.row.id: score for answer, score in zip(reasoned, scores, strict=True)}

    rows = [answer.row for answer in answers]
    return {row.id: computed.get(row.id, 0.0) if row.reasoning else None for row in rows}


def judge_marks(judge: CachedModel, dataset: Dataset, answers: Sequence[AnsweredRow]) -> dict[str, int | None]:
    """By row id. A reply without reasoning or a tool gets the lowest mark, and the judge is not asked.

    Raises IncompleteError if the judge stops.
    """
    judged = [answer for answer in answers if answer.prediction.reasoning and answer.prediction.tool]
    questions = [(_judge_question(dataset, answer), _ONLY_DRAW) for answer in judged]
    marks = judge.ask_readable(questions, _read_mark, "Judging")
    given = {answer.row.id: mark for answer, mark in zip(judged, marks, strict=True)}

    return {answer.row.id: given.get(answer.row.id, LOWEST_MARK) for answer in answers}


def _judge_question(dataset: Dataset, answer: AnsweredRow) -> str:
    """The judge is not told the right tool, or its score would only repeat the accuracy."""
    listing = [f"- {name}: {dataset.tools[name].description}" for name in answer.row.candidates]
    return prompt(
        "judge_reasoning",
        tools="\n".join(listing),
        request=answer.row.query,
        tool=answer.prediction.tool or "",
        reasoning=answer.prediction.reasoning,
    )


def _read_mark(reply: Reply) -> int | None:
    """The score in the reply's JSON object, or a reply that is nothing but a mark."""
    fields = first_object(reply.text) or {}
    written = str(fields.get("score", reply.text))
    match = _MARK.fullmatch(written)
    return int(match[1]) if match else None
