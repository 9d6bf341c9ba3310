"""Time and peak memory as the work grows: python -m benchmarks.scaling

Each row is a command in a process of its own, timed from start to end.
"""

import json
import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import cyclopts

from toolbench.bias import load_benchmark
from toolbench.bias.clusters import Cluster, ClusterSet
from toolbench.bias.score import open_audit
from toolbench.core.files import write_json
from toolbench.core.store import open_run


def timed_command(*arguments: object) -> tuple[float, int]:
    """The seconds that a toolbias command takes in a process of its own, and its peak memory in kilobytes."""
    command = [sys.executable, "-m", "toolbench.cli", *map(str, arguments)]
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start

    if status:
        raise SystemExit(f"failed: {' '.join(command)}")
    is_in_bytes = sys.platform == "darwin"
    return seconds, usage.ru_maxrss // 1024 if is_in_bytes else usage.ru_maxrss


def measure(label: str, trials: int, *arguments: object) -> None:
    seconds, kilobytes = timed_command(*arguments)
    milliseconds = 1000 * seconds / trials
    gigabytes = kilobytes / 1e6
    print(f"{label}: {trials:,} trials, {seconds:.1f} s, {milliseconds:.1f} ms each, {gigabytes:.2f} GB", flush=True)


def saved(path: Path, *clusters: Cluster) -> Path:
    write_json(path, ClusterSet(clusters).to_json())
    return path


def multiplied(source: Path, folder: Path, times: int) -> Path:
    """A run that holds each trial of `source` so many times, as the trials of further queries."""
    run, design = open_audit(source)
    size = len(design.benchmark.clusters[0].queries)
    longer = ClusterSet(tuple(_lengthened(cluster, times) for cluster in design.benchmark.clusters))
    identity = {**run.identity, **replace(design, benchmark=longer).to_json()}

    with open_run(folder, identity, location="cpu", limit=None, precision=None) as copy:
        for trial in run.trials:
            first = int(trial.key.split("/")[1])
            for number in range(first, size * times, size):
                query = f"{trial.group}/{number}"
                copy.trials.append(replace(trial, key=f"{query}/{trial.rotation}", query_id=query))
    return folder


def _lengthened(cluster: Cluster, times: int) -> Cluster:
    queries = tuple(f"{query} {copy}" for copy in range(times) for query in cluster.queries)
    return replace(cluster, queries=queries)


def _one_wide_cluster(benchmark: ClusterSet) -> Cluster:
    """All its tools, by name alone."""
    no_parameters = {"type": "object", "properties": {}}
    tools = tuple(replace(tool, description="", parameters=no_parameters) for tool in benchmark.tools)
    return Cluster("wide", tools, benchmark.clusters[0].queries[:2])


def main(model: str = "hf:HuggingFaceTB/SmolLM2-135M-Instruct") -> None:
    benchmark = load_benchmark()
    audit = ["audit", "--model", model, "--no-figures"]
    with TemporaryDirectory() as name:
        root = Path(name)
        for size in (1, 3, 10):
            file = saved(root / f"{size}.json", *benchmark.clusters[:size])
            measure(f"{size} of the bundled clusters", 500 * size, *audit, file, "--out", root / str(size))

        big = multiplied(root / "10", root / "big", 10)
        measure("A report", 50_000, "report", big, "--no-figures")
        measure("A report with its figures", 50_000, "report", big)
        report = json.loads((big / "report.json").read_bytes())
        assert report["complete"]

        wide = _one_wide_cluster(benchmark)
        file = saved(root / "wide.json", wide)
        label = f"One cluster of {len(wide.tools)} tools, by name alone"
        measure(label, 2 * len(wide.tools), *audit, file, "--out", root / "wide")


if __name__ == "__main__":
    cyclopts.run(main)
