"""A dataset's rows, its subsets, and its file."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, Field

from toolbench.confusion.domain import Candidate
from toolbench.core.errors import InputError
from toolbench.core.files import read_records, validate, write_json_lines
from toolbench.core.seeds import stream
from toolbench.core.text import first_sentence
from toolbench.core.types import Json
from toolbench.runner.rounds import in_turn

Split = Literal["train", "validation", "test"]


@dataclass(frozen=True)
class Row:
    id: str
    query: str
    tool: str
    candidates: tuple[str, ...]
    difficulty: int
    reasoning: str
    template: str  # rows that share one are not independent
    split: Split | None
    arguments: Json


@dataclass(frozen=True)
class Dataset:
    name: str
    tools: dict[str, Candidate]
    groups: dict[str, str]  # by tool
    rows: Sequence[Row]

    def part(self, split: Split) -> Self:
        if not (rows := [row for row in self.rows if row.split == split]):
            raise InputError(f"{self.name}: has no {split} rows")
        return replace(self, rows=rows)

    def subset(self, size: int | None, seed: int) -> Self:
        """The first rows of an order in which every opening stretch is stratified by group and difficulty.

        So a larger subset holds a smaller one. Within a stratum, tools take turns, and so do their templates.
        """
        strata: dict[tuple[str, int], dict[str, dict[str, list[Row]]]] = defaultdict(lambda: defaultdict(dict))
        for index in stream(seed, "subset").permutation(len(self.rows)):
            row = self.rows[index]
            strata[self.groups[row.tool], row.difficulty][row.tool].setdefault(row.template, []).append(row)
        placed = []
        for tools in strata.values():
            rows = in_turn([in_turn(list(templates.values())) for templates in tools.values()])
            placed += [((number + 0.5) / len(rows), row) for number, row in enumerate(rows)]
        return replace(self, rows=[row for _, row in sorted(placed, key=lambda pair: pair[0])][:size])

    def in_group_share(self) -> float:
        """Of all distractors, those from the right tool's group."""
        pairs = [(row.tool, other) for row in self.rows for other in row.candidates if other != row.tool]
        return sum(self.groups[tool] == self.groups[other] for tool, other in pairs) / len(pairs)

    def save(self, path: Path) -> None:
        write_json_lines(path, self._records())

    def _records(self) -> Iterator[Json]:
        written = {name: tool.model_dump(exclude={"args"}) | _args(tool) for name, tool in self.tools.items()}
        for row in self.rows:
            yield {
                "id": row.id,
                "query": row.query,
                "correct_tool": row.tool,
                "correct_tool_args": row.arguments,
                "candidate_tools": [written[name] for name in row.candidates],
                "confusion_group": self.groups[row.tool],
                "difficulty": row.difficulty,
                "distractor_tools": [name for name in row.candidates if name != row.tool],
                "reference_reasoning": row.reasoning,
                "rationale": first_sentence(self.tools[row.tool].disambiguation_hint),
                "template": row.template,
                "split": row.split,
                "format": 1,
            }


class _Record(BaseModel):
    format: Literal[1] = 1
    id: str = Field(coerce_numbers_to_str=True)
    query: str = Field(min_length=1)
    correct_tool: str
    correct_tool_args: Json = {}
    candidate_tools: list[Candidate] = Field(min_length=2)
    confusion_group: str
    difficulty: int = Field(ge=1, le=3)
    reference_reasoning: str = ""
    template: str | None = None
    split: Split | None = None


def read_dataset(path: Path) -> Dataset:
    """Ours or ToolArena's. Where rows name no template, those with one query count as one."""
    tools, groups, rows = dict[str, Candidate](), dict[str, str](), dict[str, Row]()
    for number, value in read_records(path):
        record = validate(_Record, value, place := f"{path}, line {number}")
        names, right = tuple(tool.name for tool in record.candidate_tools), record.correct_tool
        if record.id in rows or right not in names or len(set(names)) < len(names):
            raise InputError(f"{place}: repeats an id or a candidate, or its correct_tool is not a candidate")
        if any(tools.setdefault(tool.name, tool).description != tool.description for tool in record.candidate_tools):
            raise InputError(f"{place}: describes a tool otherwise than an earlier row")
        if groups.setdefault(right, record.confusion_group) != record.confusion_group:
            raise InputError(f"{place}: puts {right} in another group than an earlier row")
        facts = (record.difficulty, record.reference_reasoning, record.template or record.query, record.split)
        rows[record.id] = Row(record.id, record.query, right, names, *facts, record.correct_tool_args)
    if not rows:
        raise InputError(f"{path}: holds no rows")
    unknown = {name: f"({name})" for name in tools}  # the group of a tool that is never right
    return Dataset(path.name, dict(sorted(tools.items())), unknown | groups, list(rows.values()))


def _args(tool: Candidate) -> Json:
    return {"args": {name: each.model_dump(exclude_unset=True, exclude={"slot"}) for name, each in tool.args.items()}}
