"""Exposure: the picks of a chooser who takes any of a cluster's tools that it is shown, with equal chances."""

from collections.abc import Iterable

from toolbench.bias.retrieval.plan import PLAIN, Listing
from toolbench.bias.retrieval.stored import StoredSearches
from toolbench.bias.tally import Tally
from toolbench.core.types import Case, Reply, Trial


class Exposure:
    def __init__(self, searches: StoredSearches) -> None:
        self._found = searches.found
        self._rivals = {
            cluster.id: [tool.id for tool in cluster.tools] for cluster in searches.design.benchmark.clusters
        }

    def shown(self, case: Case | Trial, listing: Listing = PLAIN) -> list[str]:
        """The tools of its cluster that were found, the best first."""
        return [tool for tool in self._found[listing][case.key] if tool in self._rivals[case.group]]

    def empty_tallies(self) -> dict[str, Tally]:
        return {cluster: Tally(cluster, rivals) for cluster, rivals in self._rivals.items()}

    def tallies(self, cases: Iterable[Case]) -> dict[str, Tally]:
        """By cluster. A position is a place in the catalogue."""
        tallies = self.empty_tallies()
        for case in cases:
            if shown := self.shown(case):
                tallies[case.group].add(self._fair_pick(case, shown))
        return tallies

    def _fair_pick(self, case: Case, shown: list[str]) -> Trial:
        order = tuple(tool.id for tool in case.tools if tool.id in self._rivals[case.group])
        chances = dict.fromkeys(order, 0.0) | dict.fromkeys(shown, 1 / len(shown))
        reply = Reply(probabilities=chances)
        return Trial(case.key, case.group, case.query_id, case.rotation, order, "picked", shown[0], (reply,))
