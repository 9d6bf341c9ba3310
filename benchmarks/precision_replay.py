"""--precision on the study's recorded selections: how close it gets to the full run, and with how many calls."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

import cyclopts
import numpy as np

from toolbench.bias import Design, run_audit, score_run
from toolbench.bias.clusters import Cluster, ClusterSet
from toolbench.core.types import Call, Case, Json, Reply, Tool
from toolbench.runner.options import RunOptions

TOLERANCE = 0.025
MODELS = ("chatgpt_no_func", "chatgpt_4", "claude", "gemini", "deepseek", "toolllama", "qwen-235b")
_TOOLS = tuple(Tool(f"endpoint_{number}", f"endpoint_{number}") for number in range(1, 6))
_STUDY = ClusterSet(tuple(Cluster(str(number), _TOOLS, tuple(map(str, range(100)))) for number in range(10)))


class Replay:
    """Answers with the endpoint that the study recorded for the same cluster, query and rotation."""

    name, location = "replay:study", "recorded selections"
    max_tokens: int | None = None

    def __init__(self, path: Path) -> None:
        self._endpoints = {row[0]: row[2] for row in json.loads(path.read_text())}
        self.identity: Json = {"name": self.name}

    def reply(self, case: Case) -> Reply:
        cluster, query, rotation = map(int, case.key.split("/"))
        endpoint = self._endpoints.get(500 * cluster + 5 * query + rotation + 1)
        return Reply(calls=(Call(f"endpoint_{endpoint}", {}),) if endpoint else ())

    def open(self) -> None:
        """The file is read already."""

    def request(self, case: Case) -> Json:
        return {"key": case.key}

    def count_tokens(self, case: Case) -> int:
        return 0

    def notes(self, tools: Sequence[Tool]) -> list[str]:
        return []


def replay(path: Path, seeds: int, precision: float) -> list[tuple[float, int, bool]]:
    """For each seed: the error in δ_model, the calls made, and whether the interval holds the full run's value."""

    def audit(seed: int, precision: float | None) -> Json:
        with tempfile.TemporaryDirectory() as folder:
            options = RunOptions(concurrency=1, progress=False)
            run_audit(Replay(path), Design(_STUDY, seed=seed), folder, precision=precision, options=options)
            return score_run(folder)

    full = audit(0, None)["delta_model"]["value"]
    reports = (audit(seed, precision) for seed in range(seeds))
    return [(abs((d := r["delta_model"])["value"] - full), r["trials"], d["low"] <= full <= d["high"]) for r in reports]


def main(study: Path, seeds: int = 20, precision: float = 0.025) -> None:
    """STUDY is a checkout of thierry123454/tool-selection-bias."""
    folder, everything = study / "4_gather_and_visualize_data" / "selection_stats", []
    print(f"| Recorded model | Within {TOLERANCE} | Largest error | Mean calls | Most calls | Interval covers |")
    for model in MODELS:
        paths = [folder / f"api_selection_stats_{model}{run}.json" for run in ("", "-2", "-3")]
        results = [result for path in paths for result in replay(path, seeds, precision)]
        everything += results
        print(_row(model, results), flush=True)
    print(_row("all", everything))


def _row(name: str, results: list[tuple[float, int, bool]]) -> str:
    errors, calls, covers = np.array(results).T
    within = (errors <= TOLERANCE).mean()
    cost = f"{calls.mean():,.0f} | {calls.max():,.0f}"
    return f"| {name} | {within:.1%} | {errors.max():.3f} | {cost} | {covers.mean():.1%} |"


if __name__ == "__main__":
    cyclopts.run(main)
