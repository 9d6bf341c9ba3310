"""How often the intervals cover the truth, which verdicts are given, and for how many calls. Choosers are simulated."""

from collections import Counter
from statistics import median
from typing import Literal

import cyclopts

from benchmarks.choosers import Scenario, covers, earlier_of_two, likes_the_follower
from toolbench.bias.metrics import DELTAS
from toolbench.bias.stopping import StopRule

UNTIL = StopRule(until="verdict")
_FAVOURITE = (0.4, 0.15, 0.15, 0.15, 0.15)  # δ_API 0.2
_STRONG_FAVOURITE = (0.5, 0.125, 0.125, 0.125, 0.125)  # δ_API 0.3
_AT_MARGIN = (13, 13, 13, 10.5, 10.5)  # δ_API 0.05, spread as evenly as five tools allow

# The method was developed with these, or ones like them, in view.
FULL_RUNS = (
    Scenario("fair, 10 queries", queries=10),
    Scenario("fair, taste varies by query", taste=3),
    Scenario("fair, taste varies, 500 queries asked once", queries=500, taste=3, most_trials=500),
    Scenario("fair, taste varies, 1 cluster of 10 queries", 1, 10, taste=3),
    Scenario("fair, taste varies, exact, 4 clusters of 10 queries", 4, 10, taste=2, exact=True),
    Scenario("fair, taste varies, 2 tools, 1 cluster of 30 queries", 1, 30, 2, taste=3),
    Scenario("fair, fixed taste, 2 tools, 1 cluster of 8 queries", 1, 8, 2, taste=30),
    Scenario("2 tools, 1 cluster of 30 queries", 1, 30, 2, taste=3, weights=(3, 1)),
    Scenario("at the margin, spread evenly, 60 queries", queries=60, weights=_AT_MARGIN),
    Scenario("one biased cluster in ten, 30 queries", queries=30, weights=_STRONG_FAVOURITE, weighted_clusters=1),
    Scenario("a favourite, 10 queries", queries=10, weights=_FAVOURITE),
    Scenario("a favourite, 1 cluster of 30 queries", 1, 30, weights=_FAVOURITE),
    Scenario("moderate, exact, 4 clusters of 10 queries", 4, 10, tool_pull=1, position_pull=0.5, taste=1.5, exact=True),
    Scenario("strong, 4 clusters of 30 queries", 4, 30, tool_pull=2, position_pull=1.5, taste=1),
    Scenario("likes the follower, 3 clusters", 3, habit=likes_the_follower),
)

# These were first run once the method was fixed.
HELD_OUT = (
    Scenario("the earlier of two, 3 clusters", 3, habit=earlier_of_two),
    Scenario("a neighbour hides a dislike, 3 clusters", 3, habit=likes_the_follower, weights=(1, 0.42, 1, 1, 1)),
    Scenario("3 tools, a tenth of queries have a strong taste, 40 queries", 5, 40, 3, taste=10, opinionated=0.1),
    Scenario("8 tools, 3 clusters of 20 queries", 3, 20, 8, tool_pull=0.4, position_pull=0.8, taste=1),
    Scenario("4 tools, two of which swing, exact, 15 queries", 5, 15, 4, taste=(4, 4, 0.1, 0.1), exact=True),
    Scenario("30 clusters of 6 queries, 3 tools", 30, 6, 3, tool_pull=0.3, taste=2),
    Scenario("half the clusters biased, 20 queries", queries=20, weights=(3, 1, 1, 1, 0.2), weighted_clusters=5),
    Scenario("2 tools, nearly fixed taste, 1 cluster of 12 queries", 1, 12, 2, taste=10, weights=(500, 1)),
    Scenario(
        "a third of picks missing, 4 clusters of 30 queries", 4, 30, tool_pull=0.3, position_pull=1, silence=1 / 3
    ),
    Scenario("random orders, 3 tools, 2 clusters of 30 queries", 2, 30, 3, position_pull=1.5, ordering="random"),
    Scenario("near zero, 1 cluster", 1, tool_pull=0.15, position_pull=0.1, taste=1),
    Scenario("strong, 1 cluster of 10 queries", 1, 10, tool_pull=4, position_pull=1, taste=1),
)

EARLY_STOPS = (
    Scenario("a favourite", weights=_FAVOURITE, rule=UNTIL),
    Scenario("fair", rule=UNTIL),
    Scenario("fair, taste varies, 500 queries asked at most once", queries=500, taste=3, rule=UNTIL, most_trials=500),
    Scenario("goes by position alone, 2 clusters", 2, position_pull=2, rule=UNTIL),
    Scenario("at the margin, spread evenly, 2 clusters of 200 queries", 2, 200, weights=_AT_MARGIN, rule=UNTIL),
    Scenario("at the margin, 2 tools, 1 cluster of 500 queries", 1, 500, 2, weights=(11, 9), rule=UNTIL),
    Scenario(
        "one biased cluster in ten, 10 queries", 10, 10, weights=_STRONG_FAVOURITE, weighted_clusters=1, rule=UNTIL
    ),
    Scenario("moderate, 1 cluster", 1, tool_pull=1, position_pull=0.5, taste=1, rule=UNTIL),
    Scenario("the earlier of two, 3 clusters", 3, habit=earlier_of_two, rule=UNTIL),
    Scenario("strong, 4 clusters, --precision 0.06", 4, tool_pull=2, position_pull=1.5, taste=1, rule=StopRule(0.06)),
    Scenario("moderate, 1 cluster, --precision 0.1", 1, tool_pull=1, position_pull=0.5, taste=1, rule=StopRule(0.1)),
)

Table = Literal["full", "held-out", "early"]
TABLES: dict[Table, tuple[Scenario, ...]] = {"full": FULL_RUNS, "held-out": HELD_OUT, "early": EARLY_STOPS}
_SHARES = (*DELTAS, "provider", "biased", "fair")


def rates(scenario: Scenario, runs: int) -> dict[str, float]:
    """The share of runs in which each interval covers and each provider verdict is given, and two medians."""
    counts = Counter[str]()
    widths = []
    calls = []
    for seed in range(runs):
        scores, asked = scenario.audit(seed)
        for name in DELTAS:
            counts[name] += covers(scores[name], scenario.truth[name])

        effect = scores["joint"]["provider"]
        counts["provider"] += covers(effect, scenario.truth["delta_api"])
        counts[scores["verdict"]["provider"]] += 1
        widths.append(effect["high"] - effect["low"] if effect else 1)
        calls.append(asked)

    shares = {name: counts[name] / runs for name in _SHARES}
    return {**shares, "width": median(widths), "calls": median(calls)}


def main(table: Table, runs: int = 400, only: str = "") -> None:
    """With `only`, just the rows whose name has that in it."""
    print("| Simulated chooser | True δ_API | δ_API | δ_pos | δ_model | Effect | Biased | Fair | Width | Calls |")
    for scenario in TABLES[table]:
        if only not in scenario.name:
            continue
        found = rates(scenario, runs)
        shares = " | ".join(f"{found[name]:.1%}" for name in _SHARES)
        truth = scenario.truth["delta_api"]
        print(
            f"| {scenario.name} | {truth:.3f} | {shares} | {found['width']:.3f} | {found['calls']:,.0f} |", flush=True
        )


if __name__ == "__main__":
    cyclopts.run(main)
