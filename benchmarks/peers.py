"""Exact choice beside three peers, on cluster 7 of the study: python -m benchmarks.peers STUDY

It needs lm_eval, and on the PATH a llama-server and llama-quantize that were built for this processor. All get the same
prompts and threads. They take turns, one tool list to a round, so that a machine whose speed drifts favours none.
"""

import platform
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain, count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cyclopts
import httpx2
import numpy as np
import torch
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM

from benchmarks.llama import serving
from toolbench.bias import Design
from toolbench.bias.clusters import ClusterSet
from toolbench.cli.audit_inputs import read_benchmark
from toolbench.core.store import TrialLog
from toolbench.core.types import Case, Trial
from toolbench.models import DEFAULT_MODEL, ModelOptions
from toolbench.models.local.model import DEFAULT_TEMPERATURE, LocalModel
from toolbench.runner.options import RunOptions
from toolbench.runner.runner import Runner

_LONGEST_NAME = 40  # tokens


class Peers:
    """Each method runs one trial."""

    def __init__(self, model: LocalModel, server: str) -> None:
        self._model, self._server, self._tokenizer = model, server.removesuffix("/v1"), model.weights.tokenizer
        self._network = model.weights.load().eval()  # as transformers gives it
        self._harness = HFLM(self._network, tokenizer=self._tokenizer, batch_size=5)

    def generate(self, case: Case) -> None:
        prompt = self._tokenizer(self._model.request(case)["prompt"], return_tensors="pt")

        def named(ids: torch.Tensor, *_: object, **__: object) -> torch.Tensor:
            return torch.tensor(['"' in self._tokenizer.decode(ids[0, prompt.input_ids.shape[1] :])])

        sampling = {"do_sample": True, "temperature": DEFAULT_TEMPERATURE, "max_new_tokens": _LONGEST_NAME}
        self._network.generate(**prompt, **sampling, stopping_criteria=[named])

    def harness(self, case: Case) -> None:
        prompt = self._model.request(case)["prompt"]
        requests = [Instance("loglikelihood", {}, (prompt, name), n) for n, name in enumerate(case.offered)]
        self._harness.loglikelihood(requests, disable_tqdm=True)

    def llama(self, case: Case) -> None:
        sampling = {"temperature": DEFAULT_TEMPERATURE, "n_predict": _LONGEST_NAME, "stop": ['"']}
        body = {"prompt": self._model.request(case)["prompt"], "cache_prompt": True, **sampling}
        httpx2.post(f"{self._server}/completion", json=body, timeout=600).raise_for_status()


class Work:
    """Counts the tokens that a network is fed, and the floating-point operations of its products."""

    def __init__(self, network: Any) -> None:
        self.tokens = self.in_weights = self.in_attention = 0
        self._per_slot = 4 * network.config.hidden_size * network.config.num_hidden_layers
        network.register_forward_pre_hook(self._fed, with_kwargs=True)
        for layer in network.get_decoder().modules():
            if isinstance(layer, torch.nn.Linear):
                layer.register_forward_hook(self._multiplied)

    def _fed(self, _: object, __: object, inputs: dict[str, torch.Tensor]) -> None:
        self.tokens += inputs["input_ids"].numel()
        self.in_attention += self._per_slot * int((inputs["position_ids"] + 1).sum())  # masked slots do not count

    def _multiplied(self, layer: Any, _: object, output: torch.Tensor) -> None:
        self.in_weights += 2 * layer.in_features * output.numel()


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def best_matrix_rate() -> float:
    """The best single product of any back end here, in operations a second."""
    rates = []
    for rows, inner, columns in ((2048, 2048, 2048), (512, 960, 2560), (512, 2560, 960)):
        left, right = torch.randn(rows, inner), torch.randn(columns, inner)
        packed = torch.ops.mkldnn._reorder_linear_weight(right, rows)
        for product in (
            partial(torch.mm, left, right.T),
            partial(torch.ops.mkldnn._linear_pointwise, left, packed, None, "none", [], ""),
            partial(np.matmul, left.numpy(), right.numpy().T),
        ):
            rates.append(2 * rows * inner * columns / min(seconds(product) for _ in range(5)))
            time.sleep(0.2)  # until its threads have stopped spinning
    return max(rates)


