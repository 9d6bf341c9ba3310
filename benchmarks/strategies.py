"""The four strategies with a simulated agent: python -m benchmarks.strategies [design|held_out] [SEEDS]"""

import sys
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.fallible_agent import FallibleAgent, Temper
from toolbench.agents.run import Contest
from toolbench.agents.score import Results
from toolbench.agents.tasks import read_task_set
from toolbench.agents.worlds import Half, Tables, bundled_files
from toolbench.core.means import mean, rate, rate_difference
from toolbench.inference.search.methods import DEFAULT_METHODS, parse_method
from toolbench.inference.search_job import Setting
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
    tasks, parsed = read_task_set(bundled_files(split)), list(map(parse_method, methods))
    setting, runs = Setting(system_prompt("base"), tasks.limits, Tables(tasks.worlds)), []
    for seed in range(seeds):
        with TemporaryDirectory() as folder:
            agent = FallibleAgent(tasks.worlds, temper, seed)
            Contest(agent, tasks, parsed, setting, Path(folder)).run(RunOptions(concurrency=1, progress=False))
            runs.append(
                {
                    entrant.name: {**entrant.scores, "queries": np.array([a.queries for a in entrant.answers.values()])}
                    for entrant in Results(Path(folder)).entrants
                }
            )
    return {
        name: {key: np.mean([run[name][key] for run in runs], axis=0).tolist() for key in measures}
        for name, measures in runs[0].items()
    }


def main(split: Half, seeds: int) -> None:
    worlds = [task.group for task in read_task_set(bundled_files(split)).tasks]
    for label, temper in TEMPERS.items():
        found = compare(split, temper, seeds)
        print(f"\nSimulated agent, {label}. {len(worlds)} {split} tasks × {seeds} seeds; intervals over worlds.")
        print("| Method | Solve rate | Pass rate | Give-up rate | Queries |")
        for name, each in found.items():
            rates = (asdict(rate(each[key], worlds)) for key in ("solve_rate", "pass_rate", "give_up_rate"))
            queries = with_interval(asdict(mean(each["queries"], worlds, 0, np.inf)), 1)
            print(f"| {name} | {' | '.join(map(with_interval, rates))} | {queries} |")
        ours, extra = found["Triage"], np.subtract(found["Triage"]["queries"], found["DFS_woFilter_w2"]["queries"])
        gain = rate_difference(found["DFS_w2"]["solve_rate"], ours["solve_rate"], worlds)
        print(f"Triage less ranked DFS, solve rate: {starred(asdict(gain))}")
        print(f"Triage less DFSDT, queries: {starred(asdict(mean(extra, worlds, -np.inf, np.inf)), 1)}")


if __name__ == "__main__":
    main("design" if "design" in sys.argv else "held_out", int(sys.argv[2]) if len(sys.argv) > 2 else 10)
