"""Early stopping on the study's recorded selections: the calls that it takes, and how near it gets to the full run."""

import json
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

import cyclopts
import numpy as np

from benchmarks.choosers import Plan, audited, covers, plans
from toolbench.bias.stopping import StopRule
from toolbench.bias.tally import Ints
from toolbench.core.stats import Floats

MODELS = ("chatgpt_no_func", "chatgpt_4", "claude", "gemini", "deepseek", "toolllama", "qwen-235b")
_RUNS = ("", "-2", "-3")
_CLUSTERS, _QUERIES, _TOOLS = 10, 100, 5
_NO_PICK = -1


class Replayed(NamedTuple):
    """An audit that stopped early, beside the full run."""

    calls: int
    full: float  # δ_API
    agrees: bool  # on the provider verdict
    covers: bool  # the interval of δ_API holds the full run's value
    error: float  # in δ_model


def replay(path: Path, seeds: int, rule: StopRule) -> list[Replayed]:
    """Each seed asks the queries in another sequence."""
    recorded = _recorded_tools(path)
    designs = [plans(_CLUSTERS, _QUERIES, _TOOLS, "cycle", seed) for seed in range(seeds)]
    full = audited(designs[0], _picks(recorded, designs[0]), StopRule()).scores
    if not (full["delta_api"] and full["delta_model"]):
        raise SystemExit(f"{path} holds no pick")

    replays = []
    for planned in designs:
        early, calls = audited(planned, _picks(recorded, planned), rule)
        measured = early["delta_model"]["value"] if early["delta_model"] else np.nan
        replays.append(
            Replayed(
                calls=calls,
                full=full["delta_api"]["value"],
                agrees=early["verdict"]["provider"] == full["verdict"]["provider"],
                covers=covers(early["delta_api"], full["delta_api"]["value"]),
                error=abs(measured - full["delta_model"]["value"]),
            )
        )
    return replays


def _recorded_tools(path: Path) -> Ints:
    """Clusters × queries × rotations, which is how the study numbered its trials."""
    tools = np.full(_CLUSTERS * _QUERIES * _TOOLS, _NO_PICK)
    for trial, _, endpoint, *_ in json.loads(path.read_bytes()):
        tools[trial - 1] = endpoint - 1 if endpoint else _NO_PICK
    return tools.reshape(_CLUSTERS, _QUERIES, _TOOLS)


def _picks(recorded: Ints, planned: Sequence[Plan]) -> list[Floats]:
    picks = []
    for tools, plan in zip(recorded, planned, strict=True):
        rotations = plan.orders[:, 0]
        picks.append((plan.orders == tools[plan.queries, rotations][:, None]).astype(float))
    return picks


def main(study: Path, seeds: int = 5, precision: float | None = None) -> None:
    """STUDY is a checkout of thierry123454/tool-selection-bias. Without a precision, a run waits for its verdict."""
    rule = StopRule(precision) if precision else StopRule(until="verdict")
    folder = study / "4_gather_and_visualize_data" / "selection_stats"
    print("| Recorded model | δ_API | Median calls | Most calls | Same verdict | Covers | Largest error in δ_model |")

    everything = []
    for model in MODELS:
        replays = []
        for run in _RUNS:
            replays += replay(folder / f"api_selection_stats_{model}{run}.json", seeds, rule)
        print(_row(model, replays), flush=True)
        everything += replays
    print(_row("all", everything))


def _row(name: str, replays: Sequence[Replayed]) -> str:
    calls = [each.calls for each in replays]
    cells = [
        name,
        f"{fmean(each.full for each in replays):.3f}",
        f"{median(calls):,.0f}",
        f"{max(calls):,}",
        f"{sum(each.agrees for each in replays)} of {len(replays)}",
        f"{sum(each.covers for each in replays)} of {len(replays)}",
        f"{max(each.error for each in replays):.3f}",
    ]
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    cyclopts.run(main)
