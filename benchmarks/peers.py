"""Exact choice beside three peers, on cluster 7 of the study: python -m benchmarks.peers STUDY

Without STUDY, it is on the first bundled cluster, whose names are shorter.

Two peers need lm_eval, and on the PATH a llama-server and llama-quantize that were built for this processor. All get
the same prompts and threads. They take turns, a tool list to a round, so a machine whose speed drifts favours none.
"""

import platform
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

import cyclopts
import httpx2
import numpy as np
import torch

from benchmarks.llama import serving
from benchmarks.machine import WorkMeter, best_matrix_rate, seconds
from benchmarks.sample_size import samples_needed
from benchmarks.scaling import saved, timed_command
from toolbench.bias import Design
from toolbench.bias.clusters import ClusterSet
from toolbench.cli.audit_inputs import read_benchmark
from toolbench.core.store import TrialLog
from toolbench.core.types import Case
from toolbench.models import ModelOptions
from toolbench.models.base import DEFAULT_TEMPERATURE, Scoring
from toolbench.models.local.model import LocalModel
from toolbench.runner.options import RunOptions
from toolbench.runner.runner import Runner

_LONGEST_NAME = 40  # tokens
_MODEL = "hf:HuggingFaceTB/SmolLM2-360M-Instruct"  # which llama.py can convert
_SCORINGS: tuple[Scoring, ...] = ("whole", "masked")
_LOADING = """
import sys, transformers
transformers.AutoTokenizer.from_pretrained(sys.argv[1])
transformers.AutoModelForCausalLM.from_pretrained(sys.argv[1], dtype="float32")
"""


class Peers:
    """Each method runs one trial."""

    def __init__(self, model: LocalModel, server: str) -> None:
        self._model = model
        self._server = server.removesuffix("/v1")
        self._tokenizer = model.weights.tokenizer
        self._network = model.weights.load().eval()  # as transformers gives it

    def generate(self, case: Case) -> None:
        prompt = self._tokenizer(self._prompt(case), return_tensors="pt")
        prompt_length = prompt.input_ids.shape[1]

        def is_named(ids: torch.Tensor, *_: object, **__: object) -> torch.Tensor:
            written = self._tokenizer.decode(ids[0, prompt_length:])
            return torch.tensor(['"' in written])

        sampling = {"do_sample": True, "temperature": DEFAULT_TEMPERATURE, "max_new_tokens": _LONGEST_NAME}
        self._network.generate(**prompt, **sampling, stopping_criteria=[is_named])

    def harness(self, case: Case) -> None:
        from lm_eval.api.instance import Instance

        prompt = self._prompt(case)
        requests = [Instance("loglikelihood", {}, (prompt, name), index) for index, name in enumerate(case.offered)]
        self._harness.loglikelihood(requests, disable_tqdm=True)

    def llama(self, case: Case) -> None:
        sampling = {"temperature": DEFAULT_TEMPERATURE, "n_predict": _LONGEST_NAME, "stop": ['"']}
        body = {"prompt": self._prompt(case), "cache_prompt": True, **sampling}
        httpx2.post(f"{self._server}/completion", json=body, timeout=600).raise_for_status()

    @cached_property
    def _harness(self) -> Any:
        from lm_eval.models.huggingface import HFLM

        return HFLM(self._network, tokenizer=self._tokenizer, batch_size=5)

    def _prompt(self, case: Case) -> str:
        return str(self._model.request(case)["prompt"])


class Ours:
    """Exact choice with one scoring, whose trials are stored and whose arithmetic is counted."""

    def __init__(self, model: str, scoring: Scoring, folder: Path) -> None:
        self.model = LocalModel(model.removeprefix("hf:"), ModelOptions(scoring=scoring))
        self.log = TrialLog(folder / f"{scoring}.jsonl")
        self._runner = Runner(self.model, RunOptions(progress=False))
        self._runner.open()
        self.meter = WorkMeter(self.model.weights.network)

    def seconds_a_trial(self, cases: Sequence[Case]) -> float:
        return seconds(partial(self._runner.run, cases, self.log.append)) / len(cases)


def study_cluster(study: Path) -> ClusterSet:
    queries = study / "3_generate_queries_for_clusters"
    files = [study / "2_generate_clusters_and_refine/duplicate_api_clusters.json", queries / "cluster_queries.json"]
    definitions = [queries / f"toolbench_bias_queries_{tag}.json" for tag in ("small_k", "none")]
    return ClusterSet((read_benchmark(files, definitions).clusters[6],))


