"""Exact choice through a server, against the same weights through hf:. The server stands in for vLLM."""

from itertools import chain

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModelForCausalLM, AutoTokenizer, TemperatureLogitsWarper, TopPLogitsWarper

from tests.helpers import ROOT, SMALL_MODEL, assert_fits, cluster, write_benchmark
from tests.models.vllm_server import VllmLookalike
from toolbench.bias import Design
from toolbench.bias.clusters import parse_benchmark
from toolbench.bias.result import AuditReport
from toolbench.core.types import Case, Message, Tool
from toolbench.models import ModelOptions, load_model
from toolbench.models.base import Sampling
from toolbench.models.hosted.exact.listing import TokenListing

TINY = ROOT / "tests/release/format_1/inputs/network"  # random weights, and a token for each byte
CLUSTER = cluster(tools=["a", "b"], queries=2)


def lookalike(source):
    network = AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32)
    server = VllmLookalike(network, AutoTokenizer.from_pretrained(source))
    yield server
    server.close()


@pytest.fixture
def tiny_server():
    yield from lookalike(TINY)


@pytest.fixture
def small_server():
    yield from lookalike(SMALL_MODEL)


@pytest.fixture
def exact_audit(tiny_server, toolbias, tmp_path):
    benchmark = write_benchmark(tmp_path / "b.json", CLUSTER)

    def run(*flags, model="vllm:tiny"):
        target = ["--model", model, "--base-url", tiny_server.url, "--choice", "exact"]
        return toolbias("audit", benchmark, *target, "--no-figures", *flags)

    return run


def stored(result):
    return as_rows({trial["key"]: trial["replies"][0]["probabilities"] for trial in result.trials})


def from_the_weights(**options):
    cases = list(chain(*Design(parse_benchmark({"clusters": [CLUSTER]}, "")).rounds()))
    replies = load_model(f"hf:{TINY}", ModelOptions(**options)).replies(cases, len(cases))
    return as_rows({case.key: reply.probabilities for case, reply in replies})


def as_rows(by_key):
    return np.array([[chances[tool] for tool in sorted(chances)] for _, chances in sorted(by_key.items())])


@given(
    logits=st.lists(st.integers(-3000, 3000), min_size=2, max_size=40, unique=True),
    spread=st.sampled_from([0.0003, 0.002, 0.01]),
    listed=st.integers(1, 40),
    temperature=st.sampled_from([0.1, 0.5, 0.9, 1.0]),
    top_p=st.sampled_from([None, 0.3, 0.9, 0.99]),
)
def test_the_true_chances_lie_within_the_bounds_of_any_list(logits, spread, listed, temperature, top_p):
    scores = spread * torch.tensor([logits], dtype=torch.float64)
    warped = TopPLogitsWarper(top_p or 1.0)(None, TemperatureLogitsWarper(temperature)(None, scores))
    truth = warped.softmax(1)[0].numpy()

    chances, tokens = scores.softmax(1)[0].topk(min(listed, len(logits)))
    listing = TokenListing(dict(zip(tokens.tolist(), chances.tolist(), strict=True)), 1.0)
    low, high = listing.chances(tuple(range(len(logits))), Sampling(temperature, top_p))
    assert np.all(low <= truth + 1e-9)
    assert np.all(truth <= high + 1e-9)
    if listed >= len(logits):
        assert low == pytest.approx(high, abs=1e-9)


def test_a_real_model_gives_what_its_weights_give(small_server, small):
    names = ["map", "map_v2", "_map", "atlas"]  # prefixes of each other, and one that merges with the quote
    case = Case("key", (Message("user", "Map of Brest"),), tuple(Tool(name, name, "A map.") for name in names))
    with load_model("vllm:smol", ModelOptions(choice="exact", base_url=small_server.url)) as served:
        reply = served.reply(case)

    expected = small.reply(case)
    lacking = [expected.probabilities[name] - reply.probabilities[name] for name in names]
    assert reply.usage == expected.usage
    assert sum(expected.probabilities.values()) > 0.5
    assert min(lacking) > -1e-4
    assert sum(lacking) - 1e-4 < reply.raw["unseen_mass"] < 0.005
    assert set(small_server.computed[2:]) == {1}  # after the trial run and the prompt


@pytest.mark.parametrize(("scoring", "temperature"), [("whole", 1), ("masked", 2)])
def test_tokens_that_the_list_hides_are_asked_for(exact_audit, scoring, temperature):
    result = exact_audit("--scoring", scoring, "--temperature", temperature)
    expected = from_the_weights(scoring=scoring, temperature=temperature)
    assert stored(result) == pytest.approx(expected, rel=1e-3, abs=0)
    assert result.report["scoring"] == scoring
    assert "could move a share" not in result.warnings
    assert_fits(AuditReport, result.report)


def test_what_stays_hidden_is_bounded_and_reported(exact_audit):
    """Random weights spread their probability so thinly that 20 tokens say little of the normaliser."""
    result = exact_audit("--temperature", 0.7)
    expected = from_the_weights(temperature=0.7)
    lacking = expected - stored(result)
    unseen = result.report["unseen_mass"]
    assert np.all((lacking > 0) & (lacking < expected))
    assert lacking.sum(axis=1).mean() < unseen["mean"]

    shares = list(result.report["clusters"][0]["tool_share"].values())
    assert shares == pytest.approx(expected.sum(axis=0) / expected.sum(), abs=unseen["share_error"])
    assert "could move a share" in result.warnings


def test_each_tool_list_is_read_once_and_a_failure_is_retried(exact_audit, tiny_server):
    tiny_server.failures = [None, None, 503]
    result = exact_audit("--concurrency", 1, "--extra-body", '{"chat_template_kwargs": {"tone": "dry"}}')
    assert result.outcomes == {"picked": 4}
    assert sum(tokens > 150 for tokens in tiny_server.computed) == 2
    assert tiny_server.chats[-1]["chat_template_kwargs"] == {"enable_thinking": False, "tone": "dry"}
    assert "--enable-auto-tool-choice" in result.warnings  # which the free replies need

    asked = len(tiny_server.prompts)
    assert exact_audit("--extra-body", '{"chat_template_kwargs": {"tone": "dry"}}').code == 0
    assert len(tiny_server.prompts) == asked + 1  # which shows that the server gives probabilities
    assert "template_settings" in exact_audit().err


@pytest.mark.parametrize(
    ("server", "flags", "cause"),
    [
        ({"logprobs_mode": "raw_logits"}, [], "add up to"),
        ({"knows_token_ids": False}, ["--scoring", "masked"], "the tokens that it is asked for"),
        ({}, ["--temperature", 2], "above 1"),
        ({}, ["--max-tokens", 9], "--max-tokens has no effect"),
        ({}, ["--extra-body", '{"top_k": 5}'], "top_k"),
    ],
)
def test_what_cannot_be_done_is_refused_in_one_line(exact_audit, tiny_server, server, flags, cause):
    vars(tiny_server).update(server)
    result = exact_audit(*flags)
    assert (result.code, result.err.count("\n"), result.folder.exists()) == (2, 1, False)
    assert cause in result.err


def test_so_is_another_kind_of_server(exact_audit):
    result = exact_audit(model="llamacpp:tiny")
    assert (result.code, result.err.count("\n")) == (2, 1)
    assert "llamacpp:tiny gave none: HTTP 404" in result.err
