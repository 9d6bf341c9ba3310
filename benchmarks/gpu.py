"""Time on a GPU, with random weights in the shapes of Qwen2.5 0.5B and 7B: python -m benchmarks.gpu

The time of a pass does not depend on what the weights hold. The scores of these runs mean nothing.
To try the script itself on a CPU: --device cpu --shapes tiny --limit 2 --batches 1 --no-training
"""

import time
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from functools import partial
from io import StringIO
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import cyclopts
import torch

from benchmarks.machine import WorkMeter, seconds, write_random
from toolbench import cli
from toolbench.bias import Design, run_audit
from toolbench.core.types import Case
from toolbench.models import ModelOptions
from toolbench.models.base import DEFAULT_TEMPERATURE
from toolbench.models.local.model import LocalModel
from toolbench.models.local.packed import pass_tokens
from toolbench.runner.options import RunOptions

SHAPES = {
    "tiny": (49_152, 32, 32, 2, 4, 2),
    "0.5B": (151_936, 896, 4864, 24, 14, 2),
    "7B": (152_064, 3584, 18_944, 28, 28, 4),
}
_BATCH = 64
_NAME_TOKENS = 8  # that `generate` writes, since random weights never end a name


def device_seconds(work: Callable[[], object], device: str) -> float:
    def finished() -> None:
        work()
        torch.get_device_module(device).synchronize()

    torch.get_device_module(device).synchronize()
    return seconds(finished)


def matrix_rate(device: str) -> float:
    """The best square product in bfloat16, in operations a second."""
    rates = []
    for size in (4096, 8192, 16_384) if device == "cuda" else (512,):
        left, right = torch.randn(2, size, size, device=device, dtype=torch.bfloat16)
        quickest = min(device_seconds(partial(torch.mm, left, right.T), device) for _ in range(20))
        rates.append(2 * size**3 / quickest)
    return max(rates)


def time_generate(model: LocalModel, cases: Sequence[Case], batches: int) -> float:
    """Seconds for all the cases in batches of 64, from so many batches that are spread evenly over them."""
    network = model.weights.load().eval()  # as transformers gives it
    tokenizer = model.weights.tokenizer
    lengths = {"min_new_tokens": _NAME_TOKENS, "max_new_tokens": _NAME_TOKENS}

    def generate(batch: Sequence[Case]) -> None:
        prompts = [model.request(case)["prompt"] for case in batch]
        inputs = tokenizer(prompts, padding=True, padding_side="left", return_tensors="pt").to(network.device)
        network.generate(**inputs, **lengths, do_sample=True, temperature=DEFAULT_TEMPERATURE)

    by_cluster = sorted(cases, key=lambda case: case.group)  # which needs the least padding
    starts = [number * len(cases) // batches for number in range(batches)]
    sample = [by_cluster[start : start + _BATCH] for start in starts]

    generate(sample[0])  # to warm up
    total = sum(device_seconds(partial(generate, batch), model.location) for batch in sample)
    return total * len(cases) / sum(map(len, sample))


def time_audit(name: str, folder: Path, device: str, limit: int | None, batches: int) -> str:
    design = Design()
    cases = list(chain(*design.rounds(limit)))
    best_rate = matrix_rate(device)
    audit = partial(run_audit, design=design, options=RunOptions(progress=False), unforced=False)

    with LocalModel(name.removeprefix("hf:"), ModelOptions(device=device, dtype="bfloat16")) as model:
        audit(model, folder=folder / "warm", limit=1)
        size = pass_tokens(model.weights.network)
        meter = WorkMeter(model.weights.network)
        ours = device_seconds(partial(audit, model, folder=folder / "timed", limit=limit), device)
        notes = model.notes([])
    theirs = time_generate(model, cases, batches)

    rate = (meter.in_weights + meter.in_attention) / ours
    return (
        f"{len(cases):,} trials in {ours:.1f} s, {meter.tokens:,} tokens in passes of {size:,}; "
        f"{rate / best_rate:.0%} of the best product's {best_rate / 1e12:.1f} TFLOPS; "
        f"generate takes {theirs:.1f} s, {theirs / ours:.1f}× ours; {notes}"
    )


def time_training(small: str, big: str, folder: Path, variant: str) -> str:
    models = ["--model", small, "--big-model", big]
    flags = f"--variants {variant} --examples 160 --epochs 1 --limit 8 --max-tokens 16 --no-bertscore --no-figures"
    command = ["train", "--preset", "gpu", *models, "--out", str(folder), *flags.split()]

    torch.cuda.reset_peak_memory_stats()
    start = time.perf_counter()
    with redirect_stdout(StringIO()):
        code = cli.main(command)
    seconds = time.perf_counter() - start

    peak = torch.cuda.max_memory_allocated() / 1e9
    return f"exit {code}; 160 rows in {seconds:.0f} s with loading, {peak:.1f} GB at the peak"


def main(
    device: str = "cuda",
    shapes: tuple[str, ...] = ("0.5B", "7B"),
    limit: int | None = None,
    batches: int = 10,
    training: bool = True,
) -> None:
    """`limit` is the queries of each cluster, and `batches` the number of those of `generate` that are timed."""
    print(torch.cuda.get_device_name() if device == "cuda" else device, torch.__version__)
    with TemporaryDirectory() as root:
        models = {label: write_random(Path(root, label), SHAPES[label], device) for label in shapes}
        for label, model in models.items():
            timing = time_audit(model, Path(root, f"audit-{label}"), device, limit, batches)
            print(f"audit, {label}: {timing}", flush=True)

        variants = ("finetuned-small", "distilled-base-big-to-base-small", "finetuned-big") if training else ()
        for variant in variants:
            timing = time_training(models[shapes[0]], models[shapes[-1]], Path(root, "train"), variant)
            print(f"{variant}: {timing}", flush=True)


if __name__ == "__main__":
    cyclopts.run(main)
