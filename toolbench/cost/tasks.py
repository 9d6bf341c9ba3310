"""Tasks: fixed conversations, the calls that they expect, and the tools on offer."""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator
from typing_extensions import TypedDict

from toolbench.core.digests import digest
from toolbench.core.seeds import stream
from toolbench.core.types import Call, Case, Json, Message, Tool, by_wire_name
from toolbench.cost.expected import ExpectedCall, NeededCall
from toolbench.formats.call_arguments import make_call
from toolbench.runner.rounds import in_turn


class _PastCall(BaseModel):
    name: str
    arguments: Json = {}


class TaskMessage(BaseModel):
    role: Literal["system", "user", "assistant", "tool"]
    content: str | None = None
    tool_calls: list[_PastCall] | None = None


class _ParallelCall(ExpectedCall):
    alternatives: list[ExpectedCall] | None = None


class CallTask(BaseModel):
    """One step of a scenario, as a task file has it."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    task_id: str = Field(min_length=1)
    scenario_id: str
    step: int = Field(ge=1)
    kind: str = ""
    messages: list[TaskMessage] = Field(min_length=1)
    expected: ExpectedCall | None = None
    expected_alternatives: list[ExpectedCall] | None = None
    expected_parallel: list[_ParallelCall] | None = Field(None, min_length=2)
    expected_no_call: bool = False

    @model_validator(mode="before")
    @classmethod
    def _is_spelt_right(cls, value: object) -> object:
        """Other unknown keys are the author's notes, but a misspelt expectation would change the score."""
        if not isinstance(value, dict):
            return value
        for key in value:
            if key not in cls.model_fields and key.lower().startswith(("expect", "alternativ")):
                raise ValueError(f"{key} is not a key of a task")
        return value

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        expectations = [self.expected, self.expected_parallel, self.expected_no_call]
        if sum(map(bool, expectations)) != 1:
            raise ValueError("should have one of expected, expected_parallel and expected_no_call")
        if self.expected_alternatives and not self.expected:
            raise ValueError("expected_alternatives go with expected only")
        if self.conversation()[-1].role not in ("user", "tool"):
            raise ValueError("should end with a user or tool message")
        return self

    @property
    def needs(self) -> list[NeededCall]:
        if self.expected:
            alternatives = self.expected_alternatives or []
            return [[self.expected, *alternatives]]

        needs: list[NeededCall] = []
        for call in self.expected_parallel or []:
            alternatives = call.alternatives or []
            needs.append([call, *alternatives])
        return needs

    @property
    def expected_tools(self) -> list[str]:
        return [call.tool for call in chain.from_iterable(self.needs)]

    def conversation(self, wire_names: Mapping[str, str] | None = None) -> list[Message]:
        """Calls get ids, and results answer them in order. `wire_names` are those that the tools are sent under."""
        messages = []
        unanswered = deque[Call]()
        for number, turn in enumerate(self.messages):
            is_result = turn.role == "tool"
            has_stray_calls = turn.tool_calls and turn.role != "assistant"
            if is_result != bool(unanswered) or has_stray_calls:
                raise ValueError(f"messages[{number}]: each call of the assistant needs its result, straight after it")

            answers = unanswered.popleft() if is_result else None
            calls = _calls_with_ids(turn, number, wire_names or {})
            messages.append(Message(turn.role, turn.content or "", calls, answers))
            unanswered.extend(calls)

        if unanswered:
            raise ValueError("the last calls lack a result")
        return messages


def _calls_with_ids(turn: TaskMessage, number: int, wire_names: Mapping[str, str]) -> tuple[Call, ...]:
    calls = []
    for place, call in enumerate(turn.tool_calls or []):
        name = wire_names.get(call.name, call.name)
        calls.append(make_call(name, call.arguments, f"c{number:04}{place:04}"))
    return tuple(calls)


class CallTaskSetJson(TypedDict):
    name: str
    tasks: list[Json]  # each a CallTask
    tools: list[Json]  # each a Tool
    distractors: list[str]
    steps: dict[str, int]


@dataclass(frozen=True)
class CallTaskSet:
    name: str
    tasks: Sequence[CallTask]
    tools: tuple[Tool, ...]
    distractors: list[str]  # the tools that no task expects
    steps: dict[str, int]  # in each whole scenario, of which a limit may leave a part
    notes: tuple[str, ...] = ()  # on reading the tools

    def first(self, limit: int | None) -> Self:
        """Kinds take turns, and a scenario's steps stay together."""
        if limit is None:
            return self

        by_kind: dict[str, dict[str, list[CallTask]]] = defaultdict(lambda: defaultdict(list))
        for task in self.tasks:
            by_kind[task.kind][task.scenario_id].append(task)

        scenarios = in_turn(list(of_kind.values()) for of_kind in by_kind.values())
        ordered = list(chain.from_iterable(scenarios))
        return replace(self, tasks=ordered[:limit])

    def cases(self, repeats: int, seed: int) -> list[Case]:
        """Every task is asked once before any is repeated."""
        return [self.case(task, repeat, seed) for repeat in range(repeats) for task in self.tasks]

    def case(self, task: CallTask, repeat: int, seed: int) -> Case:
        order = stream(seed, "tools", task.task_id, repeat).permutation(len(self.tools))
        wire_names = {tool.name: name for name, tool in by_wire_name(self.tools).items()}
        return Case(
            key=self.key(task, repeat),
            messages=tuple(task.conversation(wire_names)),
            tools=tuple(self.tools[index] for index in order),
            group=task.scenario_id,
            query_id=task.task_id,
            rotation=repeat,
        )

    def key(self, task: CallTask, repeat: int) -> str:
        """It changes with what the model sees, and not with what is expected, so rescoring is free."""
        return f"{task.task_id}/{self._digest_of_prompt(task)}/{repeat}"

    def fingerprint(self, task: CallTask) -> str:
        """Two runs share a task if they showed the same and expected the same."""
        return f"{task.task_id} {self._digest_of_prompt(task)} {task.needs}"

    def to_json(self) -> CallTaskSetJson:
        return {
            "name": self.name,
            "tasks": [task.model_dump(exclude_unset=True) for task in self.tasks],
            "tools": [vars(tool) for tool in self.tools],
            "distractors": self.distractors,
            "steps": self.steps,
        }

    @classmethod
    def from_json(cls, stored: CallTaskSetJson) -> Self:
        return cls(
            name=stored["name"],
            tasks=[CallTask.model_validate(task) for task in stored["tasks"]],
            tools=tuple(Tool(**tool) for tool in stored["tools"]),
            distractors=stored["distractors"],
            steps=stored["steps"],
        )

    def _digest_of_prompt(self, task: CallTask) -> str:
        messages = [turn.model_dump() for turn in task.messages]
        tools = [vars(tool) for tool in self.tools]
        return digest(messages, tools)[:8]
