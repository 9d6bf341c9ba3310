"""From a benchmark to the cases of an audit."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest

from toolbench.bias.benchmark import Benchmark, Cluster
from toolbench.bias.orderings import Ordering, orders
from toolbench.core.seeds import stream
from toolbench.core.types import Case, Message


@dataclass(frozen=True)
class Design:
    benchmark: Benchmark
    system_prompt: str
    ordering: Ordering = "cycle"
    seed: int = 0

    def rounds(self, limit: int | None = None) -> list[list[Case]]:
        """The cases of each cluster's first `limit` queries, one query of every cluster to a round.

        Queries come in a seeded random order and clusters take turns, so a run that stops early is a balanced sample.
        """
        by_cluster = [list(self._queries(cluster, limit)) for cluster in self.benchmark.clusters]
        return [
            [case for turn in zip_longest(*queries) for case in turn if case]
            for queries in zip_longest(*by_cluster, fillvalue=list[Case]())
        ]

    def _queries(self, cluster: Cluster, limit: int | None) -> Iterator[list[Case]]:
        system = Message("system", self.system_prompt)
        first_seen: dict[str, int] = {}
        # Repeats of a query are separate trials but not separate evidence, so they share a query id.
        units = [first_seen.setdefault(query, number) for number, query in enumerate(cluster.queries[:limit])]
        for number in stream(self.seed, "queries", cluster.id).permutation(len(units)).tolist():
            messages = (system, Message("user", cluster.queries[number]))
            yield [
                Case(
                    key=f"{cluster.id}/{number}/{rotation}",
                    messages=messages,
                    tools=tuple(cluster.tools[index] for index in order),
                    group=cluster.id,
                    query_id=f"{cluster.id}/{units[number]}",
                    rotation=rotation,
                )
                for rotation, order in enumerate(orders(len(cluster.tools), self.ordering, self.seed, cluster.id, number))
            ]
