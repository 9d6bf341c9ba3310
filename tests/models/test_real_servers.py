"""Granite 4.0 350M behind llama.cpp and Ollama. `make test-servers` runs this."""

import json
import os
from dataclasses import replace
from pathlib import Path

import httpx2
import pytest
from transformers import AutoTokenizer

from benchmarks.llama import llama_server
from benchmarks.ollama import modelfile, ollama_server
from tests.helpers import cluster, write_benchmark
from toolbench.bias import Design, load_benchmark, run_audit, score_run
from toolbench.models import ModelOptions, load_model

if "GRANITE_GGUF" not in os.environ:
    pytest.skip("needs real servers and a GGUF file: make test-servers", allow_module_level=True)

GGUF = Path(os.environ["GRANITE_GGUF"])
QUERIES = 10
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


def test_exact_choice_through_llama_cpp_gives_the_shares_of_the_weights(tmp_path):
    bundled = load_benchmark()
    design = Design(replace(bundled, clusters=(bundled.cluster("weather_forecast"),)), ordering="cycle")

    def audit(name, folder, **options):
        with load_model(name, ModelOptions(choice="exact", **options)) as model:
            run_audit(model, design, tmp_path / folder, limit=QUERIES, unforced=False)
        return score_run(tmp_path / folder)

    with llama_server(GGUF, "granite", "--metrics", slots=5) as url:
        served = audit("llamacpp:granite", "served", base_url=url)
        metrics = httpx2.get(url.replace("/v1", "/metrics")).text
    local = audit("hf:ibm-granite/granite-4.0-350m", "local")

    gaps = {}
    for kind in ("tool_share", "position_share"):
        ours, theirs = (report["clusters"][0][kind] for report in (served, local))
        keys = ours if isinstance(ours, dict) else range(len(ours))
        gaps[kind] = max(abs(ours[key] - theirs[key]) for key in keys)
    computed = float(metrics.partition("\nllamacpp:prompt_tokens_total ")[2].split()[0])
    print(gaps, served["unseen_mass"], f"{computed:,.0f} tokens computed for prompts of", served["usage"])

    assert (served["complete"], served["usage"]) == (True, local["usage"])
    assert max(gaps.values()) < 0.01
    assert served["offered_mass"] == pytest.approx(local["offered_mass"], abs=0.01)
    assert computed < served["usage"]["input_tokens"] / 3


@pytest.mark.parametrize(("flags", "lanes"), [([], 2), (["--kv-unified"], 1)])
def test_tool_lists_go_one_by_one_where_the_slots_share_a_cache(flags, lanes):
    with (
        llama_server(GGUF, "granite", *flags, slots=2, threads=1) as url,
        load_model("llamacpp:granite", ModelOptions(choice="exact", base_url=url)) as model,
    ):
        assert model.lanes() == lanes