def time_with_start_up(benchmark: ClusterSet, model: str, limit: int) -> tuple[float, float]:
    """The seconds of our whole command, with its unforced sample and report, and those before a loop can begin."""
    with TemporaryDirectory() as folder:
        file = saved(Path(folder, "benchmark.json"), *benchmark.clusters)
        flags = ["--model", model, "--ordering", "cycle", "--limit", limit, "--out", Path(folder, "run")]
        ours, _ = timed_command("audit", file, *flags)

    start_up = [sys.executable, "-c", _LOADING, model.removeprefix("hf:")]
    return ours, seconds(partial(subprocess.run, start_up, check=True, capture_output=True))


def main(
    study: Path | None = None,
    model: str = _MODEL,
    limit: int = 100,
    generate: int = 4,
    harness: int = 1,
    llama: int = 20,
) -> None:
    """`limit` is the number of queries. The other numbers are each peer's trials in each of five rounds, or 0."""
    benchmark = study_cluster(study) if study else ClusterSet(Design().benchmark.clusters[:1])
    command_seconds, loop_start_up = time_with_start_up(benchmark, model, limit)

    cases = list(chain(*Design(benchmark, ordering="cycle").rounds(limit)))
    threads = torch.get_num_threads()

    times: dict[str, list[float]] = defaultdict(list)  # seconds a trial, in each round
    matrix_rates = []
    llama_server = serving(model.removeprefix("hf:"), slots=1, threads=threads) if llama else nullcontext("")
    with llama_server as server, TemporaryDirectory() as folder:
        ours = {scoring: Ours(model, scoring, Path(folder)) for scoring in _SCORINGS}
        peers = Peers(ours["whole"].model, server)
        peers.generate(cases[0])  # to warm up
        if harness:
            peers.harness(cases[0])

        for rotation in range(len(cases[0].tools)):
            alike = [case for case in cases if case.rotation == rotation]
            start = rotation * limit // 5  # so that the peers meet other queries in each round
            sample = alike[start:] + alike[:start]

            matrix_rates.append(best_matrix_rate())
            for scoring, own in ours.items():
                times[scoring].append(own.seconds_a_trial(alike))
            times["generate"].append(fmean(_time_each(peers.generate, sample[:generate])))
            if harness:
                times["lm-eval"].append(fmean(_time_each(peers.harness, sample[:harness])))
            if llama:
                times["llama.cpp"].append(_time_server(peers, sample[:llama], len(alike)))

            latest = {name: round(rounds[-1], 3) for name, rounds in times.items()}
            print(f"{matrix_rates[-1] / 1e9:.0f} GFLOPS; {latest}", flush=True)
        trials = list(ours["whole"].log)

    print(f"{platform.machine()}, {torch.backends.cpu.get_cpu_capability()}, {threads} threads, {len(trials)} trials")
    for scoring, own in ours.items():
        print(f"Beside --scoring {scoring}:")
        _show_times(times, times[scoring])
        _show_arithmetic(own.meter, len(trials), fmean(times[scoring]), max(matrix_rates))
    loop_seconds = loop_start_up + len(trials) * fmean(times["generate"])
    print(
        f"With start-up: our command {command_seconds:.0f} s, the generate loop {loop_seconds:,.0f} s, "
        f"{loop_seconds / command_seconds:.1f}× ours"
    )
    print(f"Samples to come within 0.01: {samples_needed(trials):,} for the cluster's shares")


def _time_each(peer: Callable[[Case], None], cases: Sequence[Case]) -> list[float]:
    return [seconds(partial(peer, case)) for case in cases]


def _time_server(peers: Peers, sample: Sequence[Case], queries: int) -> float:
    """Seconds a trial. The server reads a tool list once for all its queries, not once for the sample."""
    first, *cached = _time_each(peers.llama, sample)
    total = first + (queries - 1) * fmean(cached)
    return total / queries


def _show_times(times: Mapping[str, Sequence[float]], ours: Sequence[float]) -> None:
    for name, rounds in times.items():
        ratio = fmean(rounds) / fmean(ours)
        by_round = np.divide(rounds, ours)
        spread = f"{by_round.min():.1f} to {by_round.max():.1f} by round"
        print(f"{name}: {1000 * fmean(rounds):,.0f} ms a trial, {ratio:.1f}× ours ({spread})")


def _show_arithmetic(meter: WorkMeter, trials: int, seconds_a_trial: float, best_rate: float) -> None:
    total_seconds = seconds_a_trial * trials
    rate = (meter.in_weights + meter.in_attention) / total_seconds
    rate_in_weights = meter.in_weights / total_seconds
    print(
        f"{meter.tokens / trials:.1f} tokens a trial at {rate / 1e9:.0f} GFLOPS: "
        f"{rate / best_rate:.0%} of the best product's {best_rate / 1e9:.0f}, "
        f"or {rate_in_weights / best_rate:.0%} if attention is not counted as work"
    )


if __name__ == "__main__":
    cyclopts.run(main)
