"""When an audit has asked enough. The rule looks at the interval's width, never at the verdict."""

from collections.abc import Iterator

from toolbench.core.types import Json

FIRST_LOOK = 10  # queries a cluster; fewer say too little about their own spread
GROWTH = 1.1
LOCAL_GROWTH = 3.0  # after each look, a local model has to read every tool list again


def looks(queries: int, growth: float = GROWTH) -> Iterator[int]:
    """The numbers of queries a cluster at which to check."""
    size = FIRST_LOOK
    while size < queries:
        yield size
        size = int(size * growth)
    yield queries


def is_precise(scores: Json, precision: float) -> bool:
    delta = scores["delta_model"]
    return delta is not None and delta["high"] - delta["low"] <= 2 * precision
