"""The order of work in a run that may stop early. A new query tells more than another order of an old one."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Generic, TypeVar

from toolbench.runner.rounds import in_turn

T = TypeVar("T")

FIRST_LOOK = 20  # trials a cluster; fewer say too little about their own spread
_FEWEST_BLOCKS = 2  # so that every order is seen twice, and its effect can be told from noise
_STEP = 10  # trials a cluster


@dataclass(frozen=True)
class Pace:
    """When a run is looked at."""

    first: int  # trials a cluster
    growth: int  # in percent, from one look to the next

    def looks(self) -> Iterator[int]:
        """The numbers of trials a cluster, without end."""
        trials = self.first
        while True:
            yield trials
            trials += _STEP * math.ceil(trials * self.growth / (100 * _STEP))


SERVED = Pace(FIRST_LOOK, growth=10)
LOCAL = Pace(50, growth=200)  # after each look, a local model has to read every tool list again


@dataclass(frozen=True)
class Timetable(Generic[T]):
    clusters: Sequence[Sequence[Sequence[T]]]  # the blocks of each

    def up_to(self, trials: int) -> list[T]:
        """What has been asked at the look after so many trials a cluster. Blocks are whole, and clusters take turns."""
        asked = []
        for blocks in self.clusters:
            enough = max(math.ceil(trials / len(blocks[0])), _FEWEST_BLOCKS)
            asked.append(list(chain(*blocks[:enough])))
        return in_turn(asked)

    def looks(self, pace: Pace) -> Iterator[tuple[int, list[T]]]:
        """Each look that has something new, with all that has been asked by then. The last has everything."""
        everything = sum(len(block) for blocks in self.clusters for block in blocks)
        before = 0
        for trials in pace.looks():
            asked = self.up_to(trials)
            if len(asked) > before:
                yield trials, asked
            if len(asked) == everything:
                return
            before = len(asked)


def in_blocks(queries: Iterable[tuple[Hashable, Sequence[T]]]) -> list[list[T]]:
    """One cluster's trials, in blocks that each hold every order once. No query is repeated until all are asked.

    Each query comes with a key and its trials. Queries with one key have the same orders, in the same sequence.
    """
    squares = defaultdict(list)
    for key, trials in queries:
        squares[key].append(trials)

    blocks = []
    for parts in zip_longest(*map(_square_blocks, squares.values()), fillvalue=[]):
        passes_and_trials = sorted(chain(*parts), key=lambda pair: pair[0])
        blocks.append([trial for _, trial in passes_and_trials])
    return blocks


def _square_blocks(queries: Sequence[Sequence[T]]) -> Iterator[list[tuple[int, T]]]:
    """Queries and orders both go round. Each trial comes with the number of times that its query was asked before."""
    orders = len(queries[0])
    period = math.lcm(len(queries), orders)  # after so many turns the same pairs would come again, so the orders skip
    for start in range(0, len(queries) * orders, orders):
        block = []
        for turn in range(start, start + orders):
            asked_before, query = divmod(turn, len(queries))
            block.append((asked_before, queries[query][(turn + turn // period) % orders]))
        yield block
