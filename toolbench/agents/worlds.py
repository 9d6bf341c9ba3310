"""Tasks over tables, with broken and redundant tools and an answer that can be checked."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from toolbench.core.digests import digest
from toolbench.core.seeds import stream
from toolbench.core.text import words
from toolbench.core.types import Json, Tool
from toolbench.formats.toolbench.api import Api, Target
from toolbench.inference.environments.base import Environment, Observation, Request, Status, failure
from toolbench.inference.query_file import Task

Half = Literal["design", "held_out"]
TableRow = dict[str, str]

_BUNDLED = Path(__file__).parents[1] / "bundled" / "agents"
_FAULTS = {
    "down": Status.NOT_WORKING,
    "unauthorized": Status.UNAUTHORIZED,
    "unsubscribed": Status.UNSUBSCRIBED,
    "timeout": Status.TIMEOUT,
}


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class LookupTool(_Strict):
    name: str = Field(min_length=1)
    description: str = ""
    fault: Literal["down", "unauthorized", "unsubscribed", "timeout", "empty", "busy"] | None = None


class Lookup(_Strict):
    """A lookup in a table. Its tools are redundant."""

    id: str
    table: str
    takes: TableRow = Field(min_length=1)  # each column's description
    gives: list[str] = Field(min_length=1)
    tools: list[LookupTool] = Field(min_length=1)


class Problem(_Strict):
    id: str = Field(pattern=r"^\w[\w.-]{0,99}$")
    query: str = Field(min_length=1)
    given: TableRow
    path: list[str] = Field(min_length=1)  # of jobs
    asks: str
    answer: str = Field(pattern=r"\w")


class World(_Strict):
    format: Literal[1]
    id: str
    tables: dict[str, list[TableRow]]
    jobs: list[Lookup]
    tasks: list[Problem] = Field(min_length=1)

    @model_validator(mode="after")
    def _solvable(self) -> Self:
        names = [tool.name for job in self.jobs for tool in job.tools]
        if len({*names, "Finish"}) <= len(names):
            raise ValueError("two tools have one name, or one is called Finish")
        for job in self.jobs:
            rows = self.tables.get(job.table)
            if not rows or any(column not in row for row in rows for column in [*job.takes, *job.gives]):
                raise ValueError(f"job {job.id} needs a table {job.table} with its columns in every row")
        spellings: dict[tuple[str, ...], str] = {}
        for column, value in (cell for rows in self.tables.values() for row in rows for cell in row.items()):
            compared = any(column in job.takes for job in self.jobs) or any(column == task.asks for task in self.tasks)
            if compared and (other := spellings.setdefault((column, *words(value)), value)) != value:
                raise ValueError(f"{other} and {value} in {column} differ only in case or signs, which are ignored")
        for problem in self.tasks:
            *_, (_, _, last) = self.steps(problem)
            if last.get(problem.asks) != problem.answer:
                raise ValueError(f"the path of task {problem.id} does not lead to its answer")
        return self

    def look_up(self, job: Lookup, arguments: Json) -> TableRow | None:
        wanted = {column: words(str(arguments.get(column, ""))) for column in job.takes}
        rows = (row for row in self.tables[job.table] if all(words(row[key]) == wanted[key] for key in wanted))
        return next(({column: row[column] for column in job.gives} for row in rows), None)

    def steps(self, problem: Problem) -> Iterator[tuple[Lookup, TableRow, TableRow]]:
        """Each job on the way to the answer, with its arguments and its result."""
        known, jobs = dict(problem.given), {job.id: job for job in self.jobs}
        for name in problem.path:
            job = jobs.get(name)
            works = job and any(tool.fault in (None, "busy") for tool in job.tools)
            if not (job and works and (result := self.look_up(job, known))):
                raise ValueError(f"task {problem.id} cannot get through the job {name}")
            yield job, {column: known[column] for column in job.takes}, result
            known |= result

    def key(self, problem: Problem) -> Json:
        """The answer, and the values that it could be confused with."""
        values = {row[problem.asks] for rows in self.tables.values() for row in rows if problem.asks in row}
        right = problem.answer
        return {
            "answer": right,
            "rivals": sorted(v for v in values if not (_names(right, v) or _names(problem.query, v))),
        }

    def as_tasks(self) -> list[Task]:
        tools = [
            Tool(f"{self.id}/{tool.name}", tool.name, tool.description, _schema(job))
            for job in self.jobs
            for tool in job.tools
        ]
        # In the file they stand in the order of the solution.
        mixed = tuple(tools[index] for index in stream("tools", self.id).permutation(len(tools)))
        targets = {tool.id: Target("", self.id, Api(name=tool.name, description=tool.description)) for tool in tools}
        return [Task(problem.id, problem.query, mixed, {}, targets, names_tools=False) for problem in self.tasks]


def bundled_files(split: Half | None) -> list[Path]:
    return sorted(_BUNDLED.glob(f"{split or '*'}/*.json"))


def is_solved(answer: str, key: Json) -> bool:
    """Listing every candidate does not count."""
    return _names(answer, key["answer"]) and not any(_names(answer, rival) for rival in key["rivals"])


class Tables(Environment):
    def __init__(self, worlds: Sequence[World]) -> None:
        self._tools = {(w.id, tool.name): (w, job, tool) for w in worlds for job in w.jobs for tool in job.tools}
        content = digest([world.model_dump(exclude={"tasks"}) for world in worlds])[:16]
        self.identity = {"kind": "tables", "content": content}
        self.note = "The tools look up fixed tables, and some of them are broken on purpose."

    def respond(self, request: Request) -> Observation:
        world, job, tool = self._tools[request.target.tool, request.target.api.name]
        if tool.fault in _FAULTS:
            return failure(_FAULTS[tool.fault], "table")
        if missing := [column for column in job.takes if column not in request.arguments]:
            return failure(Status.MESSAGE_ERROR, "table", f"The argument {missing[0]} is missing.")
        if tool.fault == "busy" and not request.repeat:
            return failure(Status.TOO_MANY_REQUESTS, "table")
        found = None if tool.fault == "empty" else world.look_up(job, request.arguments)
        return Observation(Status.OK, found or {}, source="table")


def _names(text: str, value: str) -> bool:
    return f" {' '.join(words(value))} " in f" {' '.join(words(text))} "


def _schema(job: Lookup) -> Json:
    properties = {column: {"type": "string", "description": text} for column, text in job.takes.items()}
    return {"type": "object", "properties": properties, "required": list(job.takes)}
