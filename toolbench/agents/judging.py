"""The solvable pass rate (SoPR): a judge reads each answer beside the results that it rests on."""

from collections.abc import Mapping, Sequence

import numpy as np

from toolbench.agents.answers import Answer
from toolbench.core.stats import Floats
from toolbench.core.types import Json, Reply
from toolbench.formats.call_text import first_object
from toolbench.models.prompts import prompt
from toolbench.runner.cached_model import CachedModel

UNREADABLE = "Unreadable"
_WORTH = {"Solved": 1.0, "Unsure": 0.5, "Unsolved": 0.0, UNREADABLE: 0.0}
_PREFIX = "AnswerStatus."


def judge_answers(answers: Mapping[str, Answer], asker: CachedModel, repeats: int) -> Json:
    """The verdicts by task, in the shape of StableToolBench's. A task with no answer is unsolved unasked."""
    asked = [(task, repeat) for task, answer in answers.items() if answer.text.strip() for repeat in range(repeats)]
    read = asker.ask_readable([(_question(answers[task]), repeat) for task, repeat in asked], _read, "Judging")
    verdicts = {place: verdict or UNREADABLE for place, verdict in zip(asked, read, strict=True)}
    return {
        task: {"is_solved": {str(n): _PREFIX + verdicts.get((task, n), "Unsolved") for n in range(repeats)}}
        for task in answers
    }


def verdict_scores(verdicts: Json, tasks: Sequence[str]) -> Floats:
    """Tasks × repeats. A task with no verdict stays in, as unsolved."""
    repeats = sorted({repeat for entry in verdicts.values() for repeat in entry["is_solved"]}) or ["0"]
    given = (verdicts.get(task, {}).get("is_solved", {}) for task in tasks)
    return np.array([[_WORTH[each.get(n, "Unsolved").removeprefix(_PREFIX)] for n in repeats] for each in given])


def unreadable(verdicts: Json) -> int:
    return sum(value == _PREFIX + UNREADABLE for entry in verdicts.values() for value in entry["is_solved"].values())


def _question(answer: Answer) -> str:
    calls = [f"{node.call} gave {node.observation}" for node in answer.kept_path()[:-1] if node.observation]
    return prompt("judge_answer", request=answer.query.strip(), calls="\n".join(calls) or "(none)", answer=answer.text)


def _read(reply: Reply) -> str | None:
    status = str((first_object(reply.text) or {}).get("answer_status", reply.text)).strip(" \n.*").capitalize()
    return status if status in _WORTH else None
