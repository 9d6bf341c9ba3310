"""What becomes of the calls under a Balancer, beside turns that are blind to them. The models are scripted."""

import logging
import random
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import cycle

import cyclopts

from toolbench.balance import Balancer

_ACCEPTANCE = {"a": 1.0, "b": 0.9, "c": 0.5, "d": 0.4, "e": 0.3}
_PERIODS = ((0, 100), (100, 500), (500, 1000))  # of requests

_Chooser = Callable[[Sequence[str]], str | None]


def main(seeds: int = 20) -> None:
    logging.disable(logging.WARNING)
    print(f"Lost calls, over {seeds} seeds, where a model accepts five lone tools at {list(_ACCEPTANCE.values())}:")
    for label, is_told in (("Blind turns", False), ("With the calls known", True)):
        runs = [_declining(seed, is_told) for seed in range(seeds)]
        cells = []
        for start, end in _PERIODS:
            lost = sum(run[start:end].count(None) for run in runs)
            cells.append(f"{lost / (end - start) / seeds:.0%} of requests {start + 1} to {end}")
        print(f"| {label} | {' | '.join(cells)} |")

    print("The widest gap between three tools' calls, where every third of 90 requests needs one:")
    for label, is_told in (("Blind turns", False), ("With the calls known", True)):
        print(f"| {label} | {max(_gap_in_mixed_traffic(seed, is_told) for seed in range(seeds))} of 30 calls |")


def _declining(seed: int, is_told: bool) -> list[str | None]:
    lot = random.Random(seed)

    def choose(names: Sequence[str]) -> str | None:
        best = max(names, key=_ACCEPTANCE.__getitem__)
        return best if lot.random() < _ACCEPTANCE[best] else None

    balancer = Balancer([_ACCEPTANCE], seed=seed)
    return [_ask(balancer, list(_ACCEPTANCE), choose, is_told) for _ in range(_PERIODS[-1][1])]


def _gap_in_mixed_traffic(seed: int, is_told: bool) -> int:
    needs_a_tool = cycle([True, False, False])

    def choose(names: Sequence[str]) -> str | None:
        return names[0] if next(needs_a_tool) else None

    names = ["a", "b", "c"]
    balancer = Balancer([names], seed=seed)
    calls = Counter(_ask(balancer, names, choose, is_told) for _ in range(90))
    return max(calls[name] for name in names) - min(calls[name] for name in names)


def _ask(balancer: Balancer, names: Sequence[str], choose: _Chooser, is_told: bool) -> str | None:
    offered = balancer.select([{"name": name} for name in names])
    called = choose([tool["name"] for tool in offered])
    if called and is_told:
        balancer.record(called)
    return called


if __name__ == "__main__":
    cyclopts.run(main)
