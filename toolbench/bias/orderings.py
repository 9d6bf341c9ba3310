"""The orders in which one query's tools are offered."""

from collections.abc import Sequence
from typing import Literal

from toolbench.core.seeds import stream

Ordering = Literal["cycle", "random", "none", "balanced", "alternating"]
EvenOrdering = Literal["cycle", "balanced", "alternating"]  # each query has every tool in every place

DEFAULT_ORDERING: EvenOrdering = "alternating"


def orders(size: int, ordering: Ordering, *seed: object, query: int = 0) -> list[tuple[int, ...]]:
    """Lists of tool indices, one for each trial of the query with this number."""
    if ordering == "none":
        return [tuple(range(size))]
    if ordering == "cycle":
        return _shifts(range(size))
    if ordering == "random":
        rng = stream("order", *seed, query)
        return [tuple(rng.permutation(size).tolist()) for _ in range(size)]

    design = _williams_design(size)
    if ordering == "balanced" or len(design) == size:
        return design

    # Lot decides which of two queries gets the mirrored square, in case the queries alternate in kind.
    lot = int(stream("square", *seed, query // 2).integers(2))
    square = design[:size] if query % 2 == lot else design[size:]
    return sorted(square)  # so that, as in a rotation, the nth order begins with the nth tool


def _shifts(first: Sequence[int]) -> list[tuple[int, ...]]:
    """A Latin square: each order has every index of the one before it raised by one."""
    size = len(first)
    square = []
    for shift in range(size):
        square.append(tuple((tool + shift) % size for tool in first))
    return square


def _williams_design(size: int) -> list[tuple[int, ...]]:
    """Orders in which every tool directly follows every other equally often, and precedes it half the time."""
    zigzag = []  # 0, 1, -1, 2, -2, ...
    for step in range(size):
        reach = (step + 1) // 2
        zigzag.append(reach if step % 2 else -reach)

    square = _shifts(zigzag)
    if size % 2 == 0:
        return square

    mirrored = [order[::-1] for order in square]  # an odd number of tools needs these too
    return square + mirrored
