"""Clustering by average similarity, in memory that grows with the number of rows and not with its square."""

import heapq
from collections.abc import Callable, Iterator

import numpy as np

from toolbench.core.progress import progress_bar
from toolbench.models.embedding import Vectors

_NEIGHBOURS = 20
_BLOCK_CELLS = 2**24


def near_pairs(vectors: Vectors, floor: float) -> Iterator[tuple[float, int, int]]:
    """Similarity, row and neighbour, for each row's nearest neighbours at `floor` or above."""
    step = max(_BLOCK_CELLS // max(len(vectors), 1), 1)
    with progress_bar(len(vectors), "Neighbours", "endpoint", delay=2) as bar:
        for start in range(0, len(vectors), step):
            block = vectors[start : start + step] @ vectors.T
            for row, scores in enumerate(block, start):
                scores[row] = -np.inf
                near = np.flatnonzero(scores >= floor)
                if len(near) > _NEIGHBOURS:
                    near = near[np.argpartition(-scores[near], _NEIGHBOURS)[:_NEIGHBOURS]]
                yield from ((float(scores[other]), row, other) for other in near.tolist())
            bar.update(len(block))


def link(vectors: Vectors, floor: float, may_share: Callable[[int, int], bool], max_size: int) -> list[list[int]]:
    """Clusters of two rows or more. The most similar are joined first, while their mean similarity reaches `floor`.

    Two rows for which `may_share` is false never end in one cluster.
    """
    pairs = {(min(a, b), max(a, b)): score for score, a, b in near_pairs(vectors, floor)}
    heap = [(-score, a, b, 2) for (a, b), score in pairs.items() if may_share(a, b)]
    heapq.heapify(heap)
    cluster, sums = [[row] for row in range(len(vectors))], vectors.copy()  # a cluster's sum is at its first row
    rescored: dict[tuple[int, int], int] = {}
    while heap:
        _, a, b, scored_size = heapq.heappop(heap)
        left, right = sorted((cluster[a], cluster[b]))
        size, key = len(left) + len(right), (left[0], right[0])
        if left is right or size > max_size:
            continue
        if size == scored_size:
            if all(may_share(one, other) for one in left for other in right):
                sums[left[0]] += sums[right[0]]
                left += right
                for row in right:
                    cluster[row] = left
        elif rescored.get(key) != size:  # they have grown since, so they queue again, once, at their mean similarity
            rescored[key] = size
            if (score := float(sums[left[0]] @ sums[right[0]]) / len(left) / len(right)) >= floor:
                heapq.heappush(heap, (-score, *key, size))
    return [sorted(rows) for row, rows in enumerate(cluster) if len(rows) > 1 and row == rows[0]]
