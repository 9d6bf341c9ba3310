"""A dataset's rows, and its subsets."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from toolbench.confusion.domain import Candidate
from toolbench.confusion.draws import shuffled
from toolbench.core.errors import InputError
from toolbench.core.seeds import stream
from toolbench.core.text import count
from toolbench.core.types import Json
from toolbench.runner.rounds import in_turn

Split = Literal["train", "validation", "test"]


@dataclass(frozen=True, kw_only=True)
class DatasetRow:
    id: str
    query: str
    tool: str  # the right one
    candidates: tuple[str, ...]  # the right tool and the distractors, as they are listed
    difficulty: int
    reasoning: str  # the reference
    template: str  # rows that share one are not independent
    split: Split | None
    arguments: Json  # of the right call

    @property
    def right_index(self) -> int:
        return self.candidates.index(self.tool)

    @property
    def distractors(self) -> list[str]:
        return [name for name in self.candidates if name != self.tool]


@dataclass(frozen=True)
class Dataset:
    name: str
    tools: dict[str, Candidate]  # by name
    groups: dict[str, str]  # by tool
    rows: Sequence[DatasetRow]
    whole: "Dataset | None" = field(default=None, compare=False)  # that of which this is a sample

    def __repr__(self) -> str:
        return f"{count(len(self.rows), 'row')} of {self.name}"

    def part(self, split: Split, *, may_be_empty: bool = False) -> Self:
        rows = [row for row in self.rows if row.split == split]
        if not rows and not may_be_empty:
            raise InputError(f"{self.name}: has no {split} rows")
        return replace(self, rows=rows)

    def subset(self, size: int | None, seed: int) -> Self:
        """The first rows of an order in which every opening stretch is stratified by group and difficulty.

        So a larger subset holds a smaller one.
        """
        strata = defaultdict(list)
        for row in shuffled(self.rows, stream(seed, "subset")):
            strata[self.groups[row.tool], row.difficulty].append(row)

        # Each stratum is spread evenly from 0 to 1, and the strata are then merged.
        rows = []
        place_of = {}
        for stratum in strata.values():
            for number, row in enumerate(_taking_turns(stratum)):
                rows.append(row)
                place_of[row.id] = (number + 0.5) / len(stratum)

        rows.sort(key=lambda row: place_of[row.id])
        return replace(self, rows=rows[:size])

    def templates(self) -> set[str]:
        return {row.template for row in self.rows}

    def in_group_share(self) -> float:
        """Of all distractors, those from the right tool's group."""
        is_in_group = []
        for row in self.rows:
            group = self.groups[row.tool]
            is_in_group += [self.groups[name] == group for name in row.distractors]
        return sum(is_in_group) / len(is_in_group)


def _taking_turns(rows: Iterable[DatasetRow]) -> list[DatasetRow]:
    """The rows in an order in which tools take turns, and so do each tool's templates."""
    by_tool: dict[str, dict[str, list[DatasetRow]]] = defaultdict(dict)
    for row in rows:
        by_template = by_tool[row.tool]
        by_template.setdefault(row.template, []).append(row)

    each_tools_rows = [in_turn(by_template.values()) for by_template in by_tool.values()]
    return in_turn(each_tools_rows)
