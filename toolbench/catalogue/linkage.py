"""Clustering by average similarity, in memory that grows with the number of rows and not with its square."""

import heapq
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from toolbench.core.progress import progress_bar
from toolbench.models.embedding import Vectors

_NEIGHBOURS = 20
_BLOCK_CELLS = 2**24


class _ProposedJoin(NamedTuple):
    """Of the clusters that hold two rows. The most similar sorts first."""

    negated_similarity: float
    row: int
    other_row: int
    size: int  # of both clusters together, when their similarity was measured


def near_pairs(vectors: Vectors, floor: float) -> dict[tuple[int, int], float]:
    """The similarity of each row to its nearest neighbours at `floor` or above. In a key, the lower row is first."""
    block_rows = max(_BLOCK_CELLS // max(len(vectors), 1), 1)

    pairs = {}
    with progress_bar(len(vectors), "Neighbours", "endpoint", delay=2) as bar:
        for start in range(0, len(vectors), block_rows):
            block = vectors[start : start + block_rows] @ vectors.T
            for row, similarities in enumerate(block, start):
                similarities[row] = -np.inf
                for other in _nearest(similarities, floor):
                    pairs[min(row, other), max(row, other)] = float(similarities[other])
            bar.update(len(block))
    return pairs


def _nearest(similarities: Vectors, floor: float) -> list[int]:
    near = np.flatnonzero(similarities >= floor)
    if len(near) > _NEIGHBOURS:
        nearest_first = np.argpartition(-similarities[near], _NEIGHBOURS)
        near = near[nearest_first[:_NEIGHBOURS]]
    return list(near.tolist())


def link(vectors: Vectors, floor: float, may_share: Callable[[int, int], bool], max_size: int) -> list[list[int]]:
    """Clusters of two rows or more. The most similar are joined first, while their mean similarity reaches `floor`.

    Two rows for which `may_share` is false never end in one cluster.
    """
    queue = []
    for (row, other), similarity in near_pairs(vectors, floor).items():
        if may_share(row, other):
            queue.append(_ProposedJoin(-similarity, row, other, size=2))
    heapq.heapify(queue)

    clusters = _RowClusters(vectors)
    measured_again = set()
    while queue:
        join = heapq.heappop(queue)
        left, right = sorted([clusters.of(join.row), clusters.of(join.other_row)])
        size = len(left) + len(right)
        if left is right or size > max_size:
            continue

        if size == join.size:
            if all(may_share(one, other) for one in left for other in right):
                clusters.join(left, right)
            continue

        # They have grown since, so they queue again, once, at their mean similarity.
        grown = (left[0], right[0], size)
        if grown not in measured_again:
            measured_again.add(grown)
            similarity = clusters.mean_similarity(left, right)
            if similarity >= floor:
                heapq.heappush(queue, _ProposedJoin(-similarity, *grown))
    return clusters.joined()


class _RowClusters:
    """Every row starts as a cluster of its own. The rows of a cluster share one list."""

    def __init__(self, vectors: Vectors) -> None:
        self._by_row = [[row] for row in range(len(vectors))]
        self._sums = vectors.copy()  # a cluster's sum is at its first row

    def of(self, row: int) -> list[int]:
        return self._by_row[row]

    def mean_similarity(self, left: list[int], right: list[int]) -> float:
        total = float(self._sums[left[0]] @ self._sums[right[0]])
        return total / len(left) / len(right)

    def join(self, left: list[int], right: list[int]) -> None:
        self._sums[left[0]] += self._sums[right[0]]
        left.extend(right)
        for row in right:
            self._by_row[row] = left

    def joined(self) -> list[list[int]]:
        """Those of two rows or more."""
        return [sorted(rows) for row, rows in enumerate(self._by_row) if len(rows) > 1 and row == rows[0]]
