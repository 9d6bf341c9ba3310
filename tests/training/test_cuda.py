"""The CUDA paths against the CPU's, on small random networks. They need a GPU and the quantized extra."""

from dataclasses import replace
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from tests.helpers import cluster, write_benchmark, write_domain
from tests.training.conftest import random_model
from tests.training.test_training import EXAMPLES, RECIPE
from toolbench.models import ModelOptions
from toolbench.models.local.bertscore import bertscore_f1
from toolbench.models.local.weights import Weights
from toolbench.training import trainer
from toolbench.training.record import losses

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """Wide enough for 4-bit blocks and an 8-bit optimiser."""
    return random_model(tmp_path_factory.mktemp("wide"), padding=128, width=128)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-4), ("float16", 0.01), ("bfloat16", 0.05)])
def test_an_audit_gives_the_cpus_shares_and_shares_its_cache(tiny, toolbias, dtype, tolerance):
    command = ["audit", write_benchmark(Path("b.json"), cluster()), "--model", f"hf:{tiny}", "--no-figures"]
    cpu, gpu = toolbias(*command, "--device", "cpu", out="cpu").report, toolbias(*command, "--dtype", dtype).report
    assert gpu["clusters"][0]["tool_share"] == pytest.approx(cpu["clusters"][0]["tool_share"], abs=tolerance)
    assert (gpu["location"], gpu["notes"]) == ("cuda", cpu["notes"])


@pytest.mark.parametrize(("dtype", "four_bit"), [("bfloat16", None), ("float16", None), ("bfloat16", True)])
def test_training_learns_and_resumes_with_an_eight_bit_optimiser(wide, monkeypatch, dtype, four_bit):
    monkeypatch.setattr(trainer, "_SAVE_SECONDS", 0)
    weights, seen = Weights(wide, ModelOptions(dtype=dtype, four_bit=four_bit)), []
    recipe = replace(RECIPE, epochs=8, eight_bit_optimiser=True, embedding_rate=0.01)

    def interrupted(network, batch):
        seen.append(1)
        if len(seen) == 21:
            raise KeyboardInterrupt
        return trainer.next_token_loss(network, batch)

    with pytest.raises(KeyboardInterrupt):
        trainer.train(weights, EXAMPLES, recipe, Path("a"), interrupted)
    ends = (trainer.train(weights, EXAMPLES, recipe, Path(name))[16] for name in "ab")
    torch.testing.assert_close(*(load_file(end / "adapter_model.safetensors") for end in ends), atol=1e-3, rtol=0)
    assert losses(Path("a"))[-1] < losses(Path("a"))[0] / 2


def test_the_gpu_preset_trains_all_six_variants_with_a_wider_teacher_in_four_bits(tiny, wide, toolbias):
    models = ["--preset", "gpu", "--model", f"hf:{tiny}", "--big-model", f"hf:{wide}", "--learning-rate", 0.05]
    sizes = ["--rows", 80, "--candidates", 3, "--examples", 8, "--limit", 2, "--max-tokens", 2]
    result = toolbias("train", write_domain(), *models, *sizes, "--no-bertscore", "--no-figures")
    assert (result.code, result.report["variants"]["finetuned-big-2"]["model"]["four_bit"]) == (0, True)
    assert all(sum(curve["losses"][-2:]) < sum(curve["losses"][:2]) for curve in result.report["training"].values())


def test_bertscore_runs_there(tiny):
    same, other = bertscore_f1([("one two three four", "one two three four"), ("one two three", "a b c d")], tiny, 1)
    assert other < same == pytest.approx(1, abs=1e-4)
