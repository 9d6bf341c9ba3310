"""An order of work in which any opening stretch is a balanced sample."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import TypeVar

T = TypeVar("T")


def take_turns(groups: Iterable[Iterable[Sequence[T]]]) -> list[list[T]]:
    """Rounds that each hold one query of every group, with all its rotations."""
    rounds = zip_longest(*groups, fillvalue=list[T]())
    return [in_turn(queries) for queries in rounds]


def in_turn(lists: Iterable[Sequence[T]]) -> list[T]:
    """The first of each list, then the second of each, and so on."""
    items: list[T] = []
    for turn in zip_longest(*lists):
        items += [item for item in turn if item]
    return items
