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


def in_turn(lists: Iterable[Sequence[T]]) -> list[T]:
    """The first of each list, then the second of each, and so on."""
    return [item for turn in take_turns([[item] for item in items] for items in lists) for item in turn]
