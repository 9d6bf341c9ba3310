"""Fine-tuning and distillation, on small random networks with a real tokenizer."""

import json

import pytest
import torch
from peft import LoraConfig, get_peft_model

from tests.helpers import assert_fits, cluster, write_benchmark, write_domain
from tests.training.conftest import random_model
from toolbench.confusion.result import VariantsResult
from toolbench.confusion.variants import VARIANTS
from toolbench.models.local.bertscore import bertscore_f1
from toolbench.models.local.kernels import use_onednn
from toolbench.training.batches import packed, padded
from toolbench.training.losses import ReplyLoss, distillation_loss
from toolbench.training.recipe import Example, Family
from toolbench.training.trainer import next_token_loss

STUDENT, TEACHER = torch.tensor([[1.0, 2, 3], [0, 1, 0]]), torch.tensor([[3.0, 1, 0], [0, 2, 1]])


@pytest.mark.parametrize(("alpha", "loss"), [(1, 0.479525), (0, 1.078799), (0.5, 0.779162)])
def test_the_distillation_loss_is_toolarenas_whatever_the_teachers_width(alpha, loss):
    for teacher in (TEACHER, torch.cat([TEACHER, torch.full((2, 2), 9.0)], dim=1)):
        assert distillation_loss(STUDENT, teacher, torch.tensor([2, 1]), alpha, 2).item() == pytest.approx(
            loss, abs=1e-6
        )


def test_a_family_in_one_row_has_the_loss_and_gradients_of_separate_rows(weights):
    members = (Example((5, 6, 7, 8, 9), 3), Example((5, 6, 7, 10, 11, 12, 13), 5), Example((5, 6, 7, 8, 14), 4))
    network = get_peft_model(weights.load(), LoraConfig(target_modules="all-linear", init_lora_weights=False))
    trained = [value for value in network.parameters() if value.requires_grad]
    plain = next_token_loss(network, padded(members))
    expected = torch.autograd.grad(plain, trained)
    use_onednn(network)
    ours = ReplyLoss(weights, None, 0.5, 2)(network, packed(Family(members), torch.float32))
    torch.testing.assert_close([ours, *torch.autograd.grad(ours, trained)], [plain, *expected], atol=1e-4, rtol=1e-4)


def test_six_variants_are_trained_compared_and_resumed_and_an_adapter_is_a_model(tiny, toolbias, tmp_path, monkeypatch):
    big = random_model(tmp_path / "big", seed=1, padding=128)
    command = [
        "train",
        write_domain(),
        "--rows",
        80,
        "--candidates",
        3,
        "--model",
        f"hf:{tiny}",
        "--big-model",
        f"hf:{big}",
    ]
    command += [
        "--examples",
        8,
        "--epochs",
        2,
        "--learning-rate",
        0.05,
        "--limit",
        2,
        "--max-tokens",
        2,
        "--no-figures",
    ]
    result = toolbias(*command, "--no-bertscore")
    report = result.report
    assert_fits(VariantsResult, report)
    assert (result.code, list(report["variants"]), len(report["pairs"])) == (0, [f"{name}-2" for name in VARIANTS], 15)
    curves = [curve["losses"] for curve in report["training"].values()]
    assert all(sum(each[2:]) < sum(each[:2]) for each in curves)
    assert len({each[0] for each in curves}) == 4
    assert curves[1][0] == pytest.approx(curves[0][0] / 2, abs=1e-4)  # at first, a model agrees with itself
    assert all(list(curve["validation"]) == ["2", "4"] for curve in report["training"].values())
    again = toolbias(*command, "--no-bertscore", "--variants", VARIANTS[3])
    assert (again.report["variants"].items() <= report["variants"].items(), "Training" in again.err) == (True, False)

    monkeypatch.setattr("toolbench.bias.run._UNFORCED_TRIALS", 0)
    adapter, file = (
        result.folder / "adapters" / "finetuned-small",
        write_benchmark(tmp_path / "b.json", cluster(queries=1)),
    )
    ways = (["--model", f"hf:{adapter}"], ["--model", f"hf:{tiny}", "--adapter", adapter], ["--model", f"hf:{tiny}"])
    folder, flag, base = (
        toolbias("audit", file, *way, "--no-figures", out=f"audit{n}").report["clusters"][0]["tool_share"]
        for n, way in enumerate(ways)
    )
    assert folder == flag != base
    flags = ["--rows", 80, "--candidates", 3, "--split", "train", "--limit", 2, "--choice", "exact", "--no-figures"]
    assert "was trained on the templates" in toolbias("confusion", "garden", *flags, *ways[0], out="seen").warnings


def test_exact_choice_picks_the_name_that_the_network_finds_likeliest(tiny, weights, toolbias):
    flags = [write_domain(), "--rows", 40, "--candidates", 2, "--in-group", 0, "--limit", 3, "--no-figures"]
    result = toolbias("confusion", *flags, "--model", f"hf:{tiny}", "--choice", "exact", "--scoring", "masked")
    shown = toolbias("confusion", *flags, "--model", f"hf:{tiny}", "--choice", "exact", "--dry-run", out="dry").out
    text = json.loads(shown[shown.index("{") : shown.index("\n}") + 2])["prompt"]
    assert (text.endswith('assistant\n{"selected_tool": "'), "<tools>" in text) == (True, False)
    logits = weights.network(torch.tensor([weights.tokenizer.encode(text)])).logits[0, -1]
    first = result.json("plan.json")["dataset"]["rows"][0]
    best = max(first["candidates"], key=lambda name: logits[weights.tokenizer.encode(name)[0]])
    assert next(trial["picked"] for trial in result.trials if trial["key"] == first["id"]) == best
    assert result.report["consistency"] is None


def test_bertscore_gives_what_the_bert_score_package_gave():
    """Its version 0.3.13 with all-MiniLM-L6-v2 at layer 5, which is smaller than the default model."""
    pairs = [
        ("The user wants a running sum.", "A cumulative total is needed over time."),
        ("Same.", "Same."),
        ("", "x"),
    ]
    assert bertscore_f1(pairs, "sentence-transformers/all-MiniLM-L6-v2", 5) == pytest.approx([0.602258, 1, 0], abs=1e-4)
