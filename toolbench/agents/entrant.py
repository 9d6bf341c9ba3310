"""One strategy's answers: their score on each task, and what is amiss with them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from toolbench.agents.answers import Answer
from toolbench.agents.judging import Verdicts, count_unreadable, verdict_scores
from toolbench.agents.plan import PlannedTask
from toolbench.agents.result import RateName
from toolbench.agents.worlds import is_solved
from toolbench.core.stats import Floats
from toolbench.core.text import count
from toolbench.inference.search.tree import Node
from toolbench.runner.summary import Summary


@dataclass(frozen=True, eq=False)
class Entrant:
    """A task without an answer file fails."""

    name: str
    stem: str
    answers: Mapping[str, Answer]  # by task
    tasks: Sequence[PlannedTask]
    verdicts: Verdicts | None
    summary: Summary

    @property
    def missing(self) -> int:
        return len(self.tasks) - len(self.answers)

    @cached_property
    def queries(self) -> dict[str, int]:
        """For the tasks whose answers say how many they took."""
        return {task: answer.queries for task, answer in self.answers.items() if answer.queries is not None}

    @cached_property
    def judged(self) -> Floats | None:
        """Tasks × the judge's repeats."""
        if self.verdicts is None:
            return None
        return verdict_scores(self.verdicts, [task["id"] for task in self.tasks])

    @cached_property
    def scores(self) -> dict[RateName, Floats]:
        """For each rate that it has, the score on each task."""
        answers = [self.answers.get(task["id"]) for task in self.tasks]
        scores: dict[RateName, Floats] = {
            "pass_rate": np.array([bool(answer and answer.passed) for answer in answers], dtype=float),
            "give_up_rate": np.array([bool(answer and answer.gave_up) for answer in answers], dtype=float),
        }
        if self.judged is not None:
            scores["sopr"] = self.judged.mean(axis=1)
        if all(task["key"] for task in self.tasks):
            scores["solve_rate"] = np.array([self._solves(task) for task in self.tasks], dtype=float)
        return scores

    def responses(self) -> dict[str, int]:
        """How many of the tools' responses came from each source."""
        return dict(Counter(call.source for call in self._tool_calls()))

    def warnings(self) -> Iterator[str]:
        answers = self.answers.values()
        if self.summary.requested:
            yield from self.summary.troubles()
        if self.missing:
            yield f"its rates count {count(self.missing, 'task')} without an answer file as failed."

        if len(self.queries) < len(self.answers):
            yield "converted answers keep one path, so queries and tokens are unknown, and give-ups may be missed."

        cast_votes = sum(answer.votes.get("cast", 0) for answer in answers)
        unreadable_votes = sum(answer.votes.get("unreadable", 0) for answer in answers)
        if unreadable_votes:
            yield f"{unreadable_votes:,} of {cast_votes:,} ranking votes were unreadable and count as ties."

        rejections = [reason for answer in answers for reason in answer.rejections]
        if rejections:
            yield f"{count(len(rejections), 'request')} rejected in mid-search, each a dead end: {rejections[0]}"

        real_calls = [call for call in self._tool_calls() if call.source in ("service", "live")]
        if real_calls and all(call.observation_code for call in real_calls):
            yield f"all {len(real_calls):,} tool calls failed, so check the tools before you trust these figures."

        outlined = sum(answer.is_outlined for answer in answers)
        if outlined:
            yield f"{count(outlined, 'answer')} from an earlier toolbias, whose offline tools gave no values."

        unreadable_verdicts = count_unreadable(self.verdicts or {})
        if unreadable_verdicts:
            yield f"{count(unreadable_verdicts, 'verdict')} of the judge could not be read, and count as unsolved."

    def _solves(self, task: PlannedTask) -> bool:
        answer = self.answers.get(task["id"])
        return bool(answer and task["key"] and is_solved(answer.text, task["key"]))

    def _tool_calls(self) -> Iterator[Node]:
        for answer in self.answers.values():
            yield from (node for node in answer.root.walk() if node.source)
