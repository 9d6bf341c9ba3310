"""Exact choice against a `generate` loop that stops after the tool's name, on one cluster of 500 trials.

Both sides get the same prompts, the same weights and the same matrix kernels.
"""

import time
from collections.abc import Sequence
from itertools import chain
from typing import Any

import cyclopts
import torch

from toolbench.bias import Design, load_benchmark
from toolbench.bias.benchmark import Benchmark
from toolbench.core.types import Case
from toolbench.models import DEFAULT_MODEL, ModelOptions
from toolbench.models.local.model import DEFAULT_TEMPERATURE, LocalModel
from toolbench.models.local.weights import Weights


def generate_loop(model: LocalModel, weights: Weights, cases: Sequence[Case]) -> None:
    tokenizer: Any = weights.tokenizer
    for case in cases:
        prompt = tokenizer(model.request(case)["prompt"], return_tensors="pt").to(weights.device)

        def named(ids: torch.Tensor, *_: object, start: int = prompt.input_ids.shape[1], **__: object) -> torch.Tensor:
            return torch.tensor(['"' in tokenizer.decode(ids[0, start:])], device=ids.device)

        weights.network.generate(
            **prompt, do_sample=True, temperature=DEFAULT_TEMPERATURE, max_new_tokens=24, stopping_criteria=[named]
        )


def main(model: str = DEFAULT_MODEL, cluster: str = "geocoding", baseline_trials: int = 500) -> None:
    chosen = Benchmark(tuple(entry for entry in load_benchmark().clusters if entry.id == cluster))
    cases = list(chain(*Design(chosen).rounds()))
    source = model.removeprefix("hf:")
    local, weights = LocalModel(source, ModelOptions()), Weights(source, ModelOptions())
    local.open()
    generate_loop(local, weights, cases[:1])

    start = time.perf_counter()
    answered = len(list(local.replies(cases, 1)))
    exact = (time.perf_counter() - start) / answered
    start = time.perf_counter()
    generate_loop(local, weights, looped := cases[:baseline_trials])
    loop = (time.perf_counter() - start) / len(looped)
    print(f"exact choice: {1000 * exact:,.0f} ms a trial, over {answered} trials")
    print(f"generate loop: {1000 * loop:,.0f} ms a trial, over {len(looped)} trials")
    print(f"ratio: {loop / exact:.1f}")


if __name__ == "__main__":
    cyclopts.run(main)
