"""Time on a GPU, with random weights in the shapes of Qwen2.5 0.5B and 7B: python -m benchmarks.gpu

The time of a pass does not depend on what the weights hold. The scores of these runs mean nothing.
"""

import time
from collections.abc import Sequence
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, Qwen2Config

from toolbench import cli
from toolbench.bias import Design, load_benchmark, run_audit
from toolbench.core.types import Json
from toolbench.models import load_model
from toolbench.runner.options import RunOptions

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
_SIZES = (
    "vocab_size",
    "hidden_size",
    "intermediate_size",
    "num_hidden_layers",
    "num_attention_heads",
    "num_key_value_heads",
)
SHAPES = {"0.5B": (151_936, 896, 4864, 24, 14, 2), "7B": (152_064, 3584, 18_944, 28, 28, 4)}


def write_random(folder: Path, shape: Sequence[int]) -> str:
    sizes: Json = dict(zip(_SIZES, shape, strict=True))
    with torch.device("cuda"):
        AutoModelForCausalLM.from_config(Qwen2Config(**sizes), dtype=torch.bfloat16).save_pretrained(folder)
    AutoTokenizer.from_pretrained(TOKENIZER).save_pretrained(folder)
    return f"hf:{folder}"


def time_audit(name: str, folder: Path) -> str:
    with load_model(name) as model:
        model.open()
        start = time.perf_counter()
        run_audit(model, Design(load_benchmark()), folder, options=RunOptions(progress=False), unforced=False)
        seconds = time.perf_counter() - start
        return f"5,000 trials in {seconds:.0f} s; {model.notes([])}"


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


def main() -> None:
    print(torch.cuda.get_device_name(), torch.__version__)
    with TemporaryDirectory() as root:
        models = {label: write_random(Path(root, label), shape) for label, shape in SHAPES.items()}
        for label, model in models.items():
            timing = time_audit(model, Path(root, f"audit-{label}"))
            print(f"audit, {label}: {timing}", flush=True)

        for variant in ("finetuned-small", "distilled-base-big-to-base-small", "finetuned-big"):
            timing = time_training(models["0.5B"], models["7B"], Path(root, "train"), variant)
            print(f"{variant}: {timing}", flush=True)


if __name__ == "__main__":
    main()
