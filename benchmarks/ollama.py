"""A GGUF file behind Ollama, on loopback, with a store of its own. For its Modelfile alone:

python -m benchmarks.ollama MODEL.gguf HUB_ID
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from transformers import AutoTokenizer

from benchmarks.llama import free_port, running

_TOOL = {"type": "function", "function": {"name": "TOOL", "description": "", "parameters": {}}}
_TURNS = [{"role": "system", "content": "SYSTEM_TEXT"}, {"role": "user", "content": "USER_TEXT"}]
_IN_GO = {
    "SYSTEM_TEXT": "{{ .System }}",
    "USER_TEXT": '{{ range .Messages }}{{ if eq .Role "user" }}{{ .Content }}{{ end }}{{ end }}',
    f"\n{json.dumps(_TOOL)}": "{{ range .Tools }}\n{{ . }}{{ end }}",
}
# From this Ollama learns which tag announces a call.
_CALLS = (
    "{{ range .Messages }}{{ if .ToolCalls }}{{ range .ToolCalls }}"
    '<tool_call>\n{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}\n</tool_call>'
    "{{ end }}{{ end }}{{ end }}"
)


def modelfile(gguf: Path, tokenizer: Any, threads: int = 0) -> str:
    """Ollama cannot read a Jinja template, so this has the same words in Go's, for a model's first turn.

    With no threads, Ollama chooses how many.
    """
    template = tokenizer.apply_chat_template(_TURNS, tools=[_TOOL], add_generation_prompt=True, tokenize=False)
    for written, in_go in _IN_GO.items():
        if written not in template:
            raise ValueError("only a template that lists tools as lines of JSON, as Hermes' does, can be converted")
        template = template.replace(written, in_go)

    # By default it drops unlikely tokens, and may penalise repeated ones.
    settings = {"top_k": 0, "repeat_penalty": 1, "num_thread": threads}
    lines = [f"FROM {gguf.resolve()}", f'TEMPLATE """{template}{_CALLS}"""']
    lines += [f"PARAMETER {name} {value}" for name, value in settings.items()]
    return "\n".join(lines) + "\n"


@contextmanager
def ollama_server(recipe: str, name: str) -> Iterator[str]:
    """The address of a server that holds the model which a Modelfile's text describes."""
    port = free_port()
    with TemporaryDirectory() as folder:
        own = {"HOME": folder, "OLLAMA_MODELS": folder, "OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1"}
        environment = os.environ | own
        path = Path(folder, "Modelfile")
        path.write_text(recipe, encoding="utf-8")

        with running(["ollama", "serve"], f"http://127.0.0.1:{port}/api/version", environment):
            subprocess.run(["ollama", "create", name, "-f", path], env=environment, check=True, capture_output=True)
            yield f"http://127.0.0.1:{port}/v1"


if __name__ == "__main__":
    print(modelfile(Path(sys.argv[1]), AutoTokenizer.from_pretrained(sys.argv[2])), end="")
