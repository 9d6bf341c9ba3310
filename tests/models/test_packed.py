"""The tree of sequences against plain passes, in the way that a CPU runs it and in the way that a GPU does."""

import random

import numpy as np
import pytest
import torch
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    LogitsProcessorList,
    TemperatureLogitsWarper,
    TopPLogitsWarper,
)

from toolbench.models.base import Sampling
from toolbench.models.exact.choice import Fork
from toolbench.models.local import attention, chances, packed, transfer
from toolbench.models.local.engine import Read, Trie
from toolbench.models.local.packed import PackedEngine

VOCABULARY = 64
SAMPLINGS = [Sampling(0.5, None), Sampling(2.0, None)]


def network_of(kind="llama", **settings):
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2}
    more = {"intermediate_size": 48, "initializer_range": 0.3, "vocab_size": VOCABULARY}
    return AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **sizes, **more, **settings)).eval()


@pytest.fixture(params=["as a CPU", "as a CPU with wide vectors", "as a GPU", "as a GPU that is short of memory"])
def device_path(request, monkeypatch):
    """A GPU has batched attention and large passes, and its results come late."""
    monkeypatch.setattr(attention, "has_wide_vectors", lambda: "wide" in request.param)
    if "GPU" in request.param:
        monkeypatch.setattr(attention, "_SIGHTS", {})
        monkeypatch.setattr(packed, "_SMALL_PASS", 200 if "short" in request.param else 8192)
        monkeypatch.setattr(transfer.Download, "is_ready", lambda _: False)


def random_reads(seed, lists=3, queries=6):
    """Long shared openings, repeats, prompts that begin others, and tries with and without a trunk."""
    rng = random.Random(seed)

    def some(fewest, most):
        return tuple(rng.choices(range(3), k=rng.randint(fewest, most)))

    system = some(5, 9)
    reads = []
    for _ in range(lists):
        tools = system + some(100, 250)
        trunk = some(0, 2)
        paths = dict.fromkeys(trunk + some(0, 4) for _ in range(4))
        trie = Trie([Fork(path, tuple(rng.sample(range(VOCABULARY), rng.randint(1, 3))), ()) for path in paths])
        prompts = [tools + some(0, 40) for _ in range(queries)]
        reads += [Read(prompt, trie) for prompt in sorted([*prompts, prompts[0], prompts[1][:-1]])]
    return reads


def plain_logits(network, tokens):
    with torch.inference_mode():
        return network(torch.tensor([tokens]), use_cache=False).logits[0, -1].double()


def assert_plain(network, reads):
    engine = PackedEngine(network)
    found = zip(reads, list(engine.read(reads, None)), list(engine.read(reads, SAMPLINGS)), strict=True)
    for read, logits, scores in found:
        rows = [(plain_logits(network, read.prompt + fork.path), list(fork.tokens)) for fork in read.trie.forks]
        assert logits[0] == pytest.approx(np.hstack([row[tokens] for row, tokens in rows]), abs=1e-4)
        for sampling, own in zip(SAMPLINGS, scores, strict=True):
            expected = [(row / sampling.temperature).log_softmax(0)[tokens] for row, tokens in rows]
            assert own == pytest.approx(np.hstack(expected), abs=2e-4)


def test_reads_in_any_order_equal_plain_passes(device_path):
    reads = random_reads(0)
    assert_plain(network_of(), reads + random.Random(0).sample(reads, 5))


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("granitemoehybrid", {"layer_types": ["attention"] * 2, "num_local_experts": 0, "mamba_n_heads": 4}),
        ("mistral", {"sliding_window": 190}),  # which some of the reads exceed
    ],
)
def test_other_architectures_equal_plain_passes(device_path, kind, settings):
    assert_plain(network_of(kind, **settings), random_reads(1, lists=2, queries=3))


def test_a_network_with_an_attention_of_its_own_gets_a_dense_mask():
    network = network_of()
    network.set_attn_implementation("eager")
    assert_plain(network, random_reads(2, lists=2, queries=3))


def test_written_replies_follow_their_own_prompts(device_path):
    network = network_of()
    engine = PackedEngine(network)
    reads = random_reads(3, lists=2, queries=3)
    for batch in (reads[::2], reads[::-1]):  # the second finds openings in the cache
        written = [read.prompt for read in batch]
        left = [number % 3 for number in range(len(batch))]

        def next_token(index, logits, written=written, left=left):
            assert logits == pytest.approx(plain_logits(network, written[index]).numpy(), abs=1e-4)
            left[index] -= 1
            written[index] += (index,)
            return index if left[index] >= 0 else None

        engine.write(list(written), next_token, 3)
        assert set(left) == {-1}


def test_a_busy_device_is_given_its_next_pass_before_the_last_is_read(monkeypatch):
    monkeypatch.setattr(transfer.Download, "is_ready", lambda _: False)
    monkeypatch.setattr(packed, "_SMALL_PASS", 1)
    network = network_of()
    passes = []
    network.register_forward_hook(lambda *_: passes.append(1))

    answers = PackedEngine(network).read(random_reads(0, lists=1, queries=2), SAMPLINGS)
    assert [len(passes) for _ in answers] == [2, 3, 4, 4]


def test_nothing_in_a_pass_reads_a_value_back_from_the_device(monkeypatch):
    """The meta device holds no values, so whatever would make a GPU wait fails on it."""
    downloads = []
    monkeypatch.setattr(packed, "Download", downloads.append)
    engine = PackedEngine(network_of().to("meta"))
    reads = random_reads(0)
    for samplings in (SAMPLINGS, None):
        for queued in engine._fill_passes(reads):
            engine._launch(queued, samplings)

    wanted = sum(len(read.trie.tokens) for read in reads)
    assert sum(scores.numel() for scores in downloads) == (len(SAMPLINGS) + 1) * wanted


@pytest.mark.parametrize("sampling", [Sampling(0.5, None), Sampling(1.5, 0.8), Sampling(1.0, 0.01)])
def test_chances_are_those_of_transformers(monkeypatch, sampling):
    monkeypatch.setitem(chances._LOGITS_AT_ONCE, "cpu", 3 * VOCABULARY)
    logits = 4 * torch.randn(7, VOCABULARY, generator=torch.Generator().manual_seed(0))
    rows, tokens = np.indices(logits.shape).reshape(2, -1)

    found = chances.log_chances(logits, rows, tokens, [sampling]).view(logits.shape)

    warpers = [TemperatureLogitsWarper(sampling.temperature), TopPLogitsWarper(sampling.top_p or 1.0)]
    torch.testing.assert_close(found, LogitsProcessorList(warpers)(None, logits).log_softmax(-1))


def test_at_temperature_zero_ties_share_and_overflow_is_never_a_chance():
    logits = torch.tensor([[1.0, 3, 3], [0, torch.inf, 1], [0, torch.nan, 1], [-torch.inf] * 3])
    rows, tokens = np.indices(logits.shape).reshape(2, -1)
    samplings = [Sampling(0, None), Sampling(1, None), Sampling(1, 0.9)]

    found = chances.log_chances(logits, rows, tokens, samplings).view(3, 4, 3).exp()

    assert found[0, 0].tolist() == pytest.approx([0, 0.5, 0.5])
    assert found[:, 1:].isnan().all()
