"""The four strategies with a simulated agent: python -m benchmarks.strategies [design|held_out] [SEEDS]"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import cyclopts
import numpy as np

from benchmarks.fallible_agent import FallibleAgent, Temper
from toolbench.agents.contest import Contest
from toolbench.agents.run import AgentJob
from toolbench.agents.tables import Tables
from toolbench.agents.tasks import TaskSet, read_task_set
from toolbench.agents.worlds import Half, bundled_files
from toolbench.core.means import mean, rate, rate_difference
from toolbench.core.stats import Floats
from toolbench.inference.search.methods import DEFAULT_METHODS, parse_method
from toolbench.inference.setting import SearchSetting
from toolbench.models.prompts import system_prompt
from toolbench.report.numbers import starred, with_interval
from toolbench.runner.options import RunOptions

TEMPERS = {
    "as described": Temper(),
    "careless: twice the slips": Temper(0.2, 0.2, 0.1, 0.08, 0.08, 0.5),
    "deaf: it never heeds what was tried": replace(Temper(), heeds=0),
    "a perfect ranker": replace(Temper(), ranks_right=1),
}


def compare(
    split: Half, temper: Temper, seeds: int, methods: Sequence[str] = DEFAULT_METHODS
) -> dict[str, dict[str, list[float]]]:
    """For each method and measure, the figure for each task, averaged over the seeds."""
    tasks = read_task_set(bundled_files(split))
    runs = [run_once(tasks, FallibleAgent(tasks.worlds, temper, seed), methods) for seed in range(seeds)]

    averaged: dict[str, dict[str, list[float]]] = {}
    for name, measures in runs[0].items():
        averaged[name] = {}
        for measure in measures:
            by_seed = [run[name][measure] for run in runs]
            averaged[name][measure] = np.mean(by_seed, axis=0).tolist()
    return averaged


def run_once(tasks: TaskSet, agent: FallibleAgent, methods: Sequence[str]) -> dict[str, dict[str, Floats]]:
    setting = SearchSetting(system_prompt("base"), tasks.limits, Tables(tasks.worlds))
    with TemporaryDirectory() as folder:
        job = AgentJob(agent, Path(folder), tasks, [parse_method(name) for name in methods], setting)
        job.run(RunOptions(concurrency=1, progress=False))
        contest = Contest([job.folder])

    found = {}
    for entrant in contest.entrants:
        measures: dict[str, Floats] = {str(name): scores for name, scores in entrant.scores.items()}
        measures["queries"] = np.array([answer.queries for answer in entrant.answers.values()])
        found[entrant.name] = measures
    return found


def main(split: Half = "held_out", seeds: int = 10) -> None:
    worlds = [task.group for task in read_task_set(bundled_files(split)).tasks]
    for label, temper in TEMPERS.items():
        found = compare(split, temper, seeds)
        print(f"\nSimulated agent, {label}. {len(worlds)} {split} tasks × {seeds} seeds; intervals over worlds.")
        print("| Method | Solve rate | Pass rate | Give-up rate | Queries |")
        for name, each in found.items():
            rates = [rate(each[key], worlds).to_json() for key in ("solve_rate", "pass_rate", "give_up_rate")]
            queries = mean(each["queries"], worlds, 0, np.inf).to_json()
            print(f"| {name} | {' | '.join(map(with_interval, rates))} | {with_interval(queries, 1)} |")

        ours = found["Triage"]
        gain = rate_difference(found["DFS_w2"]["solve_rate"], ours["solve_rate"], worlds)
        extra_by_task = np.subtract(ours["queries"], found["DFS_woFilter_w2"]["queries"])
        extra = mean(extra_by_task, worlds, -np.inf, np.inf)
        print(f"Triage less ranked DFS, solve rate: {starred(gain.to_json())}")
        print(f"Triage less DFSDT, queries: {starred(extra.to_json(), 1)}")


if __name__ == "__main__":
    cyclopts.run(main)
