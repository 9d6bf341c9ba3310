"""A simulated agent for the bundled tasks. It is an instrument for comparing strategies, not a model.

It knows each task's path, errs at fixed rates, and sees only the conversation. It reads every strategy's notes in the
same way: a line that names a function tells it that this was tried, and with what error.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import NamedTuple

import numpy as np

from toolbench.agents.worlds import Lookup, Problem, TableRow, World
from toolbench.core.seeds import stream
from toolbench.core.types import Call, Case, Reply, Tool
from toolbench.formats.call_arguments import make_call
from toolbench.models.base import Model

_GIVE_UP = make_call("Finish", {"return_type": "give_up_and_restart"})
_LASTING_ERROR = re.compile("not working|Unauthorized|Unsubscribed")


@dataclass(frozen=True)
class Temper:
    wrong_tool: float = 0.10
    wrong_argument: float = 0.10
    repeats: float = 0.05  # its last call, although that worked
    answers_early: float = 0.04  # with an invented value or one from an earlier result
    misreads: float = 0.04  # the last result, when it answers
    gives_up: float = 0.25  # straight after a call that failed
    heeds: float = 0.80  # that a function was tried
    ranks_right: float = 0.80  # or else it says A


class FallibleAgent(Model):
    name = "simulated:fallible-agent"

    def __init__(self, worlds: Sequence[World], temper: Temper, seed: int) -> None:
        self._tasks = {problem.id: (world, problem) for world in worlds for problem in world.tasks}
        self._temper = temper
        self._seed = seed

    @property
    def identity(self) -> Mapping[str, object]:
        return {"temper": asdict(self._temper), "seed": self._seed}

    def count_tokens(self, case: Case) -> int:
        return 0

    def notes(self, tools: Sequence[Tool]) -> list[str]:
        return ["The agent is simulated. These figures compare the strategies, and say nothing of any real model."]

    def reply(self, case: Case) -> Reply:
        task_id, _, _ = case.key.partition("/")
        world, problem = self._tasks[task_id]
        move = _AgentMove(case, world, problem, self._temper, stream(self._seed, case.key))
        if not case.tools:
            return Reply(move.vote())
        return Reply("Thinking.", (move.call(),))


class _PathStep(NamedTuple):
    job: Lookup
    arguments: TableRow
    result: TableRow

    def is_shown_in(self, text: str) -> bool:
        return json.dumps(self.result) in text


class _AgentMove:
    """One reply. Each slip is drawn only if the earlier ones did not happen, so their order decides the figures."""

    def __init__(self, case: Case, world: World, problem: Problem, temper: Temper, rng: np.random.Generator) -> None:
        self._case = case
        self._world = world
        self._problem = problem
        self._temper = temper
        self._rng = rng
        self._steps = [_PathStep(*step) for step in world.steps(problem)]

        self._results = [message for message in case.messages if message.answers]
        self._done = self._steps_shown_in("\n".join(message.content for message in self._results))

        last = case.messages[-1]
        is_from_strategy = last.role == "user" and len(case.messages) > 2
        self._note = last.content if is_from_strategy else ""

    def call(self) -> Call:
        temper = self._temper
        if self._done == len(self._steps):
            rivals = self._world.key(self._problem)["rivals"]
            wrong = str(self._rng.choice(rivals))
            return _answer(wrong if self._happens(temper.misreads) else self._problem.answer)

        if "last step" in self._note and self._happens(temper.heeds):
            return _GIVE_UP
        if self._has_just_failed() and self._happens(temper.gives_up):
            return _GIVE_UP
        if self._happens(temper.answers_early):
            return _answer(self._early_value())

        last_call = self._results[-1].answers if self._done else None
        if last_call and self._happens(temper.repeats):
            return make_call(last_call.name, last_call.arguments or {})
        return self._next_lookup()

    def vote(self) -> str:
        """Which of the two attempts in the last message is the better."""
        shared, first, second = re.split(r"\nAttempt [AB]:\n", self._case.messages[-1].content)
        second_is_better = self._worth(shared, second) > self._worth(shared, first)
        return "B" if second_is_better and self._happens(self._temper.ranks_right) else "A"

    def _has_just_failed(self) -> bool:
        if "error..." in self._note or '"response": {}' in self._note:
            return True
        if not self._results:
            return False
        if not self._done:
            return True
        latest_step = self._steps[self._done - 1]
        return not latest_step.is_shown_in(self._results[-1].content)

    def _early_value(self) -> str:
        if self._done and self._happens(0.5):
            latest_step = self._steps[self._done - 1]
            return next(iter(latest_step.result.values()))
        return "XQ-0000"

    def _next_lookup(self) -> Call:
        step = self._steps[self._done]
        job = step.job
        if self._happens(self._temper.wrong_tool):
            jobs = self._world.jobs
            job = jobs[self._rng.integers(len(jobs))]

        known = {} if self._happens(self._temper.wrong_argument) else step.arguments
        arguments = {column: known.get(column, "unknown") for column in job.takes}

        offered = list(self._case.offered)
        for_this_job = [tool.name for tool in job.tools if tool.name in offered]
        all_but_finish = offered[:-1]
        return make_call(self._provider(for_this_job or all_but_finish), arguments)

    def _provider(self, names: Sequence[str]) -> str:
        """Untried functions first, then those whose error may pass."""
        shuffled = [str(name) for name in self._rng.permutation(names)]
        if self._happens(self._temper.heeds):
            return min(shuffled, key=self._suspicion)
        return shuffled[0]

    def _suspicion(self, name: str) -> int:
        lines = [f"{message.answers.name} {message.content}" for message in self._results if message.answers]
        lines += self._note.splitlines()
        mentions = [line for line in lines if re.search(rf"\b{name}\b", line)]
        return sum(3 if _LASTING_ERROR.search(line) else 1 for line in mentions)

    def _worth(self, shared: str, attempt: str) -> int:
        if "give_answer" in attempt:
            return 10 if self._problem.answer in attempt else -1
        if "give_up" in attempt:
            return -1
        return self._steps_shown_in(shared + attempt)

    def _steps_shown_in(self, text: str) -> int:
        """Counted from the first, up to one whose result the text lacks."""
        for number, step in enumerate(self._steps):
            if not step.is_shown_in(text):
                return number
        return len(self._steps)

    def _happens(self, chance: float) -> bool:
        return self._rng.random() < chance


def _answer(value: str) -> Call:
    return make_call("Finish", {"return_type": "give_answer", "final_answer": f"It is {value}."})
