"""A task file: fixed conversations, the calls that they expect, and the tools on offer."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from toolbench.core.digests import digest
from toolbench.core.errors import InputError
from toolbench.core.files import read_data, validate
from toolbench.core.seeds import stream
from toolbench.core.types import Call, Case, Json, Message, Tool, by_wire_name
from toolbench.cost.matching import Options, Spec
from toolbench.formats.call_arguments import make_call
from toolbench.formats.tools.tool_files import Catalogue
from toolbench.runner.rounds import in_turn

BUNDLED = Path(__file__).parents[1] / "bundled" / "cost"


class _Called(BaseModel):
    name: str
    arguments: Json = {}


class _Turn(BaseModel):
    role: Literal["system", "user", "assistant", "tool"]
    content: str | None = None
    tool_calls: list[_Called] | None = None


class _ParallelSpec(Spec):
    alternatives: list[Spec] | None = None


class CallTask(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    task_id: str = Field(min_length=1)
    scenario_id: str
    step: int = Field(ge=1)
    kind: str = ""
    messages: list[_Turn] = Field(min_length=1)
    expected: Spec | None = None
    expected_alternatives: list[Spec] | None = None
    expected_parallel: list[_ParallelSpec] | None = Field(None, min_length=2)
    expected_no_call: bool = False

    @model_validator(mode="before")
    @classmethod
    def _is_spelt_right(cls, value: Any) -> Any:
        """Other unknown keys are the author's notes, but a misspelt expectation would change the score."""
        for key in value if isinstance(value, dict) else ():
            if key not in cls.model_fields and key.lower().startswith(("expect", "alternativ")):
                raise ValueError(f"{key} is not a key of a task")
        return value

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if sum(map(bool, (self.expected, self.expected_parallel, self.expected_no_call))) != 1:
            raise ValueError("should have one of expected, expected_parallel and expected_no_call")
        if self.expected_alternatives and not self.expected:
            raise ValueError("expected_alternatives go with expected only")
        if self.conversation()[-1].role not in ("user", "tool"):
            raise ValueError("should end with a user or tool message")
        return self

    @property
    def needs(self) -> list[Options]:
        if self.expected:
            return [[self.expected, *(self.expected_alternatives or ())]]
        return [[spec, *(spec.alternatives or ())] for spec in self.expected_parallel or ()]

    def conversation(self, names: dict[str, str] | None = None) -> list[Message]:
        """Calls get ids, and results answer them in order. `names` are those under which the tools are sent."""
        messages, waiting = list[Message](), deque[Call]()
        for number, turn in enumerate(self.messages):
            if bool(waiting) != (turn.role == "tool") or (turn.tool_calls and turn.role != "assistant"):
                raise ValueError(f"messages[{number}]: each call of the assistant needs its result, straight after it")
            calls = tuple(
                make_call((names or {}).get(call.name, call.name), call.arguments, f"c{number:04}{place:04}")
                for place, call in enumerate(turn.tool_calls or ())
            )
            messages.append(Message(turn.role, turn.content or "", calls, waiting.popleft() if waiting else None))
            waiting += calls
        if waiting:
            raise ValueError("the last calls lack a result")
        return messages


class _File(BaseModel):
    format: Literal[1] = 1
    system: str | None = None
    tools: Any = None
    tasks: list[CallTask] = Field(min_length=1)


@dataclass(frozen=True)
class CallTaskSet:
    name: str
    tasks: Sequence[CallTask]
    tools: tuple[Tool, ...]
    distractors: Sequence[str]  # the tools that no task expects
    steps: dict[str, int]  # in each whole scenario, of which a limit may leave a part

    def first(self, limit: int | None) -> Self:
        """Kinds take turns, and a scenario's steps stay together."""
        kinds: dict[str, dict[str, list[CallTask]]] = {}
        for task in self.tasks:
            kinds.setdefault(task.kind, {}).setdefault(task.scenario_id, []).append(task)
        scenarios = in_turn(list(each.values()) for each in kinds.values())
        return self if limit is None else replace(self, tasks=list(chain(*scenarios))[:limit])

    def case(self, task: CallTask, repeat: int, seed: int) -> Case:
        order = stream(seed, "tools", task.task_id, repeat).permutation(len(self.tools))
        names = {tool.name: name for name, tool in by_wire_name(self.tools).items()}
        tools, key = tuple(self.tools[index] for index in order), self.key(task, repeat)
        return Case(key, tuple(task.conversation(names)), tools, task.scenario_id, task.task_id, repeat)

    def key(self, task: CallTask, repeat: int) -> str:
        """It changes with what the model sees, and not with what is expected, so rescoring is free."""
        return f"{task.task_id}/{self.seen(task)}/{repeat}"

    def seen(self, task: CallTask) -> str:
        return digest([turn.model_dump() for turn in task.messages], [vars(tool) for tool in self.tools])[:8]

    def to_json(self) -> Json:
        tasks = [task.model_dump(exclude_unset=True) for task in self.tasks]
        return {**vars(self), "tasks": tasks, "tools": [vars(tool) for tool in self.tools]}

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        tools = tuple(Tool(**tool) for tool in stored["tools"])
        return cls(
            stored["name"],
            list(map(CallTask.model_validate, stored["tasks"])),
            tools,
            stored["distractors"],
            stored["steps"],
        )


def load_tasks(path: Path | None = None, tool_file: Path | None = None) -> CallTaskSet:
    name, path = path.name if path else "the bundled tasks", path or BUNDLED / "tasks.json"
    value = read_data(path)
    bare = isinstance(value, list) or (isinstance(value, dict) and "task_id" in value)
    file = validate(_File, {"tasks": value if isinstance(value, list) else [value]} if bare else value, path)
    if file.tools and tool_file:
        raise InputError(f"{path}: has tools of its own, so --tools cannot be used")
    origin = path if file.tools else tool_file or BUNDLED / "tools.json"
    tools = _tools(file.tools or read_data(origin), origin)
    for task in file.tasks:
        if file.system and task.messages[0].role != "system":
            task.messages.insert(0, _Turn(role="system", content=file.system))
    if fault := next(_faults(file.tasks, tools), None):
        raise InputError(f"{path}: {fault}")
    expected = {spec.tool for task in file.tasks for options in task.needs for spec in options}
    distractors = [tool.name for tool in tools if tool.name not in expected]
    return CallTaskSet(name, file.tasks, tools, distractors, dict(Counter(task.scenario_id for task in file.tasks)))


def _tools(value: object, origin: Path) -> tuple[Tool, ...]:
    (catalogue := Catalogue()).add(value, origin, origin.stem)
    tools = tuple(replace(endpoint.tool, id=endpoint.tool.name) for endpoint in catalogue.endpoints)
    if len({tool.name for tool in tools}) < len(tools):
        raise InputError(f"{origin}: two tools have one name, so a task could not say which it expects")
    return tools


def _faults(tasks: Sequence[CallTask], tools: Sequence[Tool]) -> Iterator[str]:
    ids, names = set[str](), {tool.name for tool in tools}
    for task in tasks:
        if task.task_id in ids:
            yield f"the task id {task.task_id} is used twice"
        ids.add(task.task_id)
        for spec in chain(*task.needs):
            if spec.tool not in names:
                yield f"task {task.task_id} expects {spec.tool}, which is not among the tools; see --tools"
