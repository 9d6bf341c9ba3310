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
    heap = [(-score, a, b) for (a, b), score in pairs.items() if may_share(a, b)]
    heapq.heapify(heap)
    cluster = [[row] for row in range(len(vectors))]
    while heap:
        _, a, b = heapq.heappop(heap)
        left, right = cluster[a], cluster[b]
        if left is right or len(left) + len(right) > max_size:
            continue
        score = float(vectors[left].mean(axis=0) @ vectors[right].mean(axis=0))  # the mean over all their pairs
        if score < floor:
            continue
        if heap and score < -heap[0][0] - 1e-6:
            heapq.heappush(heap, (-score, a, b))  # the clusters have grown since, and other pairs are now nearer
        elif all(may_share(one, other) for one in left for other in right):
            left += right
            for row in right:
                cluster[row] = left
    return [sorted(rows) for row, rows in enumerate(cluster) if len(rows) > 1 and row == min(rows)]