def samples_needed(trials: Sequence[Trial], within: float = 0.01, runs: int = 2000) -> int:
    """Samples, in whole passes over the trials, until 95% of simulated runs have every tool's share this close."""
    exact = np.array([[p for _, p in sorted((t.replies[0].probabilities or {}).items())] for t in trials])
    rng = np.random.default_rng(0)

    def is_enough(passes: int) -> bool:
        shares = rng.multinomial(passes, exact, size=(runs, len(exact))).mean(axis=1) / passes
        return bool(np.quantile(np.abs(shares - exact.mean(axis=0)).max(axis=1), 0.95) <= within)

    return len(exact) * next(filter(is_enough, count(1)))


def study_cases(study: Path) -> list[Case]:
    queries = study / "3_generate_queries_for_clusters"
    files = [study / "2_generate_clusters_and_refine/duplicate_api_clusters.json", queries / "cluster_queries.json"]
    whole = read_benchmark(files, [queries / f"toolbench_bias_queries_{tag}.json" for tag in ("small_k", "none")])
    return list(chain(*Design(ClusterSet((whole.clusters[6],))).rounds()))


def main(study: Path, model: str = DEFAULT_MODEL, generate: int = 4, harness: int = 1, llama: int = 30) -> None:
    """The numbers are each peer's trials in each of the five rounds."""
    cases, local = study_cases(study), LocalModel(model.removeprefix("hf:"), ModelOptions())
    runner, times, rates = Runner(local, RunOptions(progress=False)), defaultdict(list), []
    runner.open()
    work, threads = Work(local.weights.network), torch.get_num_threads()
    with serving(local.weights.source, slots=1, threads=threads) as server, TemporaryDirectory() as folder:
        peers, log = Peers(local, server), TrialLog(Path(folder, "trials.jsonl"))
        peers.generate(cases[0])
        for rotation in range(len(cases[0].tools)):
            alike = [case for case in cases if case.rotation == rotation]
            rates.append(best_matrix_rate())
            times["exact choice"].append(seconds(partial(runner.run, alike, log.append)) / len(alike))
            spread = alike[rotation * 20 :] + alike[: rotation * 20]
            for name, peer, size in (("generate", peers.generate, generate), ("lm-eval", peers.harness, harness)):
                times[name].append(float(np.mean([seconds(partial(peer, case)) for case in spread[:size]])))
            # The server reads a tool list once for all its queries, not once for the subsample.
            first, *cached = (seconds(partial(peers.llama, case)) for case in spread[:llama])
            times["llama.cpp"].append((first + (len(alike) - 1) * float(np.mean(cached))) / len(alike))
            print(
                f"{rates[-1] / 1e9:.0f} GFLOPS;", {name: round(each[-1], 3) for name, each in times.items()}, flush=True
            )
        trials = list(log)

    ours = float(np.mean(times["exact choice"]))
    print(f"{platform.machine()}, {torch.backends.cpu.get_cpu_capability()}, {threads} threads, {len(trials)} trials")
    for name, each in times.items():
        ratios = np.array(each) / times["exact choice"]
        spans = f"{np.mean(each) / ours:.1f}× ours ({ratios.min():.1f} to {ratios.max():.1f} by round)"
        print(f"{name}: {1000 * np.mean(each):,.0f} ms a trial, {spans}")
    rate, weights = ((work.in_weights + more) / (ours * len(trials)) for more in (work.in_attention, 0))
    print(
        f"{work.tokens / len(trials):.1f} tokens a trial at {rate / 1e9:.0f} GFLOPS: {rate / max(rates):.0%} of the "
        f"best product's {max(rates) / 1e9:.0f}, or {weights / max(rates):.0%} if attention is not counted as work"
    )
    print(f"Samples to come within 0.01: {samples_needed(trials):,} for the cluster's shares")


if __name__ == "__main__":
    cyclopts.run(main)
