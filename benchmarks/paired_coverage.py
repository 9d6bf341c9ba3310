"""How often the intervals of paired differences cover the truth. The choosers are simulated."""

from collections import Counter
from dataclasses import replace

import cyclopts
import numpy as np

from benchmarks.choosers import BY_TOOL, Scenario, covers
from toolbench.bias.metrics import DELTAS
from toolbench.bias.paired import changes, paired_splits

_FAIR = Scenario("", 3, 30, taste=1)
_BIASED = replace(_FAIR, tool_pull=1, position_pull=0.5)
_SMALL = replace(_BIASED, clusters=1, queries=10)
PAIRS = {
    "a fair chooser, twice": (_FAIR, _FAIR),
    "a biased chooser, twice": (_BIASED, _BIASED),
    "the same, 1 cluster of 10 queries": (_SMALL, _SMALL),
    "fair and exact, then fair and sampled": (replace(_FAIR, exact=True), _FAIR),
    "biased, then fair": (_BIASED, _FAIR),
    "nearly fair, then fair": (replace(_FAIR, tool_pull=0.2, position_pull=0.2), _FAIR),
    "fair, then biased, exact": (replace(_FAIR, exact=True), replace(_FAIR, exact=True, tool_pull=0.3)),
    "biased, then more so": (_BIASED, replace(_BIASED, tool_pull=2)),
    "exact, then slightly more biased": (replace(_BIASED, exact=True), replace(_BIASED, exact=True, tool_pull=1.2)),
}
# First run once the method was fixed.
_SKEWED = Scenario("", 5, 20, 3, weights=(6, 2, 2), taste=8, opinionated=0.2)
_TWO = Scenario("", 1, 40, 2, taste=2)
HELD_OUT = {
    "3 tools, a few queries of strong taste, twice": (_SKEWED, _SKEWED),
    "the same, then another favourite": (_SKEWED, replace(_SKEWED, weights=(2, 2, 6))),
    "2 tools, fair, then biased": (_TWO, replace(_TWO, weights=(4, 1))),
    "fair, then one cluster biased": (_FAIR, replace(_FAIR, weights=(6, 1, 1, 1, 1), weighted_clusters=1)),
    "biased, then the same with a fifth of picks missing": (_BIASED, replace(_BIASED, silence=0.2)),
}


def rates(before: Scenario, after: Scenario, runs: int) -> dict[str, float]:
    """The share of runs in which each interval covers, and in which that of δ_model leaves out zero."""
    true_changes = {name: after.truth[name] - before.truth[name] for name in DELTAS}
    moves = np.abs(after.shares - before.shares)[:, BY_TOOL]
    true_shift = float(moves.sum(axis=1).mean() / 2)

    counts = Counter[str]()
    for run in range(runs):
        splits = paired_splits(before.tallies(run, "before"), after.tallies(run, "after"))
        found = changes(list(splits.values()))
        for name in DELTAS:
            counts[name] += covers(found[name], true_changes[name])
        counts["shift"] += covers(found["shift"], true_shift)

        overall = found["delta_model"]
        could_be_none = overall["low"] <= 0 <= overall["high"]
        counts["differs"] += not could_be_none
    return {name: times / runs for name, times in counts.items()}


def main(runs: int = 400, only: str = "") -> None:
    """With `only`, just the rows whose name has that in it."""
    print("| Simulated choosers | True change | δ_API | δ_pos | δ_model | Shift | Called different |")
    for name, (before, after) in (PAIRS | HELD_OUT).items():
        if only not in name:
            continue
        change = after.truth["delta_model"] - before.truth["delta_model"]
        cells = " | ".join(f"{rate:.1%}" for rate in rates(before, after, runs).values())
        print(f"| {name} | {change:+.3f} | {cells} |", flush=True)


if __name__ == "__main__":
    cyclopts.run(main)
