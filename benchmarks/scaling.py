"""Time and peak memory as the work grows: python -m benchmarks.scaling

Each row is a command in a process of its own, timed from start to end.
"""

import json
import os
import subprocess
import sys
import time
from dataclasses import replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import cyclopts

from toolbench.bias import Design, load_benchmark
from toolbench.bias.clusters import Cluster, ClusterSet
from toolbench.core.files import write_json
from toolbench.core.store import Run, open_run


def measure(label: str, trials: int, *arguments: object) -> None:
    start, command = time.perf_counter(), [sys.executable, "-m", "toolbench.cli", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        raise SystemExit(f"{label}: failed: {' '.join(command)}")
    peak = usage.ru_maxrss / 1e6
    print(
        f"{label}: {trials:,} trials, {seconds:.1f} s, {1000 * seconds / trials:.1f} ms each, {peak:.2f} GB", flush=True
    )


def saved(path: Path, *clusters: Cluster) -> Path:
    write_json(path, ClusterSet(clusters).to_json())
    return path


def multiplied(source: Path, folder: Path, times: int) -> Path:
    """A run that holds each trial of `source` so many times, as the trials of further queries."""
    run = Run(source)
    design = Design.from_json(run.identity, source)
    size = len(design.benchmark.clusters[0].queries)
    longer = (
        replace(cluster, queries=tuple(f"{query} {n}" for n in range(times) for query in cluster.queries))
        for cluster in design.benchmark.clusters
    )
    identity = run.identity | replace(design, benchmark=ClusterSet(tuple(longer))).to_json()
    with open_run(folder, identity, location="cpu", limit=None, precision=None) as copy:
        for trial in run.trials:
            for number in range(int(trial.key.split("/")[1]), size * times, size):
                query = f"{trial.group}/{number}"
                copy.trials.append(replace(trial, key=f"{query}/{trial.rotation}", query_id=query))
    return folder


def main(model: str = "hf:HuggingFaceTB/SmolLM2-135M-Instruct") -> None:
    clusters = load_benchmark().clusters
    with TemporaryDirectory() as name:
        root, audit = Path(name), ["audit", "--model", model, "--no-figures", "--out"]
        for size in (1, 3, 10):
            file = saved(root / f"{size}.json", *clusters[:size])
            measure(f"{size} of the bundled clusters", 500 * size, *audit, root / str(size), file)
        big = multiplied(root / "10", root / "big", 10)
        measure("A report", 50_000, "report", big, "--no-figures")
        measure("A report with its figures", 50_000, "report", big)
        assert json.loads((big / "report.json").read_text())["complete"]
        bare = {"description": "", "parameters": {"type": "object", "properties": {}}}
        tools = tuple(replace(tool, **bare) for tool in chain(*(cluster.tools for cluster in clusters)))  # type: ignore[arg-type]
        wide = saved(root / "wide.json", Cluster("wide", tools, clusters[0].queries[:2]))
        measure(f"One cluster of {len(tools)} tools, by name alone", 2 * len(tools), *audit, root / "wide", wide)


if __name__ == "__main__":
    cyclopts.run(main)
