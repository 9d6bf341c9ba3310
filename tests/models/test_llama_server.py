"""An audit of a real model behind a server that we did not write. It runs where llama.cpp is installed."""

import shutil

import pytest

from benchmarks.llama import serving
from tests.helpers import SMALL_MODEL, cluster, write_benchmark

pytestmark = pytest.mark.skipif(not shutil.which("llama-server"), reason="needs llama.cpp's llama-server on the PATH")


@pytest.fixture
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
