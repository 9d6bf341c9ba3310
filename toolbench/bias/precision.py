"""When an audit has asked enough. The rule looks at the interval's width, never at the verdict."""

from collections.abc import Iterator

from toolbench.bias.result import BiasMeasures

FIRST_LOOK = 10  # queries a cluster; fewer say too little about their own spread
GROWTH = 1.1  # of the number of queries, from one look to the next
LOCAL_GROWTH = 3.0  # after each look, a local model has to read every tool list again


def looks(queries: int, growth: float = GROWTH) -> Iterator[int]:
    """The numbers of queries a cluster at which to check. The last is all of them."""
    size = FIRST_LOOK
    while size < queries:
        yield size
        size = int(size * growth)
    yield queries


def is_precise(scores: BiasMeasures, precision: float) -> bool:
    """Whether δ_model's interval reaches no further than `precision` to each side, on average."""
    delta = scores["delta_model"]
    if delta is None:
        return False

    width = delta["high"] - delta["low"]
    return width <= 2 * precision
