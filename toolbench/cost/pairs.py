"""Which differences between configurations are real, on the tasks that both answered."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np

from toolbench.core.means import rate_difference
from toolbench.core.stats import TAIL, Estimate, Floats
from toolbench.cost.per_correct import SCORE, cost_ratio, open_ended
from toolbench.cost.result import AccuracyGap, ConfigurationPair, CostRatio, ScoreRule
from toolbench.cost.stored import GradedRun


class _TaskInScenario(NamedTuple):
    scenario_id: str
    task_id: str


def compare_pairs(runs: Mapping[str, GradedRun], rule: ScoreRule) -> list[ConfigurationPair]:
    """The intervals are widened so that all of one measure hold together (Bonferroni)."""
    means = {label: _task_means(graded, rule) for label, graded in runs.items()}
    pairs = list(combinations(runs, 2))

    compared: list[ConfigurationPair] = []
    for before, after in pairs:
        tasks = [task for task in means[before] if task in means[after]]
        if not tasks:
            continue
        table_before = np.array([means[before][task] for task in tasks])
        table_after = np.array([means[after][task] for task in tasks])
        scenarios = [task.scenario_id for task in tasks]
        tail = TAIL / len(pairs)

        gap = rate_difference(table_before[:, SCORE], table_after[:, SCORE], scenarios, tail)
        ratio = None
        if runs[before].costs and runs[after].costs:
            ratio = cost_ratio(table_before, table_after, scenarios, tail)

        compared.append(
            {
                "before": before,
                "after": after,
                "accuracy": _judged_gap(gap),
                "cpc_ratio": _judged_ratio(ratio) if ratio else None,
            }
        )
    return compared


def _task_means(graded: GradedRun, rule: ScoreRule) -> dict[_TaskInScenario, Floats]:
    """The mean cost and the mean score of each task."""
    repeats = defaultdict(list)
    for each in graded.replies:
        task = _TaskInScenario(each.task.scenario_id, each.task.task_id)
        repeats[task].append([each.cost or 0, each.grade.passes(rule)])
    return {task: np.mean(rows, axis=0) for task, rows in repeats.items()}


def _judged_gap(gap: Estimate) -> AccuracyGap:
    could_be_none = gap.low <= 0 <= gap.high
    return {**gap.to_json(), "real": not could_be_none}


def _judged_ratio(ratio: Estimate) -> CostRatio:
    could_be_even = ratio.low <= 1 <= ratio.high
    return {**open_ended(ratio), "real": not could_be_even}
