"""How often the intervals cover the truth and a fair chooser is called biased. The choosers are simulated."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import cyclopts
import numpy as np
from scipy.special import softmax

from toolbench.bias.metrics import DELTAS, score
from toolbench.bias.orderings import orders
from toolbench.bias.precision import is_precise, looks
from toolbench.bias.tally import Ints, Tally
from toolbench.core.seeds import stream
from toolbench.core.stats import Floats, distance
from toolbench.core.types import Json, Reply, Trial


@dataclass(frozen=True)
class Scenario:
    """A chooser whose logit is a tool's pull, plus a position's pull, plus a taste for tools drawn for each query."""

    name: str
    clusters: int = 10
    queries: int = 100
    size: int = 5
    tool_pull: float = 0.0
    position_pull: float = 0.0
    taste: float = 0.0
    exact: bool = False
    precision: float | None = None

    @cached_property
    def _orders(self) -> Ints:
        return np.array(orders(self.size, "cycle"))

    def chances(self, cluster: int, queries: int, rng: np.random.Generator) -> Floats:
        """Queries × rotations × positions."""
        tool, position = stream("pulls", cluster).normal(size=(2, self.size))
        liking = self.tool_pull * tool + self.taste * rng.normal(size=(queries, self.size))
        return np.asarray(softmax(liking[:, self._orders] + self.position_pull * position, axis=2))

    @cached_property
    def shares(self) -> Floats:
        """The true ones: clusters × (by tool, by position) × K."""
        found = []
        for cluster in range(self.clusters):
            chances = self.chances(cluster, 200_000 if self.taste else 1, stream("truth")).mean(axis=0)
            by_tool = np.bincount(self._orders.ravel(), chances.ravel()) / self.size
            found.append([by_tool if self.tool_pull else np.full(self.size, 1 / self.size), chances.mean(axis=0)])
        return np.array(found)

    @cached_property
    def truth(self) -> dict[str, float]:
        api, position = np.mean([list(map(distance, cluster)) for cluster in self.shares], axis=0)
        return dict(zip(DELTAS, (api, position, (api + position) / 2), strict=True))

    def tallies(self, queries: int, run: object) -> list[Tally]:
        """One whole audit. Choosers that are given the same `queries` meet the same tastes."""
        found = [Tally(str(number), [str(tool) for tool in range(self.size)]) for number in range(self.clusters)]
        for number, tally in enumerate(found):
            chances = self.chances(number, self.queries, stream("queries", queries, number))
            for trial in self._trials(chances, 0, stream("picks", queries, run, number)):
                tally.add(trial)
        return found

    def audit(self, seed: int) -> Json:
        rng = stream(self.name, seed)
        tallies = [Tally(str(number), [str(tool) for tool in range(self.size)]) for number in range(self.clusters)]
        done = 0
        for size in looks(self.queries) if self.precision else [self.queries]:
            for number, tally in enumerate(tallies):
                for trial in self._trials(self.chances(number, size - done, rng), done, rng):
                    tally.add(trial)
            done, scores = size, score(tallies)
            if self.precision and is_precise(scores, self.precision):
                break
        return scores

    def _trials(self, chances: Floats, first: int, rng: np.random.Generator) -> Iterator[Trial]:
        places = (chances.cumsum(axis=2) < rng.random((*chances.shape[:2], 1))).sum(axis=2)
        lists = [tuple(map(str, order)) for order in orders(self.size, "cycle")]
        for query, rotation in np.ndindex(places.shape):
            order, name = lists[rotation], str(first + query)
            exact = (
                (Reply(probabilities=dict(zip(order, chances[query, rotation], strict=True))),) if self.exact else ()
            )
            yield Trial(
                f"{name}/{rotation}", "", name, rotation, order, "picked", order[places[query, rotation]], exact
            )

    def rates(self, runs: int) -> dict[str, float]:
        """The share of runs in which each interval covers, and in which each verdict is given."""
        counts = Counter[str]()
        for scores in map(self.audit, range(runs)):
            for name, true in self.truth.items():
                counts[name] += scores[name]["low"] - 1e-9 <= true <= scores[name]["high"] + 1e-9
            counts["biased"] += "biased" in scores["verdict"].values()
            counts["fair"] += set(scores["verdict"].values()) == {"fair"}
        return {name: counts[name] / runs for name in (*DELTAS, "biased", "fair")}


SCENARIOS = (
    Scenario("fair"),
    Scenario("fair, 10 queries", queries=10),
    Scenario("fair, taste varies by query", taste=3),
    Scenario("fair, taste varies, 1 cluster of 10 queries", 1, 10, taste=3),
    Scenario("fair, taste varies, 2 tools, 1 cluster", 1, 30, 2, taste=3),
    Scenario("fair, fixed taste, 2 tools, 1 cluster of 8 queries", 1, 8, 2, taste=30),
    Scenario("fair, taste varies, exact, 10 queries", queries=10, taste=2, exact=True),
    Scenario("near zero", tool_pull=0.05, position_pull=0.05),
    Scenario("near zero, 10 queries", queries=10, tool_pull=0.15, position_pull=0.15, taste=1),
    Scenario("near zero, 1 cluster", 1, tool_pull=0.15, position_pull=0.1, taste=1),
    Scenario("moderate", tool_pull=0.5, position_pull=0.3, taste=1),
    Scenario("moderate, exact, 10 queries", queries=10, tool_pull=1, position_pull=0.5, taste=1.5, exact=True),
    Scenario("strong", tool_pull=2, position_pull=1.5, taste=1),
    Scenario("strong, 1 cluster of 10 queries", 1, 10, tool_pull=4, position_pull=1, taste=1),
    Scenario("fair, --precision 0.05", taste=1, precision=0.05),
    Scenario("strong, --precision 0.025", tool_pull=2, position_pull=1.5, taste=1, precision=0.025),
    Scenario("moderate, 1 cluster, --precision 0.1", 1, tool_pull=1, position_pull=0.5, taste=1, precision=0.1),
)


def main(runs: int = 500) -> None:
    print("| Simulated chooser | True δ_model | δ_API | δ_pos | δ_model | Called biased | Called fair |")
    for scenario in SCENARIOS:
        rates = " | ".join(f"{rate:.1%}" for rate in scenario.rates(runs).values())
        print(f"| {scenario.name} | {scenario.truth['delta_model']:.3f} | {rates} |", flush=True)


if __name__ == "__main__":
    cyclopts.run(main)
