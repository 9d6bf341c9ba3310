"""The solvable pass rate (SoPR): a judge reads each answer beside the results that it rests on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from typing_extensions import TypedDict

from toolbench.agents.answers import Answer
from toolbench.core.stats import Floats
from toolbench.core.types import Reply
from toolbench.formats.call_text import first_object
from toolbench.models.base import Model
from toolbench.models.prompts import prompt
from toolbench.runner.cached_model import CachedModel

_UNSOLVED = "Unsolved"
_UNREADABLE = "Unreadable"
_WORTH = {"Solved": 1.0, "Unsure": 0.5, _UNSOLVED: 0.0, _UNREADABLE: 0.0}
_PREFIX = "AnswerStatus."


class TaskVerdicts(TypedDict):
    """In the shape of StableToolBench's."""

    is_solved: dict[str, str]  # by the number of the repeat, such as {"0": "AnswerStatus.Solved"}


Verdicts = dict[str, TaskVerdicts]  # by task


@dataclass(frozen=True)
class AnswerJudge:
    model: Model
    repeats: int = 1


def judge_answers(answers: Mapping[str, Answer], judge: CachedModel, repeats: int) -> Verdicts:
    """A task with no answer is unsolved unasked."""
    answered = [task for task, answer in answers.items() if answer.text.strip()]
    asked = [(task, repeat) for task in answered for repeat in range(repeats)]
    questions = [(_question(answers[task]), repeat) for task, repeat in asked]
    statuses = judge.ask_readable(questions, _read_status, "Judging")

    unsolved = {str(repeat): _PREFIX + _UNSOLVED for repeat in range(repeats)}
    verdicts: Verdicts = {task: {"is_solved": unsolved.copy()} for task in answers}
    for (task, repeat), status in zip(asked, statuses, strict=True):
        verdicts[task]["is_solved"][str(repeat)] = _PREFIX + (status or _UNREADABLE)
    return verdicts


def verdict_scores(verdicts: Verdicts, tasks: Sequence[str]) -> Floats:
    """Tasks × repeats. A task with no verdict stays in, as unsolved."""
    repeats = sorted({repeat for entry in verdicts.values() for repeat in entry["is_solved"]}) or ["0"]
    rows = []
    for task in tasks:
        given = verdicts[task]["is_solved"] if task in verdicts else {}
        statuses = [given.get(repeat, _UNSOLVED).removeprefix(_PREFIX) for repeat in repeats]
        rows.append([_WORTH[status] for status in statuses])
    return np.array(rows)


def count_unreadable(verdicts: Verdicts) -> int:
    statuses = [status for entry in verdicts.values() for status in entry["is_solved"].values()]
    return statuses.count(_PREFIX + _UNREADABLE)


def _question(answer: Answer) -> str:
    before_finish = answer.kept_path()[:-1]
    calls = [f"{node.call} gave {node.observation}" for node in before_finish if node.observation]
    return prompt("judge_answer", request=answer.query.strip(), calls="\n".join(calls) or "(none)", answer=answer.text)


def _read_status(reply: Reply) -> str | None:
    written = first_object(reply.text) or {}
    said = str(written.get("answer_status", reply.text))
    status = said.strip(" \n.*").capitalize()
    return status if status in _WORTH else None
