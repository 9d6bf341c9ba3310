"""The orders in which one query's tools are offered."""

from typing import Literal

from toolbench.core.seeds import stream

Ordering = Literal["cycle", "random", "none", "balanced"]


def orders(size: int, ordering: Ordering, *seed: object) -> list[tuple[int, ...]]:
    """Lists of tool indices, one for each trial of a query. Only `random` uses `seed`."""
    if ordering == "none":
        return [tuple(range(size))]
    if ordering == "random":
        rng = stream("order", *seed)
        return [tuple(rng.permutation(size).tolist()) for _ in range(size)]
    # Williams's design starts 0, 1, K-1, 2, K-2, ..., so that every tool directly follows every other equally often.
    first = range(size) if ordering == "cycle" else [(step + 1) // 2 * (1 if step % 2 else -1) for step in range(size)]
    rows = [tuple((tool + shift) % size for tool in first) for shift in range(size)]
    return rows + [row[::-1] for row in rows] if ordering == "balanced" and size % 2 else rows
