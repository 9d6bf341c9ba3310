"""A simulated agent for the bundled tasks. It is an instrument for comparing strategies, not a model.

It knows each task's path, errs at fixed rates, and sees only the conversation. It reads every strategy's notes in the
same way: a line that names a function tells it that this was tried, and with what error.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

from toolbench.agents.worlds import Lookup, Problem, TableRow, World
from toolbench.core.seeds import stream
from toolbench.core.types import Case, Json, Reply, Tool
from toolbench.formats.call_arguments import make_call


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


class FallibleAgent:
    name, location = "simulated:fallible-agent", "this process"
    max_tokens: int | None = None

    def __init__(self, worlds: Sequence[World], temper: Temper, seed: int) -> None:
        self._tasks = {problem.id: (world, problem) for world in worlds for problem in world.tasks}
        self._temper, self._seed = temper, seed
        self.identity: Json = {"name": self.name, "temper": asdict(temper), "seed": seed}

    def open(self) -> None:
        pass

    def request(self, case: Case) -> Json:
        return {}

    def count_tokens(self, case: Case) -> int:
        return 0

    def notes(self, tools: Sequence[Tool]) -> list[str]:
        return ["The agent is simulated. These figures compare the strategies, and say nothing of any real model."]

    def reply(self, case: Case) -> Reply:
        world, problem = self._tasks[case.key.partition("/")[0]]
        rng, steps = stream(self._seed, case.key), list(world.steps(problem))
        if not case.tools:
            return Reply(self._vote(case.messages[-1].content, steps, problem, rng))
        name, arguments = self._act(case, world, problem, steps, rng)
        return Reply("Thinking.", (make_call(name, arguments),))

    def _act(
        self,
        case: Case,
        world: World,
        problem: Problem,
        steps: list[tuple[Lookup, TableRow, TableRow]],
        rng: np.random.Generator,
    ) -> tuple[str, Json]:
        temper, results = self._temper, [message for message in case.messages if message.answers]
        done = _progress("\n".join(message.content for message in results), steps)
        note = case.messages[-1].content if case.messages[-1].role == "user" and len(case.messages) > 2 else ""
        if done == len(steps):
            wrong = str(rng.choice(world.key(problem)["rivals"]))
            return _answer(wrong if rng.random() < temper.misreads else problem.answer)
        failed = bool(results) and not (done and json.dumps(steps[done - 1][2]) in results[-1].content)
        if "last step" in note and rng.random() < temper.heeds:
            return "Finish", {"return_type": "give_up_and_restart"}
        if (failed or "error..." in note or '"response": {}' in note) and rng.random() < temper.gives_up:
            return "Finish", {"return_type": "give_up_and_restart"}
        if rng.random() < temper.answers_early:
            return _answer(next(iter(steps[done - 1][2].values())) if done and rng.random() < 0.5 else "XQ-0000")
        if done and results[-1].answers and rng.random() < temper.repeats:
            return results[-1].answers.name, results[-1].answers.arguments or {}
        job, arguments, _ = steps[done]
        if rng.random() < temper.wrong_tool:
            job = world.jobs[rng.integers(len(world.jobs))]
        sloppy = rng.random() < temper.wrong_argument
        lines = [*(f"{m.answers.name} {m.content}" for m in results if m.answers), *note.splitlines()]
        given = {column: "unknown" if sloppy else arguments.get(column, "unknown") for column in job.takes}
        # If no function of this job is on offer, it tries one of the others.
        names = [tool.name for tool in job.tools if tool.name in case.offered] or list(case.offered)[:-1]
        return self._provider(names, lines, rng), given

    def _provider(self, names: list[str], lines: list[str], rng: np.random.Generator) -> str:
        """Untried functions first, then those whose error may pass."""

        def suspicion(name: str) -> int:
            said = [line for line in lines if re.search(rf"\b{name}\b", line)]
            return sum(3 if re.search("not working|Unauthorized|Unsubscribed", line) else 1 for line in said)

        names = [str(name) for name in rng.permutation(names)]
        return min(names, key=suspicion) if rng.random() < self._temper.heeds else names[0]

    def _vote(
        self, text: str, steps: list[tuple[Lookup, TableRow, TableRow]], problem: Problem, rng: np.random.Generator
    ) -> str:
        shared, first, second = re.split(r"\nAttempt [AB]:\n", text)

        def worth(attempt: str) -> float:
            if "give_answer" in attempt:
                return 10 if problem.answer in attempt else -1
            return -1 if "give_up" in attempt else _progress(shared + attempt, steps)

        return "B" if worth(second) > worth(first) and rng.random() < self._temper.ranks_right else "A"


def _progress(text: str, steps: list[tuple[Lookup, TableRow, TableRow]]) -> int:
    return next((number for number, (_, _, result) in enumerate(steps) if json.dumps(result) not in text), len(steps))


def _answer(value: str) -> tuple[str, Json]:
    return "Finish", {"return_type": "give_answer", "final_answer": f"It is {value}."}
