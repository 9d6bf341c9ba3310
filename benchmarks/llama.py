"""A SmolLM2 model behind llama.cpp's server, on loopback: python -m benchmarks.llama MODEL [PORT]"""

import json
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import gguf
import httpx2
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from toolbench.core.types import Json

# SmolLM2's smaller templates drop the tools, so the server gets one that lists them.
TEMPLATE = Path(__file__).with_name("chatml_with_tools.jinja")


def write_gguf(model: str, path: Path) -> None:
    config = _read_json(model, "config.json")
    writer = gguf.GGUFWriter(path, "llama")
    _add_sizes(writer, config)
    _add_tokenizer(writer, _read_json(model, "tokenizer.json"), config)
    _add_weights(writer, model, config)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _read_json(model: str, file_name: str) -> Json:
    path = Path(hf_hub_download(model, file_name))
    return dict(json.loads(path.read_bytes()))


def _add_sizes(writer: gguf.GGUFWriter, config: Json) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _add_tokenizer(writer: gguf.GGUFWriter, tokenizer: Json, config: Json) -> None:
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    types = [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]

    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def _add_weights(writer: gguf.GGUFWriter, model: str, config: Json) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotary_heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    tensors = load_file(hf_hub_download(model, "model.safetensors"))

    for name, tensor in tensors.items():
        layer = name.split(".")[-2]
        if layer in rotary_heads:  # llama.cpp interleaves the two halves of a rotary head
            halves = tensor.unflatten(0, (rotary_heads[layer], 2, -1))
            tensor = halves.transpose(1, 2).flatten(0, 2)

        values = tensor.half() if tensor.ndim > 1 else tensor.float()
        gguf_name = names.get_name(name, try_suffixes=[".weight"]) or name
        writer.add_tensor(gguf_name, values.numpy())


@contextmanager
def serving(model: str, port: int = 0, slots: int = 2, threads: int = 2) -> Iterator[str]:
    """The address of a server that holds `model` in Q8_0, under the name smol."""
    with TemporaryDirectory() as folder:
        half = Path(folder, "f16.gguf")
        quantized = Path(folder, "q8.gguf")
        write_gguf(model, half)
        subprocess.run(["llama-quantize", half, quantized, "Q8_0"], check=True, capture_output=True)

        template = ("--chat-template-file", str(TEMPLATE))
        with llama_server(quantized, "smol", *template, port=port, slots=slots, threads=threads) as url:
            yield url


@contextmanager
def llama_server(path: Path, name: str, *flags: str, port: int = 0, slots: int = 2, threads: int = 2) -> Iterator[str]:
    """The address of a server that holds this file."""
    port = free_port(port)
    address = f"--alias {name} --host 127.0.0.1 --port {port}".split()
    settings = f"-c {4096 * slots} --parallel {slots} -t {threads} --jinja -fa off".split()
    with running(["llama-server", "-m", str(path), *address, *settings, *flags], f"http://127.0.0.1:{port}/health"):
        yield f"http://127.0.0.1:{port}/v1"


def free_port(wanted: int = 0) -> int:
    with socket.create_server(("127.0.0.1", wanted)) as free:
        return int(free.getsockname()[1])


@contextmanager
def running(command: list[str], health_url: str, environment: dict[str, str] | None = None) -> Iterator[None]:
    """A server, from when it answers. Its log is shown only if it fails to start."""
    with TemporaryFile() as log:
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        try:
            while not _is_up(health_url):
                if process.poll() is not None:
                    log.seek(0)
                    raise RuntimeError(f"{command[0]} did not start:\n{log.read().decode(errors='replace')[-2000:]}")
                time.sleep(0.2)
            yield
        finally:
            process.terminate()
            process.wait()


def _is_up(url: str) -> bool:
    with suppress(httpx2.HTTPError):
        return httpx2.get(url).is_success
    return False


if __name__ == "__main__":
    with serving(sys.argv[1], *map(int, sys.argv[2:])) as url, suppress(KeyboardInterrupt):
        print(f"--model llamacpp:smol --base-url {url}", flush=True)
        time.sleep(10**7)
