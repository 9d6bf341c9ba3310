"""When an audit has asked enough. The rule looks at the interval's width, never at the verdict."""

import math
from collections.abc import Iterator

from toolbench.core.types import Json

FIRST_LOOK = 10  # queries a cluster; fewer say too little about their own spread
_GROWTH = 1.25  # few looks give few chances to stop on a spread that is small by luck


def looks(queries: int) -> Iterator[int]:
    """The numbers of queries a cluster at which to check."""
    size = FIRST_LOOK
    while size < queries:
        yield size
        size = math.ceil(size * _GROWTH)
    yield queries


def is_precise(scores: Json, precision: float) -> bool:
    delta = scores["delta_model"]
    return delta is not None and max(delta["value"] - delta["low"], delta["high"] - delta["value"]) <= precision
