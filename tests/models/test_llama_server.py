"""An audit of a real model behind a server that we did not write. It runs where llama.cpp is installed."""

import shutil

import numpy as np
import pytest
from transformers import AutoTokenizer

from benchmarks.llama import TEMPLATE, serving
from tests.helpers import SMALL_MODEL, cluster, write_benchmark
from toolbench.core.errors import RequestError
from toolbench.core.types import Case, Message, Tool
from toolbench.models import ModelOptions, load_model
from toolbench.models.hosted.connection import Connection
from toolbench.models.hosted.exact.llamacpp import LlamaCppServer
from toolbench.models.hosted.providers import PROVIDERS

pytestmark = pytest.mark.skipif(not shutil.which("llama-server"), reason="needs llama.cpp's llama-server on the PATH")


@pytest.fixture(scope="module")
def llama_url():
    with serving(SMALL_MODEL, threads=1) as url:
        yield url


def test_native_calls_are_read_from_llama_server(llama_url, toolbias, tmp_path):
    benchmark = write_benchmark(tmp_path / "b.json", cluster(tools=["tide_table", "sea_level"], queries=2))
    forced = ["--extra-body", '{"tool_choice": "required"}']  # a model this small seldom calls unaided
    flags = ["--model", "llamacpp:smol", "--base-url", llama_url, "--temperature", 0, "--max-tokens", 48, *forced]
    result = toolbias("audit", benchmark, *flags, "--no-figures")
    assert (result.code, result.report["trials"]) == (0, 4), result.out
    assert result.outcomes["picked"] > result.report["replies"]["text_calls"]
    assert (result.report["replies"]["answered_by"], result.report["replies"]["cut_prompts"]) == ({"smol": 4}, 0)


def test_exact_choice_gives_what_the_weights_give(llama_url, monkeypatch):
    """The server's weights have 8 bits. `make test-servers` holds unquantised ones to 0.01."""
    tokenizer = AutoTokenizer.from_pretrained(SMALL_MODEL)
    tokenizer.chat_template = TEMPLATE.read_text()
    monkeypatch.setattr(AutoTokenizer, "from_pretrained", lambda *_, **__: tokenizer)

    case = Case(
        "key",
        (Message("user", "Use the tool tide_table, or the tool tides."),),
        (Tool("a", "tides"), Tool("b", "tide_table")),
    )
    options = {"choice": "exact", "temperature": 0.8}
    expected = load_model(f"hf:{SMALL_MODEL}", ModelOptions(**options)).reply(case)
    with load_model("llamacpp:smol", ModelOptions(base_url=llama_url, **options)) as served:
        reply = served.reply(case)

    assert (reply.usage, reply.model) == (expected.usage, "smol")
    assert reply.probabilities == pytest.approx(expected.probabilities, rel=0.15, abs=0.005)


def test_probabilities_are_had_where_the_next_token_is_part_of_a_character(llama_url):
    """The server sends none if it draws such a token, as it does here nearly always."""
    provider = PROVIDERS["llamacpp"]
    connection = Connection(provider, ModelOptions(base_url=llama_url.removesuffix("/v1")), None)
    server = LlamaCppServer(provider, "smol", connection, {})
    sequence = server.encode("鰯鰯鰯鰯")[:-1]

    listed = server.likeliest(sequence, 0.8).likeliest
    leaders = tuple(sorted(listed, key=listed.get)[-3:])
    logits = server.logits(sequence, leaders)
    connection.close()

    assert leaders[-1] == server.encode("鰯")[-1]
    assert sum(listed.values()) == pytest.approx(1, abs=0.01)
    gaps = np.diff([logits[token] for token in leaders])
    assert np.diff(np.log([listed[token] for token in leaders])) == pytest.approx(gaps / 0.8, abs=0.01)


def test_probabilities_that_overflowed_are_an_error_of_the_trial(llama_url, monkeypatch):
    post = Connection.post

    def overflowing(self, path, body):
        answer = post(self, path, body)
        for step in answer.get("completion_probabilities", ()):
            step["top_probs"] = [{**entry, "prob": None} for entry in step["top_probs"]]
        return answer

    case = Case("key", (Message("user", "High tide?"),), (Tool("a", "tides"), Tool("b", "moon")))
    with load_model("llamacpp:smol", ModelOptions(base_url=llama_url, choice="exact")) as served:
        served.open()
        monkeypatch.setattr(Connection, "post", overflowing)
        with pytest.raises(RequestError, match="not numbers"):
            served.reply(case)
