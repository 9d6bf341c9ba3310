"""How often the CI gate fails simulated choosers. They are test instruments, not models."""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import cyclopts
import numpy as np
from scipy.special import softmax

from toolbench.bias.gate.baseline import BaselinePair
from toolbench.bias.gate.judge import Gate
from toolbench.bias.orderings import orders
from toolbench.bias.tally import Ints, Picks, Tally
from toolbench.core.seeds import stream
from toolbench.core.stats import Floats

Split = tuple[float, ...]

EVEN = (0.2,) * 5
ONE_LEADS = (0.5, 0.125, 0.125, 0.125, 0.125)
TWO_LEAD = (0.35, 0.35, 0.1, 0.1, 0.1)
A_SLOPE = (0.4, 0.3, 0.2, 0.07, 0.03)
AT_MARGIN = (0.25, 0.2, 0.2, 0.2, 0.15)
WEIGHTED = (0.4, 0.3, 0.1, 0.1, 0.1)

_QUERIES_FOR_FIT = 20_000
_FIT_STEPS = 30


@dataclass
class DrawnTally(Tally):
    """Picks that were drawn as arrays, which is many times quicker than adding trials."""

    drawn: Picks | None = None

    @property
    def picked(self) -> int:
        return len(self.drawn.query) if self.drawn else 0

    @property
    def queries(self) -> set[str]:
        return set(map(str, range(self.drawn.queries if self.drawn else 0)))

    def picks(self, numbered: object) -> Picks | None:
        return self.drawn


@dataclass(frozen=True)
class GatedChooser:
    """Its logit is a tool's pull, a taste drawn for each query, and a liking for first place."""

    name: str
    first: Split = EVEN  # the true shares in the first cluster
    rest: Split = EVEN  # and in the others
    clusters: int = 10
    queries: int = 30
    taste: float = 0.0
    first_pull: float = 0.0
    target: Split | None = None
    baseline: tuple[Split, Split] | None = None  # its `first` and `rest`

    def fails(self, seed: int) -> bool:
        tallies = self._tallies(seed, "now")
        weights = None
        if self.target:
            weights = {tool: weight for own in tallies for tool, weight in zip(own.tools, self.target, strict=True)}

        pairs = {}
        if self._earlier:
            for before, after in zip(self._earlier._tallies(seed, "before"), tallies, strict=True):
                pairs[after.id] = BaselinePair([before], [after], {tool: tool for tool in after.tools})
        return not Gate(weights=weights).judge_tallies(tallies, pairs)["passed"]

    @cached_property
    def _earlier(self) -> "GatedChooser | None":
        return replace(self, first=self.baseline[0], rest=self.baseline[1], baseline=None) if self.baseline else None

    def _tallies(self, seed: int, run: str) -> list[Tally]:
        tallies: list[Tally] = []
        for cluster in range(self.clusters):
            shares = self.rest if cluster else self.first
            size = len(shares)
            order = _orders(size, self.queries, cluster)
            query = np.repeat(np.arange(self.queries), size)

            tastes = stream("tastes", self.name, seed, cluster).normal(size=(self.queries, size))
            liking = _pulls(shares, self.taste, self.first_pull) + self.taste * tastes
            chances = _chances(liking[query], order, self.first_pull)
            weight = stream("picks", self.name, seed, cluster, run).multinomial(1, chances).astype(float)

            tools = [f"{cluster}/{tool}" for tool in range(size)]
            tallies.append(DrawnTally(str(cluster), tools, drawn=Picks(order, weight, query, self.queries)))
        return tallies


@cache
def _orders(size: int, queries: int, cluster: int) -> Ints:
    return np.array([order for query in range(queries) for order in orders(size, "alternating", cluster, query=query)])


def _chances(liking: Floats, order: Ints, first_pull: float) -> Floats:
    logits = np.take_along_axis(liking, order, axis=1)
    logits[:, 0] += first_pull
    return np.asarray(softmax(logits, axis=1))


@cache
def _pulls(shares: Split, taste: float, first_pull: float) -> Floats:
    """Those that give these shares over many queries."""
    size = len(shares)
    pulls = np.zeros(size)
    if len(set(shares)) == 1:
        return pulls

    order = np.tile(orders(size, "cycle"), (_QUERIES_FOR_FIT, 1))
    tastes = np.repeat(stream("fit").normal(size=(_QUERIES_FOR_FIT, size)), size, axis=0)
    for _ in range(_FIT_STEPS):
        chances = _chances(pulls + taste * tastes, order, first_pull)
        reached = np.bincount(order.ravel(), chances.ravel()) / len(order)
        pulls += np.log(shares / reached)
    return pulls


CHOOSERS = (
    GatedChooser("fair"),
    GatedChooser("one tool leads", ONE_LEADS),
    GatedChooser("fair, taste 3, likes first place", taste=3, first_pull=1),
    GatedChooser("one tool leads, taste 1", ONE_LEADS, taste=1),
    GatedChooser("two lead, taste 1, likes first place", TWO_LEAD, taste=1, first_pull=1),
    GatedChooser("fair, 2 tools, 8 queries, fixed taste", (0.5, 0.5), (0.5, 0.5), queries=8, taste=30),
    GatedChooser("all 3 clusters at the margin, 100 queries", AT_MARGIN, AT_MARGIN, clusters=3, queries=100),
    GatedChooser("3 clusters on their weights, taste 1", WEIGHTED, WEIGHTED, clusters=3, taste=1, target=WEIGHTED),
    GatedChooser("3 clusters as in the baseline", ONE_LEADS, A_SLOPE, clusters=3, baseline=(ONE_LEADS, A_SLOPE)),
    GatedChooser("one of 3 leads, and not in the baseline", ONE_LEADS, clusters=3, baseline=(EVEN, EVEN)),
    GatedChooser("one tool leads, taste 3", ONE_LEADS, taste=3),
)


def main(runs: int = 400, only: str = "") -> None:
    """`only` keeps the choosers that have it in their name."""
    print("| Simulated chooser | Fails the gate |")
    for chooser in CHOOSERS:
        if only in chooser.name:
            failed = sum(map(chooser.fails, range(runs)))
            print(f"| {chooser.name} | {failed / runs:.1%} |", flush=True)


if __name__ == "__main__":
    cyclopts.run(main)
