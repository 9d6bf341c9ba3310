"""The searches of a run: of the catalogue as it is, with its clusters merged, and both again with stuffing."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple, Self

from toolbench.bias.design import Design
from toolbench.bias.history import request_of
from toolbench.bias.retrieval.catalogue import SearchedCatalogue
from toolbench.core.seeds import stream
from toolbench.core.types import Case
from toolbench.formats.conversation import last_request

_STUFFED_QUERIES = 5  # so few that an embedding model still reads them all


class Listing(NamedTuple):
    """One form of the catalogue."""

    log: str
    is_merged: bool
    is_stuffed: bool


PLAIN = Listing("trials", is_merged=False, is_stuffed=False)
MERGED = Listing("merged", is_merged=True, is_stuffed=False)
STUFFED = Listing("stuffed", is_merged=False, is_stuffed=True)
STUFFED_AND_MERGED = Listing("stuffed_merged", is_merged=True, is_stuffed=True)
ALTERED = (MERGED, STUFFED, STUFFED_AND_MERGED)


class Stuffer(NamedTuple):
    """The tool of a cluster that adds likely queries to its description."""

    tool: str
    queries: tuple[str, ...]


@dataclass(frozen=True)
class SearchPlan:
    queries: list[list[Case]]  # each one in all its orders
    stuffers: Mapping[str, Stuffer]  # by cluster

    @classmethod
    def of(cls, design: Design, limit: int | None) -> Self:
        by_query: dict[str, list[Case]] = {}
        for case in chain(*replace(design, retrieved=None).rounds(limit)):
            by_query.setdefault(case.query_id, []).append(case)

        # A repeated query then begins with the same case, whatever the limit.
        queries = [sorted(cases, key=lambda case: (len(case.key), case.key)) for cases in by_query.values()]
        return cls(queries, dict(_stuffers(design)))

    def cases(self, listing: Listing) -> list[Case]:
        return [case for query in self.queries for case in self.cases_of(query, listing)]

    def cases_of(self, query: list[Case], listing: Listing) -> list[Case]:
        """A merged cluster has no order to vary. Stuffing is judged on the queries that it does not hold."""
        if listing.is_stuffed:
            stuffer = self.stuffers.get(query[0].group)
            if not stuffer or last_request(query[0].messages) in stuffer.queries:
                return []
        return query[:1] if listing.is_merged else query

    def catalogue(self, plain: SearchedCatalogue, listing: Listing) -> SearchedCatalogue:
        catalogue = plain
        if listing.is_stuffed:
            additions = [(cluster, tool, " ".join(queries)) for cluster, (tool, queries) in self.stuffers.items()]
            catalogue = catalogue.with_additions(additions)
        return catalogue.merged() if listing.is_merged else catalogue


def _stuffers(design: Design) -> Iterator[tuple[str, Stuffer]]:
    """Drawn by lot from the whole benchmark, so that neither the results nor a limit decide them."""
    for cluster in design.benchmark.clusters:
        requests = list(dict.fromkeys(map(request_of, cluster.queries)))
        size = min(_STUFFED_QUERIES, len(requests) // 2)
        if not size:
            continue

        lot = stream(design.seed, "stuffing", cluster.id)
        tool = cluster.tools[int(lot.integers(len(cluster.tools)))]
        drawn = lot.choice(len(requests), size, replace=False).tolist()
        yield cluster.id, Stuffer(tool.id, tuple(requests[number] for number in drawn))
