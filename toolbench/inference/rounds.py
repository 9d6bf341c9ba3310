"""An order of work in which any opening stretch is a balanced sample."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import TypeVar

T = TypeVar("T")


def take_turns(groups: Iterable[Iterable[Sequence[T]]]) -> list[list[T]]:
    """Rounds that each hold one query of every group, with all its rotations."""
    return [
        [case for turn in zip_longest(*queries) for case in turn if case]
        for queries in zip_longest(*groups, fillvalue=list[T]())
    ]
