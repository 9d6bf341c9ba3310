"""The subset benchmark: for each query, candidates of which a known few can serve it."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from toolbench.bias.clusters import Cluster
from toolbench.core.seeds import stream
from toolbench.core.text import name_words
from toolbench.core.types import Json, Tool

FORMAT = 1
CANDIDATES = 8


@dataclass(frozen=True)
class Item:
    id: str
    cluster: str
    query: str
    tools: tuple[Tool, ...]
    able: frozenset[str]  # ids


def make_items(clusters: Sequence[Cluster], seed: int, limit: int | None = None, fewest: int = 0) -> Iterator[Item]:
    """The number of able tools goes round from `fewest` to all, within each cluster.

    Half of an item's distractors come from the most similar other cluster, as far as that has tools.
    """
    number = 0
    for cluster, neighbour in zip(clusters, _neighbours(clusters), strict=True):
        own, rng = {tool.id for tool in cluster.tools}, stream(seed, "subsets", cluster.id)
        strangers = {t.id: t for other in clusters for t in other.offered() if t.id not in own}
        near, sizes = (
            [t.id for t in neighbour.tools if t.id not in own],
            range(fewest, min(len(own), CANDIDATES - 1) + 1),
        )
        start = int(rng.integers(len(sizes)))
        for turn, query in enumerate(cluster.queries[:limit] if strangers else ()):
            able = [cluster.tools[i] for i in rng.permutation(len(own))[: sizes[(start + turn) % len(sizes)]]]
            wanted = CANDIDATES - len(able)
            ids = [*rng.permutation(near)[: wanted // 2], *rng.permutation(list(strangers))]
            tools = [*able, *(strangers[key] for key in list(dict.fromkeys(ids))[:wanted])]
            shuffled = tuple(tools[index] for index in rng.permutation(len(tools)))
            yield Item(str(number := number + 1), cluster.id, query, shuffled, frozenset(tool.id for tool in able))


def evaluate(items: Sequence[Item], kept: Mapping[str, Collection[str]]) -> Json:
    """`kept` holds tool ids by item id. Anything else in it is an invented name, and counts against precision."""
    answered = [(item, set(kept[item.id])) for item in items if item.id in kept]
    offered = Counter((item.cluster, tool) for item, _ in answered for tool in item.able)
    retained = Counter((item.cluster, tool) for item, chosen in answered for tool in item.able & chosen)
    sizes = sorted({len(item.able) for item, _ in answered})
    return {
        "overall": _rates(answered),
        "per_k": {str(size): _rates([pair for pair in answered if len(pair[0].able) == size]) for size in sizes},
        "keep_rates": sorted(
            (
                {"cluster": key[0], "tool": key[1], "offered": n, "kept": retained[key] / n}
                for key, n in offered.items()
            ),
            key=lambda row: (row["kept"], row["tool"]),
        ),
        "unanswered": len(items) - len(answered),
        "invented": sum(len(chosen - {tool.id for tool in item.tools}) for item, chosen in answered),
        "empty": sum(not chosen for _, chosen in answered),
    }


def _rates(answered: Sequence[tuple[Item, set[str]]]) -> Json:
    hits = sum(len(item.able & chosen) for item, chosen in answered)
    chosen, able = sum(len(chosen) for _, chosen in answered), sum(len(item.able) for item, _ in answered)
    return {
        "items": len(answered),
        "precision": hits / chosen if chosen and able else None,
        "recall": hits / able if able else None,
        "exact": sum(item.able == chosen for item, chosen in answered) / len(answered) if answered else None,
    }


def _neighbours(clusters: Sequence[Cluster]) -> list[Cluster]:
    from sklearn.feature_extraction.text import TfidfVectorizer  # slow to import

    texts = [" ".join(f"{tool.name} {tool.description}" for tool in cluster.tools) + " tool" for cluster in clusters]
    rows = TfidfVectorizer(analyzer=name_words, sublinear_tf=True).fit_transform(texts)
    alike = (rows @ rows.T).toarray() - 2 * np.eye(len(clusters))
    return [clusters[index] for index in alike.argmax(axis=1)]
