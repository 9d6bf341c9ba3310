"""An audit of a real model behind a server that we did not write. It runs where llama.cpp is installed."""

import json
import shutil
import socket
import subprocess
import time
from pathlib import Path

import gguf
import httpx2
import pytest
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from tests.helpers import SMALL_MODEL, cluster, write_benchmark

pytestmark = pytest.mark.skipif(not shutil.which("llama-server"), reason="needs llama.cpp's llama-server on the PATH")

# SmolLM2's own template drops the tools, so the server gets one that lists them.
TEMPLATE = Path(__file__).parents[1] / "data" / "chatml_with_tools.jinja"


def write_gguf(model, path):
    config, tokenizer = (
        json.loads(Path(hf_hub_download(model, f"{n}.json")).read_text()) for n in ("config", "tokenizer")
    )
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in load_file(hf_hub_download(model, "model.safetensors")).items():
        if count := heads.get(name.split(".")[-2]):  # llama.cpp interleaves the two halves of a rotary head
            tensor = tensor.unflatten(0, (count, 2, -1)).transpose(1, 2).flatten(0, 2)
        values = tensor.half() if tensor.ndim > 1 else tensor.float()
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), values.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.fixture
def llama_url(tmp_path):
    write_gguf(SMALL_MODEL, tmp_path / "model.gguf")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = f"-m model.gguf --alias smol --host 127.0.0.1 --port {port} -c 4096 --parallel 2 --jinja --log-disable"
    process = subprocess.Popen(["llama-server", *flags.split(), "--chat-template-file", TEMPLATE])
    try:
        while process.poll() is None:
            try:
                httpx2.get(f"http://127.0.0.1:{port}/health").raise_for_status()
                break
            except httpx2.HTTPError:
                time.sleep(0.2)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        process.terminate()
        process.wait()


def test_native_calls_are_read_from_llama_server(llama_url, toolbias, tmp_path):
    benchmark = write_benchmark(tmp_path / "b.json", cluster(tools=["tide_table", "sea_level"], queries=3))
    forced = ["--extra-body", '{"tool_choice": "required"}']  # a model this small seldom calls unaided
    flags = ["--model", "llamacpp:smol", "--base-url", llama_url, "--temperature", 0, "--max-tokens", 80, *forced]
    result = toolbias("audit", benchmark, *flags, "--no-figures")
    assert (result.code, result.report["trials"]) == (0, 6), result.out
    assert result.outcomes["picked"] > result.report["replies"]["text_calls"]
    assert (result.report["replies"]["answered_by"], result.report["replies"]["cut_prompts"]) == ({"smol": 6}, 0)
