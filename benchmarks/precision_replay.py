"""--precision on the study's recorded selections: how close it gets to the full run, and with how many calls."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import cyclopts

from toolbench.bias import Design, run_audit, score_run
from toolbench.bias.clusters import Cluster, ClusterSet
from toolbench.bias.result import Delta
from toolbench.core.types import Call, Case, Reply, Tool
from toolbench.models.base import Model
from toolbench.runner.options import RunOptions

TOLERANCE = 0.025
MODELS = ("chatgpt_no_func", "chatgpt_4", "claude", "gemini", "deepseek", "toolllama", "qwen-235b")
_TOOLS = tuple(Tool(f"endpoint_{number}", f"endpoint_{number}") for number in range(1, 6))
_QUERIES = tuple(str(number) for number in range(100))
_STUDY = ClusterSet(tuple(Cluster(str(number), _TOOLS, _QUERIES) for number in range(10)))


class Replay(Model):
    """Answers with the endpoint that the study recorded for the same cluster, query and rotation."""

    name = "replay:study"
    location = "recorded selections"

    def __init__(self, path: Path) -> None:
        rows = json.loads(path.read_bytes())
        self._endpoints = {query_id: endpoint for query_id, _, endpoint, *_ in rows}

    def reply(self, case: Case) -> Reply:
        cluster, query, rotation = map(int, case.key.split("/"))
        query_id = 500 * cluster + 5 * query + rotation + 1
        endpoint = self._endpoints.get(query_id)
        if not endpoint:
            return Reply()
        return Reply(calls=(Call(f"endpoint_{endpoint}", {}),))


class EarlyStop(NamedTuple):
    """An audit that stopped at its precision, beside the full run."""

    error: float  # in δ_model
    calls: int
    covers: bool  # its interval holds the full run's value


def replay(path: Path, seeds: int, precision: float) -> list[EarlyStop]:
    model = Replay(path)
    full, _ = _audit(model, seed=0, precision=None)
    truth = full["value"]

    stops = []
    for seed in range(seeds):
        delta, calls = _audit(model, seed, precision)
        error = abs(delta["value"] - truth)
        stops.append(EarlyStop(error, calls, covers=delta["low"] <= truth <= delta["high"]))
    return stops


def _audit(model: Replay, seed: int, precision: float | None) -> tuple[Delta, int]:
    """δ_model, and the calls that it took."""
    with tempfile.TemporaryDirectory() as folder:
        options = RunOptions(concurrency=1, progress=False)
        run_audit(model, Design(_STUDY, ordering="cycle", seed=seed), folder, precision=precision, options=options)
        report = score_run(folder)

    if report["delta_model"] is None:
        raise SystemExit("the recorded selections hold no pick")
    return report["delta_model"], report["trials"]


def main(study: Path, seeds: int = 20, precision: float = 0.025) -> None:
    """STUDY is a checkout of thierry123454/tool-selection-bias."""
    folder = study / "4_gather_and_visualize_data" / "selection_stats"
    print(f"| Recorded model | Within {TOLERANCE} | Largest error | Mean calls | Most calls | Interval covers |")

    everything = []
    for model in MODELS:
        stops = []
        for run in ("", "-2", "-3"):
            stops += replay(folder / f"api_selection_stats_{model}{run}.json", seeds, precision)
        print(_row(model, stops), flush=True)
        everything += stops
    print(_row("all", everything))


def _row(name: str, stops: Sequence[EarlyStop]) -> str:
    errors = [stop.error for stop in stops]
    calls = [stop.calls for stop in stops]
    within = fmean(error <= TOLERANCE for error in errors)
    covered = fmean(stop.covers for stop in stops)
    return f"| {name} | {within:.1%} | {max(errors):.3f} | {fmean(calls):,.0f} | {max(calls):,} | {covered:.1%} |"


if __name__ == "__main__":
    cyclopts.run(main)
