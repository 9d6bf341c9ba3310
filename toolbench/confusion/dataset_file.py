"""A dataset as a JSON Lines file: ToolArena's fields, and each row's template and split."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from toolbench.confusion.dataset import Dataset, DatasetRow, Split
from toolbench.confusion.domain import Candidate
from toolbench.core.errors import InputError
from toolbench.core.files import validate, write_json_lines
from toolbench.core.records import read_records
from toolbench.core.text import first_sentence
from toolbench.core.types import Json


class _DatasetLine(BaseModel):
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

    def to_row(self) -> DatasetRow:
        return DatasetRow(
            id=self.id,
            query=self.query,
            tool=self.correct_tool,
            candidates=tuple(tool.name for tool in self.candidate_tools),
            difficulty=self.difficulty,
            reasoning=self.reference_reasoning,
            template=self.template or self.query,
            split=self.split,
            arguments=self.correct_tool_args,
        )


def read_dataset(path: Path) -> Dataset:
    """Ours or ToolArena's. Where rows name no template, those with one query count as one."""
    tools: dict[str, Candidate] = {}
    groups: dict[str, str] = {}
    rows: dict[str, DatasetRow] = {}
    for number, value, _ in read_records(path):
        place = f"{path}, line {number}"
        line = validate(_DatasetLine, value, place)
        row = line.to_row()

        repeats_a_candidate = len(set(row.candidates)) < len(row.candidates)
        if row.id in rows or repeats_a_candidate or row.tool not in row.candidates:
            raise InputError(f"{place}: repeats an id or a candidate, or its correct_tool is not a candidate")
        rows[row.id] = row

        for tool in line.candidate_tools:
            first_seen = tools.setdefault(tool.name, tool)
            if tool.description != first_seen.description:
                raise InputError(f"{place}: describes a tool otherwise than an earlier row")

        first_group = groups.setdefault(row.tool, line.confusion_group)
        if line.confusion_group != first_group:
            raise InputError(f"{place}: puts {row.tool} in another group than an earlier row")

    if not rows:
        raise InputError(f"{path}: holds no rows")

    # The file gives no group for a tool that is never right, so that tool is a group by itself.
    all_groups = {name: groups.get(name, f"({name})") for name in tools}
    sorted_tools = {name: tools[name] for name in sorted(tools)}
    return Dataset(path.name, sorted_tools, all_groups, list(rows.values()))


def write_dataset(path: Path, dataset: Dataset) -> None:
    write_json_lines(path, _lines(dataset))


def _lines(dataset: Dataset) -> Iterator[Json]:
    written_tools = {name: _written_tool(tool) for name, tool in dataset.tools.items()}
    for row in dataset.rows:
        yield {
            "id": row.id,
            "query": row.query,
            "correct_tool": row.tool,
            "correct_tool_args": row.arguments,
            "candidate_tools": [written_tools[name] for name in row.candidates],
            "confusion_group": dataset.groups[row.tool],
            "difficulty": row.difficulty,
            "distractor_tools": row.distractors,
            "reference_reasoning": row.reasoning,
            "rationale": first_sentence(dataset.tools[row.tool].disambiguation_hint),
            "template": row.template,
            "split": row.split,
            "format": 1,
        }


def _written_tool(tool: Candidate) -> Json:
    """Its arguments are as the domain gave them, less their slots, which mean nothing without the templates."""
    written = tool.model_dump(exclude={"args"})
    written["args"] = {
        name: argument.model_dump(exclude_unset=True, exclude={"slot"}) for name, argument in tool.args.items()
    }
    return written
