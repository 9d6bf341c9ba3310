"""How often the intervals cover the truth and a fair chooser is called biased. The choosers are simulated."""

from collections import Counter

import cyclopts

from benchmarks.choosers import Scenario, covers
from toolbench.bias.metrics import DELTAS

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


def rates(scenario: Scenario, runs: int) -> dict[str, float]:
    """The share of runs in which each interval covers, and in which each verdict is given."""
    counts = Counter[str]()
    for seed in range(runs):
        scores = scenario.audit(seed)
        for name in DELTAS:
            counts[name] += covers(scores[name], scenario.truth[name])

        verdicts = set(scores["verdict"].values())
        counts["biased"] += "biased" in verdicts
        counts["fair"] += verdicts == {"fair"}
    return {name: times / runs for name, times in counts.items()}


def main(runs: int = 500) -> None:
    print("| Simulated chooser | True δ_model | δ_API | δ_pos | δ_model | Called biased | Called fair |")
    for scenario in SCENARIOS:
        cells = " | ".join(f"{rate:.1%}" for rate in rates(scenario, runs).values())
        print(f"| {scenario.name} | {scenario.truth['delta_model']:.3f} | {cells} |", flush=True)


if __name__ == "__main__":
    cyclopts.run(main)
