"""A SmolLM2 model behind llama.cpp's server, on loopback: python -m benchmarks.llama MODEL [PORT]"""

import json
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import gguf
import httpx2
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

# SmolLM2's smaller templates drop the tools, so the server gets one that lists them.
TEMPLATE = Path(__file__).with_name("chatml_with_tools.jinja")


def write_gguf(model: str, path: Path) -> None:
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
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]) or name, values.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextmanager
def serving(model: str, port: int = 0, slots: int = 2, threads: int = 2) -> Iterator[str]:
    """The address of a server that holds `model` in Q8_0, under the name smol."""
    with TemporaryDirectory() as folder:
        half, small = Path(folder, "f16.gguf"), Path(folder, "q8.gguf")
        write_gguf(model, half)
        subprocess.run(["llama-quantize", half, small, "Q8_0"], check=True, capture_output=True)
        with socket.create_server(("127.0.0.1", port)) as free:
            port = free.getsockname()[1]
        flags = f"--alias smol --host 127.0.0.1 --port {port} -c {4096 * slots} --parallel {slots} -t {threads} --jinja"
        process = subprocess.Popen(
            [
                "llama-server",
                "-m",
                small,
                *flags.split(),
                "-fa",
                "off",
                "--log-disable",
                "--chat-template-file",
                TEMPLATE,
            ]
        )
        try:
            while process.poll() is None and not _is_up(port):
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.terminate()
            process.wait()


def _is_up(port: int) -> bool:
    with suppress(httpx2.HTTPError):
        return httpx2.get(f"http://127.0.0.1:{port}/health").is_success
    return False


if __name__ == "__main__":
    with serving(sys.argv[1], *map(int, sys.argv[2:])) as url, suppress(KeyboardInterrupt):
        print(f"--model llamacpp:smol --base-url {url}", flush=True)
        time.sleep(10**7)
