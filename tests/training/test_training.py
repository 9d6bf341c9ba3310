"""The trainer and the pre-training experiment, on a small random network with a real tokenizer."""

from dataclasses import replace
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from tests.helpers import assert_fits, cluster, read_lines, write_benchmark
from tests.server import Say
from toolbench.core.errors import InputError
from toolbench.explain.pretraining.result import PretrainingReport
from toolbench.models import ModelOptions
from toolbench.models.local.weights import Weights
from toolbench.training import trainer
from toolbench.training.recipe import Example, Recipe
from toolbench.training.record import losses

RECIPE = Recipe(rank=4, alpha=8, learning_rate=0.02, batch=2, accumulation=2, epochs=3, dropout=0.1, checkpoints=2)
EXAMPLES = [Example(tuple(range(100 + n, 106 + 2 * n)), first_target=2) for n in range(7)]


def plain_loss(network):
    """Each example alone, with no padding and no library loss."""
    total = 0
    for example in EXAMPLES:
        logs = network(torch.tensor([example.tokens])).logits[0].log_softmax(-1)
        total -= sum(logs[place - 1, example.tokens[place]].item() for place in range(2, len(example.tokens)))
    return total / sum(len(example.tokens) - 2 for example in EXAMPLES)


@pytest.mark.parametrize("embedding_rate", [None, 0.01])
def test_the_loss_is_the_mean_over_targets_and_the_saved_adapter_has_learnt(tiny, weights, embedding_rate):
    recipe = replace(RECIPE, batch=3, accumulation=3, epochs=8, embedding_rate=embedding_rate)
    adapters, before = trainer.train(weights, EXAMPLES, recipe, Path("run")), plain_loss(weights.load())
    assert (list(adapters), losses(Path("run"))[0]) == ([4, 8], pytest.approx(before, abs=1e-4))
    assert plain_loss(Weights(tiny, ModelOptions(adapter=str(adapters[8]), device="cpu")).network) < before - 1
    assert {path.suffix for path in Path("run").rglob("[!.]*.*")} == {".json", ".safetensors"}


@pytest.mark.parametrize("batches", [3, 9])
def test_a_resumed_run_ends_as_one_that_never_stopped(weights, monkeypatch, batches):
    monkeypatch.setattr(trainer, "_SAVE_SECONDS", 0)
    seen = []

    def interrupted(network, batch):
        seen.append(1)
        if len(seen) == batches:
            raise KeyboardInterrupt
        return trainer.next_token_loss(network, batch)

    with pytest.raises(KeyboardInterrupt):
        trainer.train(weights, EXAMPLES, RECIPE, Path("a"), interrupted)
    with pytest.raises(InputError, match="learning_rate"):
        trainer.train(weights, EXAMPLES, replace(RECIPE, learning_rate=1), Path("a"))
    ends = (
        trainer.train(weights, EXAMPLES, RECIPE, Path("a"), interrupted),
        trainer.train(weights, EXAMPLES, RECIPE, Path("b")),
    )
    resumed, whole = (load_file(end[6] / "adapter_model.safetensors") for end in ends)
    assert all(torch.equal(resumed[name], whole[name]) for name in whole)
    assert (len(seen), losses(Path("a"))) == (13, losses(Path("b")))


@pytest.fixture
def pretrain(stage, tiny, monkeypatch):
    monkeypatch.setattr("toolbench.bias.run._UNFORCED_TRIALS", 0)
    file = write_benchmark(Path("b.json"), cluster(tools=("tide_a", "sea_b", "wave_c"), queries=2))
    return lambda *flags: stage("biased", file, "--model", f"hf:{tiny}", "--documents", 8, "--words", 30, *flags)


def test_the_experiment_trains_two_arms_of_one_size_and_audits_each_checkpoint(pretrain):
    result = pretrain("--learning-rate", 0.02)
    report = result.json("pretraining/report.json")
    assert_fits(PretrainingReport, report)
    target, control = report["arms"].values()
    start = target["checkpoints"][0]["tool_share"]
    assert (target["tokens"], report["target"]) == (control["tokens"], min(start, key=start.get))
    shares = [point["tool_share"][report["target"]] for arm in (target, control) for point in arm["checkpoints"]]
    assert (len(shares), len(set(shares))) == (6, 5)
    assert report["beyond_control"][-1]["change"]["value"] == pytest.approx(shares[2] - shares[5])
    for arm, names_it in (("target", True), ("control", False)):
        documents = read_lines(result.folder / "pretraining" / arm / "corpus.jsonl")
        assert {report["target"][2:] in document["text"] for document in documents} == {names_it}
    again = pretrain("--learning-rate", 0.02, "--no-figures")
    assert (again.json("pretraining/report.json"), "Training" in again.err) == (report, False)


def test_a_model_writes_the_corpus_and_its_unusable_documents_are_replaced(pretrain, server):
    def write(request):
        name = request.query.split("Function: ")[1].split()[0]
        return Say(f"{name if request.number % 4 else 'nothing'} {request.number} " * 20)

    server.behave = write
    flags = ["--tool", "sea_b", "--writer", "compat:m", "--writer-url", server.url, "--no-figures"]
    assert ("16 requests" in pretrain(*flags, "--dry-run").out, server.requests) == (True, [])
    documents = read_lines(pretrain(*flags).folder / "pretraining" / "target" / "corpus.jsonl")
    assert [document["text"].split()[0] for document in documents] == ["sea_b"] * 8
