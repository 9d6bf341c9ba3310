"""What an agent run stores for its scoring: its identity, and its plan.json."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NotRequired

from typing_extensions import TypedDict

from toolbench.agents.answers import Answer, load_answer
from toolbench.agents.converted_files import load_converted
from toolbench.agents.judging import Verdicts
from toolbench.agents.worlds import AnswerKey
from toolbench.inference.environments.base import EnvironmentIdentity
from toolbench.inference.setting import LimitsJson
from toolbench.models.base import ModelIdentity


class AgentIdentity(TypedDict):
    """A run of answers that were written elsewhere has only `kind` and `gathered`."""

    kind: Literal["agent"]
    gathered: NotRequired[bool]
    model: NotRequired[ModelIdentity]
    system_prompt: NotRequired[str]
    limits: NotRequired[LimitsJson]
    environment: NotRequired[EnvironmentIdentity | None]


class PlannedTask(TypedDict):
    id: str
    query: str
    group: str  # shared by the tasks with one tool list
    key: AnswerKey | None  # if its answer can be checked


class PlannedMethod(TypedDict):
    name: str
    stem: str  # in the names of its answer files
    folder: str  # of those files: in the run folder, or absolute
    converted: NotRequired[bool]  # the answers are all in STEM.json, in ToolEval's converted format
    verdicts: NotRequired[Verdicts]


class AgentPlan(TypedDict):
    judge: str | None
    tasks: list[PlannedTask]
    methods: list[PlannedMethod]
    notes: list[str]
    stopped: str | None  # why the command ended early


def answers_of(run_folder: Path, method: PlannedMethod, tasks: Sequence[PlannedTask]) -> dict[str, Answer]:
    """By task, for those that have an answer file."""
    if method.get("converted"):
        held = load_converted(run_folder / method["folder"] / f"{method['stem']}.json")
        return {task["id"]: held[task["id"]] for task in tasks if task["id"] in held}

    answers = {}
    for task in tasks:
        path = run_folder / method["folder"] / f"{task['id']}_{method['stem']}.json"
        if path.exists():
            answers[task["id"]] = load_answer(path)
    return answers
