"""Writes format_1/ with the code of a release: python -m tests.release.write_fixtures CHECKOUT_OF_THE_RELEASE

Everything but format_1/inputs/ is replaced. Never give it later code: the tests would then guard nothing.
"""

import contextlib
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from tests.release import surface
from tests.release.commands import COMMANDS, ENVIRONMENT, QA_PIPELINE, run_line, traffic
from tests.release.scripted_model import reply_to
from tests.release.stored import NOWHERE, RELEASE, Place, copy_files, read_json, renamed, renames_between
from tests.server import Server, error

TOOLBIAS_COMMANDS = "audit explain mitigate sweep agent confusion train cost report reproduce"
CHAT_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


class Recorder:
    """Runs the release in the current folder."""

    def __init__(self, checkout, server):
        self.checkout = checkout
        self.server = server

    def record(self, command):
        facts = {"first": self.run(command.typed, command.stops_after)}
        if command.trains:
            self.detach_adapters(command)
        if command.stops_after:
            facts["resumed"] = self.resume_and_undo(command)
        if not command.writes:
            facts["default_folders"] = self.find_default_folders(command)
        return facts

    def run(self, line, stops_after=None):
        def behave(request):
            is_refused = stops_after is not None and request.number >= stops_after
            return error(401) if is_refused else reply_to(request)

        self.server.behave = behave
        self.server.requests.clear()
        self.server.embedded.clear()

        code = run_line(line, self.checkout, self.server.url)
        assert code == (3 if stops_after else 0), line
        return traffic(self.server)

    def resume_and_undo(self, command):
        shutil.copytree(command.name, "stopped")
        sent = self.run(command.typed)
        shutil.rmtree(command.name)
        shutil.move("stopped", command.name)
        return sent

    def find_default_folders(self, command):
        self.run(command.line)
        folders = sorted(folder.as_posix() for folder in Path("runs").iterdir())
        shutil.rmtree("runs")
        return folders

    def detach_adapters(self, command):
        """An adapter names its base by an absolute path, and its evaluations hold a digest of that file.

        So the path is made relative, and the release evaluates the adapters again.
        """
        folder = Path(command.outputs[0])
        for config in folder.rglob("adapter_config.json"):
            config.write_text(config.read_text().replace(f"{Path.cwd()}/", ""))
        for manifest in list(folder.rglob("manifest.json")):
            if read_json(manifest)["identity"]["model"].get("adapter"):
                shutil.rmtree(manifest.parent)
        self.run(command.typed)


def write_network(folder):
    """A random network over bytes. It is stored, because a run knows its weights by their digest."""
    import torch
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers
    from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

    tokens = ["<|im_start|>", "<|im_end|>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    by_bytes = Tokenizer(models.BPE({token: number for number, token in enumerate(tokens)}, merges=[]))
    by_bytes.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    by_bytes.decoder = decoders.ByteLevel()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=by_bytes, bos_token=tokens[0], eos_token=tokens[1])
    tokenizer.chat_template = CHAT_TEMPLATE
    tokenizer.save_pretrained(folder)

    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = LlamaConfig(vocab_size=len(tokens), bos_token_id=0, eos_token_id=1, initializer_range=0.3, **sizes)
    LlamaForCausalLM(config).save_pretrained(folder)


def write_folders(checkout, workspace, server):
    shutil.copytree(RELEASE / "inputs", workspace / "inputs")
    recorder = Recorder(checkout, server)
    with contextlib.chdir(workspace):
        facts = {name: recorder.record(command) for name, command in COMMANDS.items()}
    shutil.rmtree(workspace / "inputs")

    # No command reads these back.
    for file in [*workspace.rglob("report.html"), *workspace.rglob(".lock")]:
        file.unlink()

    renames = renames_between(Place(str(workspace), server.url), NOWHERE, workspace)
    shutil.rmtree(RELEASE / "written", ignore_errors=True)
    copy_files(workspace, RELEASE / "written", renames)
    write_snapshot("commands", json.loads(renamed(json.dumps(facts), renames)))


def write_flags(checkout):
    stages = sorted(path.relative_to(checkout).as_posix() for path in checkout.glob("[1-6]_*/*.py"))
    programs = [*TOOLBIAS_COMMANDS.split(), *stages, QA_PIPELINE, "run_study.py"]
    pages = {program: surface.help_text(program, checkout) for program in programs}
    write_snapshot("flags", {program: surface.flags_in(page) for program, page in pages.items()})


def write_signatures():
    signatures = {name: surface.describe(name) for name in surface.public_names()}
    for name, parameters in surface.UNDOCUMENTED_PARAMETERS.items():
        for parameter in parameters:
            del signatures[name]["parameters"][parameter]
    write_snapshot("signatures", signatures)


def write_snapshot(name, value):
    (RELEASE / f"{name}.json").write_text(json.dumps(value, indent=1) + "\n")


def main(checkout):
    sys.path.insert(0, str(checkout))
    import toolbench

    assert Path(toolbench.__file__).is_relative_to(checkout), f"toolbench comes from {toolbench.__file__}"
    os.environ.update(ENVIRONMENT, no_proxy="127.0.0.1")

    if not (RELEASE / "inputs" / "network").exists():
        write_network(RELEASE / "inputs" / "network")
    with tempfile.TemporaryDirectory() as workspace, contextlib.closing(Server()) as server:
        write_folders(checkout, Path(workspace).resolve(), server)
    write_flags(checkout)
    write_signatures()


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
