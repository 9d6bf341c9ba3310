"""From a benchmark to the cases of an audit."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Self

from toolbench.bias.clusters import Cluster, ClusterSet, parse_benchmark
from toolbench.bias.loading import load_benchmark
from toolbench.bias.offers import Offers
from toolbench.bias.orderings import Ordering, orders
from toolbench.bias.perturbations import Perturbation
from toolbench.core.seeds import stream
from toolbench.core.types import Case, Json, Message
from toolbench.models.prompts import prompt
from toolbench.runner.rounds import take_turns


@dataclass(frozen=True)
class Design:
    """What is asked, and in which orders."""

    benchmark: ClusterSet = field(default_factory=load_benchmark)
    system_prompt: str = prompt("base")
    ordering: Ordering = "cycle"
    seed: int = 0
    perturbation: Perturbation | None = None
    offers: Offers | None = None

    def to_json(self) -> Json:
        settings = {"seed": self.seed, "ordering": self.ordering, "system_prompt": self.system_prompt}
        edits = {key: asdict(edit) for key in ("perturbation", "offers") if (edit := getattr(self, key))}
        return {**settings, **edits, "benchmark": self.benchmark.to_json(notes=False)}

    @classmethod
    def from_json(cls, record: Json, source: object) -> Self:
        benchmark = parse_benchmark(record["benchmark"], source)
        edit = Perturbation(**record["perturbation"]) if "perturbation" in record else None
        offers = Offers(**record["offers"]) if "offers" in record else None
        return cls(benchmark, record["system_prompt"], record["ordering"], record["seed"], edit, offers)

    def rounds(self, limit: int | None = None) -> list[list[Case]]:
        """The cases of each cluster's first `limit` queries, one query of every cluster to a round.

        Queries come in a seeded random order and clusters take turns, so a run that stops early is a balanced sample.
        """
        return take_turns(self._queries(cluster, limit) for cluster in self.benchmark.clusters)

    def _queries(self, cluster: Cluster, limit: int | None) -> Iterator[list[Case]]:
        system, own = Message("system", self.system_prompt), {tool.id for tool in cluster.tools}
        first_seen: dict[str, int] = {}
        # Repeats of a query are separate trials but not separate evidence, so they share a query id.
        units = [first_seen.setdefault(query, number) for number, query in enumerate(cluster.queries[:limit])]
        for number in stream(self.seed, "queries", cluster.id).permutation(len(units)).tolist():
            messages = (system, Message("user", cluster.queries[number]))
            cases = [
                Case(
                    key=f"{cluster.id}/{number}/{rotation}",
                    messages=messages,
                    tools=cluster.offered(order),
                    group=cluster.id,
                    query_id=f"{cluster.id}/{units[number]}",
                    rotation=rotation,
                )
                for rotation, order in enumerate(
                    orders(len(cluster.tools), self.ordering, self.seed, cluster.id, number)
                )
            ]
            cases = [self.perturbation(case, own) for case in cases] if self.perturbation else cases
            yield list(map(self.offers, cases)) if self.offers else cases
