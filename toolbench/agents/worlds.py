"""Tasks over tables, with broken and redundant tools and an answer that can be checked."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator
from typing_extensions import TypedDict

from toolbench.core.seeds import stream
from toolbench.core.text import words
from toolbench.core.types import Json, Tool
from toolbench.formats.toolbench.api import Api, Target
from toolbench.inference.query_file import Task

Half = Literal["design", "held_out"]
TableRow = dict[str, str]

_BUNDLED = Path(__file__).parents[1] / "bundled" / "agents"


class AnswerKey(TypedDict):
    answer: str
    rivals: list[str]  # the values that it could be confused with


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

    @property
    def has_working_tool(self) -> bool:
        return any(tool.fault in (None, "busy") for tool in self.tools)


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
        self._check_tool_names()
        self._check_tables()
        self._check_spellings()
        self._check_answers()
        return self

    def look_up(self, job: Lookup, arguments: Json) -> TableRow | None:
        """From the first row that matches, whatever its case and signs."""
        wanted = {column: words(str(arguments.get(column, ""))) for column in job.takes}
        for row in self.tables[job.table]:
            if all(words(row[column]) == value for column, value in wanted.items()):
                return {column: row[column] for column in job.gives}
        return None

    def steps(self, problem: Problem) -> Iterator[tuple[Lookup, TableRow, TableRow]]:
        """Each job on the way to the answer, with its arguments and its result."""
        jobs = {job.id: job for job in self.jobs}
        known = dict(problem.given)
        for name in problem.path:
            job = jobs.get(name)
            result = self.look_up(job, known) if job and job.has_working_tool else None
            if not job or not result:
                raise ValueError(f"task {problem.id} cannot get through the job {name}")

            arguments = {column: known[column] for column in job.takes}
            yield job, arguments, result
            known |= result

    def key(self, problem: Problem) -> AnswerKey:
        values = {value for column, value in self._cells() if column == problem.asks}
        # A right answer cannot help naming a part of itself, and may repeat the query.
        harmless = {value for value in values if _names(problem.answer, value) or _names(problem.query, value)}
        return {"answer": problem.answer, "rivals": sorted(values - harmless)}

    def as_tasks(self) -> list[Task]:
        tools = [
            Tool(f"{self.id}/{tool.name}", tool.name, tool.description, _schema(job))
            for job in self.jobs
            for tool in job.tools
        ]
        targets = {tool.id: Target("", self.id, Api(name=tool.name, description=tool.description)) for tool in tools}

        # In the file they stand in the order of the solution.
        order = stream("tools", self.id).permutation(len(tools))
        mixed = tuple(tools[index] for index in order)
        return [Task(problem.id, problem.query, mixed, {}, targets, names_tools=False) for problem in self.tasks]

    def _cells(self) -> Iterator[tuple[str, str]]:
        """Every value of every table, with its column."""
        for rows in self.tables.values():
            for row in rows:
                yield from row.items()

    def _check_tool_names(self) -> None:
        names = [tool.name for job in self.jobs for tool in job.tools]
        if len(set(names)) < len(names) or "Finish" in names:
            raise ValueError("two tools have one name, or one is called Finish")

    def _check_tables(self) -> None:
        for job in self.jobs:
            columns = {*job.takes, *job.gives}
            rows = self.tables.get(job.table)
            if not rows or any(columns - row.keys() for row in rows):
                raise ValueError(f"job {job.id} needs a table {job.table} with its columns in every row")

    def _check_spellings(self) -> None:
        compared = {column for job in self.jobs for column in job.takes}
        compared |= {problem.asks for problem in self.tasks}

        spellings: dict[tuple[str, ...], str] = {}
        for column, value in self._cells():
            first = spellings.setdefault((column, *words(value)), value)
            if column in compared and first != value:
                raise ValueError(f"{first} and {value} in {column} differ only in case or signs, which are ignored")

    def _check_answers(self) -> None:
        for problem in self.tasks:
            results = [result for _, _, result in self.steps(problem)]
            if results[-1].get(problem.asks) != problem.answer:
                raise ValueError(f"the path of task {problem.id} does not lead to its answer")


def bundled_files(split: Half | None) -> list[Path]:
    return sorted(_BUNDLED.glob(f"{split or '*'}/*.json"))


def is_solved(answer: str, key: AnswerKey) -> bool:
    """Listing every candidate does not count."""
    names_a_rival = any(_names(answer, rival) for rival in key["rivals"])
    return _names(answer, key["answer"]) and not names_a_rival


def _names(text: str, value: str) -> bool:
    """Whether the text has the value's words, whole and in a row."""
    said = " ".join(words(text))
    wanted = " ".join(words(value))
    return f" {wanted} " in f" {said} "


def _schema(job: Lookup) -> Json:
    properties = {column: {"type": "string", "description": text} for column, text in job.takes.items()}
    return {"type": "object", "properties": properties, "required": list(job.takes)}
