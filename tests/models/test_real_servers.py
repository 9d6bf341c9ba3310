"""Granite 4.0 350M behind llama.cpp and Ollama. `make test-servers` runs this."""

import json
import os
from pathlib import Path

import pytest
from transformers import AutoTokenizer

from benchmarks.llama import llama_server
from benchmarks.ollama import modelfile, ollama_server
from tests.helpers import cluster, write_benchmark

if "GRANITE_GGUF" not in os.environ:
    pytest.skip("needs real servers and a GGUF file: make test-servers", allow_module_level=True)

GGUF = Path(os.environ["GRANITE_GGUF"])
PORT = {"type": "object", "properties": {"port": {"type": "string"}}, "required": ["port"]}


@pytest.fixture(scope="module")
def recipe():
    return modelfile(GGUF, AutoTokenizer.from_pretrained("ibm-granite/granite-4.0-350m"), threads=1)


@pytest.fixture(scope="module")
def urls(recipe):
    with llama_server(GGUF, "granite", slots=1, threads=1) as llama, ollama_server(recipe, "granite") as ollama:
        yield {"llamacpp": llama, "ollama": ollama}


@pytest.fixture
def audit_through(toolbias, tmp_path):
    def run(provider, url, max_tokens=48, names=("tide_table", "sea_level"), schema=PORT):
        tools = [{"id": name, "name": name, "description": "Tide times.", "parameters": schema} for name in names]
        benchmark = write_benchmark(tmp_path / "b.json", cluster(tools=tools, queries=["High tide at Oban?"]))
        model = ["--model", f"{provider}:granite", "--base-url", url, "--temperature", 0, "--max-tokens", max_tokens]
        return toolbias("audit", benchmark, *model, "--concurrency", 1, "--no-figures")

    return run


@pytest.mark.parametrize("provider", ["llamacpp", "ollama"])
def test_native_calls_are_read(audit_through, urls, provider):
    result = audit_through(provider, urls[provider])
    assert (result.outcomes, result.report["replies"]["text_calls"]) == ({"picked": 2}, 0)
    assert result.trials[0]["replies"][0]["calls"][0]["arguments"] == {"port": "Oban"}


@pytest.mark.parametrize("provider", ["llamacpp", "ollama"])
def test_a_parameter_that_takes_anything_is_accepted(audit_through, urls, provider):
    schema = {**PORT, "properties": {**PORT["properties"], "extra": True}}
    result = audit_through(provider, urls[provider], max_tokens=1, schema=schema)
    assert result.outcomes == {"truncated": 2}, result.warnings


def test_llama_cpp_keeps_the_pick_of_a_cut_call(audit_through, urls):
    result = audit_through("llamacpp", urls["llamacpp"], max_tokens=16)
    assert (result.outcomes, result.report["replies"]["cut_arguments"]) == ({"picked": 2}, 2)


def test_ollama_loses_it(audit_through, urls):
    assert audit_through("ollama", urls["ollama"], max_tokens=16).outcomes == {"truncated": 2}


def test_ollama_swallows_a_call_to_a_name_that_was_not_offered(audit_through, recipe):
    """The model is shown one tool, and the server is told of others."""
    shown = json.dumps({"name": "tide_table", "description": "Tide times.", "parameters": PORT})
    with ollama_server(recipe.replace("{{ . }}{{ end }}", "{{ end }}" + shown), "granite") as url:
        result = audit_through("ollama", url, names=("moon", "sun"))
    assert result.outcomes == {"malformed": 2}
    assert "Calls may be unread" in result.warnings
