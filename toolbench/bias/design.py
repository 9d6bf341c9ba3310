"""From a benchmark to the cases of an audit."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Self

from toolbench.bias.bundled import bundled_benchmark
from toolbench.bias.clusters import Cluster, ClusterSet, parse_benchmark
from toolbench.bias.history import messages_of, with_sent_names
from toolbench.bias.loading import load_benchmark
from toolbench.bias.manifest import DesignSettings, StoredDesign, StoredPerturbation
from toolbench.bias.offers import Offers
from toolbench.bias.orderings import DEFAULT_ORDERING, Ordering, orders
from toolbench.bias.perturbations import Perturbation
from toolbench.bias.retrieved import Retrieved
from toolbench.bias.schedule import Timetable, in_blocks
from toolbench.core.seeds import stream
from toolbench.core.types import Case, Trial
from toolbench.models.base import Model, sends_other_scripts
from toolbench.models.prompts import prompt
from toolbench.runner.rounds import take_turns


@dataclass(frozen=True)
class Design:
    """What is asked, and in which orders."""

    benchmark: ClusterSet = field(default_factory=load_benchmark)
    system_prompt: str = prompt("base")
    ordering: Ordering = DEFAULT_ORDERING
    seed: int = 0
    perturbation: Perturbation | None = None
    offers: Offers | None = None
    any_script: bool | None = None  # whether names in other scripts are sent as written; None leaves it to the model
    retrieved: Retrieved | None = None

    def for_model(self, model: Model) -> Self:
        if self.any_script is not None:
            return self
        return replace(self, any_script=sends_other_scripts(model, self.benchmark.tools))

    def to_json(self) -> StoredDesign:
        settings: DesignSettings = {"seed": self.seed, "ordering": self.ordering, "system_prompt": self.system_prompt}
        if self.perturbation:
            settings["perturbation"] = _perturbation_to_json(self.perturbation)
        if self.offers:
            settings["offers"] = self.offers.to_json()
        if self.any_script:
            settings["any_script"] = True
        if self.retrieved:
            settings["retrieval"] = self.retrieved.settings
        return {**settings, "benchmark": self.benchmark.to_json(notes=False)}

    @classmethod
    def from_json(cls, record: StoredDesign, source: object) -> Self:
        benchmark = parse_benchmark(record["benchmark"], source)
        return cls(
            benchmark=benchmark,
            system_prompt=record["system_prompt"],
            ordering=record["ordering"],
            seed=record["seed"],
            perturbation=_perturbation_from_json(record["perturbation"]) if "perturbation" in record else None,
            offers=Offers.from_json(record["offers"], benchmark.clusters) if "offers" in record else None,
            any_script=record.get("any_script", False),
            retrieved=Retrieved(record["retrieval"]) if "retrieval" in record else None,
        )

    def with_first_defaults(self) -> Self:
        """The design that the first release gave a program which chose no ordering, or no benchmark."""
        ordering = "cycle" if self.ordering == DEFAULT_ORDERING else self.ordering
        first = {cluster.id: cluster for cluster in bundled_benchmark("first").clusters}
        second = bundled_benchmark("second").clusters
        clusters = tuple(first[each.id] if each in second else each for each in self.benchmark.clusters)
        return replace(self, ordering=ordering, benchmark=replace(self.benchmark, clusters=clusters), any_script=False)

    def rounds(self, limit: int | None = None) -> list[list[Case]]:
        """The cases of each cluster's first `limit` queries, one query of every cluster to a round.

        Queries come in a seeded random order and clusters take turns, so a run that stops early is a balanced sample.
        """
        return take_turns(self._cases_by_query(cluster, limit) for cluster in self.benchmark.clusters)

    def schedule(self, limit: int | None = None) -> Timetable[Case]:
        """The same cases, for a run that may stop early."""
        return Timetable([self._blocks(cluster, limit) for cluster in self.benchmark.clusters])

    def as_scored(self, trials: Iterable[Trial]) -> Iterable[Trial]:
        """A run's stored trials, as they count."""
        return self.offers.as_scored(trials, self.seed) if self.offers else trials

    def _blocks(self, cluster: Cluster, limit: int | None) -> list[list[Case]]:
        numbers = self._shuffled(cluster, len(cluster.queries[:limit]))
        squares = [self._square(cluster, number) for number in numbers]
        return in_blocks(zip(squares, self._cases_by_query(cluster, limit), strict=True))

    def _square(self, cluster: Cluster, number: int) -> tuple[int, ...] | None:
        """Tells the two squares of an alternating design apart, by their first orders."""
        return self._orders(cluster, number)[0] if self.ordering == "alternating" else None

    def _orders(self, cluster: Cluster, number: int) -> list[tuple[int, ...]]:
        return orders(len(cluster.tools), self.ordering, self.seed, cluster.id, query=number)

    def _cases_by_query(self, cluster: Cluster, limit: int | None) -> Iterator[list[Case]]:
        queries = cluster.queries[:limit]

        # Repeats of a query are separate trials but not separate evidence, so they share the first one's id.
        query_ids: dict[str, str] = {}
        for number, query in enumerate(queries):
            query_ids.setdefault(str(query), f"{cluster.id}/{number}")

        for number in self._shuffled(cluster, len(queries)):
            cases = self._in_every_order(cluster, number, query_ids[str(queries[number])])
            yield self._edited(cases, cluster)

    def _shuffled(self, cluster: Cluster, queries: int) -> list[int]:
        """The numbers of the queries. Two that balance each other's orders stay together."""
        together = 2 if self.ordering == "alternating" else 1
        starts = stream(self.seed, "queries", cluster.id).permutation(range(0, queries, together))
        return [number for start in starts.tolist() for number in range(start, min(start + together, queries))]

    def _in_every_order(self, cluster: Cluster, number: int, query_id: str) -> list[Case]:
        messages = messages_of(cluster.queries[number], self.system_prompt)
        return [
            Case(
                key=f"{cluster.id}/{number}/{rotation}",
                messages=messages,
                tools=cluster.offered(order),
                group=cluster.id,
                query_id=query_id,
                rotation=rotation,
                any_script=bool(self.any_script),
            )
            for rotation, order in enumerate(self._orders(cluster, number))
        ]

    def _edited(self, cases: list[Case], cluster: Cluster) -> list[Case]:
        """The cases as the perturbation, and then the mitigation or the search, leave them."""
        if self.perturbation:
            own_tools = {tool.id for tool in cluster.tools}
            cases = [self.perturbation(case, own_tools) for case in cases]
        if self.offers:
            cases = [self.offers(case) for case in cases]
        if self.retrieved:
            cases = self.retrieved.narrowed(cases, cluster.tools)

        merged = self.offers.merged if self.offers else None
        stand_ins = merged.stand_ins(cluster) if merged else {}
        return [with_sent_names(case, cluster.offered(), stand_ins) for case in cases]


def _perturbation_to_json(edit: Perturbation) -> StoredPerturbation:
    stored: StoredPerturbation = {
        "kind": edit.kind,
        "seed": edit.seed,
        "targets": edit.targets,
        "thorough": edit.thorough,
    }
    if edit.spares_job_words and edit.rewords:
        stored["spares_job_words"] = True
    return stored


def _perturbation_from_json(stored: StoredPerturbation) -> Perturbation:
    edit = Perturbation(**stored)
    is_first_release = edit.rewords and "spares_job_words" not in stored
    return replace(edit, spares_job_words=False) if is_first_release else edit
