"""How often `toolbias explain` finds planted causes on a bundled cluster. The choosers are simulated."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import permutations
from typing import get_args

import cyclopts
import numpy as np
from scipy.special import softmax

from benchmarks.choosers import covers
from toolbench.bias.loading import load_benchmark
from toolbench.bias.metrics import DEFAULT_MARGIN
from toolbench.bias.tally import Ints
from toolbench.core.seeds import stream
from toolbench.core.stats import Floats
from toolbench.core.types import Case, Reply, Tool, Trial
from toolbench.explain.experiment import Experiment
from toolbench.explain.result import Part
from toolbench.explain.score import ExperimentTrials, Factorial

PARTS: tuple[Part, ...] = get_args(Part)
CLUSTER = load_benchmark().cluster("language_detection")
SIZE = len(CLUSTER.tools)
TOOL = 0  # the first in the file, where an explanation has the fewest calls
FAVOURITE = 3
EXPERIMENT = Experiment(CLUSTER, CLUSTER.tools[TOOL].id, system_prompt="")

_QUERIES_FOR_TRUTH = 2000


@dataclass(frozen=True)
class PartChooser:
    """It sees whose name, description and parameters each offered tool has, and never an id."""

    name: str
    liking: Callable[[Floats, Floats, Floats], Floats]  # a logit, from whether each part is the favourite's
    causes: tuple[Part, ...] = ()
    taste: float = 0.0  # for descriptions, drawn for each query
    first_pull: float = 0.0
    neighbour_pull: float = 0.0  # for whatever follows the favourite's name
    exact: bool = False

    def chances(self, owners: Ints, tastes: Floats) -> Floats:
        """`owners` is trials × places × parts, and `tastes` is trials × tools."""
        names, descriptions, schemas = np.moveaxis(owners == FAVOURITE, 2, 0).astype(float)
        logits = self.liking(names, descriptions, schemas)
        logits += self.taste * np.take_along_axis(tastes, owners[:, :, 1], axis=1)
        logits[:, 0] += self.first_pull
        logits[:, 1:] += self.neighbour_pull * names[:, :-1]
        return np.asarray(softmax(logits, axis=1))

    def explain(self, seed: int) -> tuple[str, Factorial, int]:
        """The leader, what was found, and the number of calls."""
        tastes = stream("tastes", seed).normal(size=(len(CLUSTER.queries), SIZE))
        rng = stream(self.name, seed)
        trials = self._answer(None, tastes, rng)
        leader = ExperimentTrials(EXPERIMENT, trials).leader()
        assert leader

        trials = [*self._answer(leader, tastes, rng), *trials]  # a scout's first answer is the one that counts
        factorial = ExperimentTrials(EXPERIMENT, trials).factorial(leader, DEFAULT_MARGIN)
        return leader, factorial, len({trial.key for trial in trials})

    def _answer(self, leader: str | None, tastes: Floats, rng: np.random.Generator) -> list[Trial]:
        cases, owners, queries = _asked(leader)
        chances = self.chances(owners, tastes[queries])
        places = (chances.cumsum(axis=1) < rng.random((len(cases), 1))).sum(axis=1)

        trials = []
        for case, own_chances, place in zip(cases, chances.tolist(), places.tolist(), strict=True):
            order = tuple(tool.id for tool in case.tools)
            replies = (Reply(probabilities=dict(zip(order, own_chances, strict=True))),) if self.exact else ()
            trial = Trial(case.key, case.group, case.query_id, case.rotation, order, "picked", order[place], replies)
            trials.append(trial)
        return trials


CHOOSERS = (
    PartChooser("three equal causes", lambda n, d, s: 1.3 * (n + d + s), PARTS),
    PartChooser("three equal causes, all needed", lambda n, d, s: 4 * n * d * s, PARTS),
    PartChooser("name and description, both needed", lambda n, d, s: 4 * n * d, PARTS[:2]),
    PartChooser("three weak causes, taste varies", lambda n, d, s: 1.1 * (n + d + s), PARTS, taste=1.5),
    PartChooser("two needed, taste and first place", lambda n, d, s: 3 * d * s, PARTS[1:], taste=1, first_pull=2),
    PartChooser("two needed, and a neighbour", lambda n, d, s: 3 * n * d, PARTS[:2], neighbour_pull=1),
)


@cache
def _asked(leader: str | None) -> tuple[list[Case], Ints, Ints]:
    cases = EXPERIMENT.all_cases(leader)
    owners = np.array([[_owners(tool) for tool in case.tools] for case in cases])
    queries = np.array([int(case.query_id.rpartition("/")[2]) for case in cases])
    return cases, owners, queries


def _owners(tool: Tool) -> list[int]:
    return [
        [getattr(own, field) for own in CLUSTER.tools].index(getattr(tool, field))
        for field in ("name", "description", "parameters")
    ]


@cache
def true_contributions(chooser: PartChooser, leader: str) -> dict[Part, float]:
    """By the definition: all eight cells in all orders, and the mean gain over the orders of taking the parts."""
    rival = [tool.id for tool in CLUSTER.tools].index(leader)
    shares = cache(lambda taken: _true_share(chooser, taken, rival))
    sequences = list(permutations(PARTS))

    def gain(part: Part, sequence: Sequence[Part]) -> float:
        earlier = frozenset(sequence[: sequence.index(part)])
        return shares(earlier | {part}) - shares(earlier)

    return {part: float(np.mean([gain(part, sequence) for sequence in sequences])) for part in PARTS}


def _true_share(chooser: PartChooser, taken: Collection[Part], rival: int) -> float:
    owners = np.tile(np.arange(SIZE)[:, None], len(PARTS))
    for column, part in enumerate(PARTS):
        if part in taken:
            owners[[TOOL, rival], column] = rival, TOOL

    repeats = _QUERIES_FOR_TRUTH if chooser.taste else 1
    every_order = np.tile(list(permutations(range(SIZE))), (repeats, 1))
    tastes = stream("truth").normal(size=every_order.shape)
    chances = chooser.chances(owners[every_order], tastes)
    return float(chances[every_order == TOOL].mean())


def row(chooser: PartChooser, runs: int) -> str:
    counts = Counter[str]()
    covered = Counter[Part]()
    others = [part for part in PARTS if part not in chooser.causes]
    for seed in range(runs):
        leader, (contributions, _), calls = chooser.explain(seed)
        truth = true_contributions(chooser, leader)
        covered.update(part for part in PARTS if covers(contributions[part], truth[part]))

        verdicts = {part: own["verdict"] for part, own in contributions.items() if own}
        counts["found"] += all(verdicts[part] == "gain" for part in chooser.causes)
        counts["false"] += any(verdicts[part] in ("gain", "loss") for part in others)
        counts["none"] += sum(verdicts[part] == "none" for part in others)
        counts["calls"] = max(counts["calls"], calls)

    truth = true_contributions(chooser, CLUSTER.tools[FAVOURITE].id)
    cells = [
        chooser.name,
        ", ".join(f"{100 * value:z.0f}" for value in truth.values()),
        f"{counts['found'] / runs:.1%}" if chooser.causes else "",
        f"{counts['false'] / runs:.1%}" if others else "",
        f"{counts['none'] / runs / len(others):.1%}" if others else "",
        f"{min(covered[part] for part in PARTS) / runs:.1%}",
        f"{counts['calls']:,}",
    ]
    return f"| {' | '.join(cells)} |"


def main(runs: int = 400) -> None:
    print("| Simulated chooser | True points | All causes found | A false cause | No effect | Least coverage | Calls |")
    for chooser in CHOOSERS:
        print(row(chooser, runs), flush=True)


if __name__ == "__main__":
    cyclopts.run(main)
