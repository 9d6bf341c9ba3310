"""The gateway between the official clients and published servers. `make test-gateway` installs them and runs this."""

import json
import os
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from tests.gateway.parts import run
from tests.helpers import ROOT, write

NODE_FOLDER = Path(os.environ.get("NODE_FOLDER", ROOT / "build" / "gateway"))


def published(name, *arguments):
    return {"command": str(NODE_FOLDER / "node_modules" / ".bin" / name), "args": list(arguments)}


@pytest.fixture(scope="module")
def entry(tmp_path_factory):
    """What `merge` prints for a client's file in which two file servers overlap."""
    folder = tmp_path_factory.mktemp("published")
    servers = {"everything": published("mcp-server-everything")}
    for name in ("east", "west"):
        (folder / name).mkdir()
        servers[name] = published("mcp-server-filesystem", str(folder / name))
    write(folder / "client.json", {"mcpServers": servers})

    merge = ["merge", "client.json", "--start-servers", "--group", "folders=list_allowed_directories"]
    env = os.environ | {"PYTHONPATH": str(ROOT)}
    printed = subprocess.check_output([sys.executable, "-m", "toolbench.cli", *merge], cwd=folder, env=env, text=True)
    entry = json.loads(printed[printed.index("\n{") :])["mcpServers"]["toolbias"]
    return entry | {"env": {"PYTHONPATH": str(ROOT)}}


@contextmanager
def over_http(entry):
    command = [entry["command"], *entry["args"], "--port", "0"]
    with subprocess.Popen(command, env=os.environ | entry["env"], stderr=subprocess.PIPE, text=True) as process:
        try:
            yield next(line.split()[-1] for line in process.stderr if line.startswith("toolbias: Serving"))
        finally:
            process.terminate()


def providers(answers):
    return Counter(Path(answer.splitlines()[-1]).name for answer in answers)


def test_the_python_client(entry):
    async def test():
        async with Client(StdioServerParameters(**entry)) as client:
            answers = [(await client.call_tool("folders")).content[0].text for _ in range(6)]
            assert providers(answers) == {"east": 3, "west": 3}
            assert (await client.call_tool("echo", {"message": "δ"})).content[0].text == "Echo: δ"

    run(test)


@pytest.mark.parametrize("transport", ["stdio", "http"])
@pytest.mark.parametrize(("major", "revision"), [("1", "2025-11-25"), ("2", "2026-07-28")])
def test_the_typescript_client(entry, major, revision, transport):
    def use(target):
        source = Path(__file__).with_name("client.js").read_text()
        script = write(NODE_FOLDER / "client.mjs", source)  # beside the packages that it imports
        return json.loads(subprocess.check_output(["node", script, major, target], timeout=300))

    if transport == "http":
        with over_http(entry) as url:
            seen = use(url)
    else:
        seen = use(json.dumps(entry))

    assert seen["revision"] == revision
    assert providers(seen["folders"]) == {"east": 3, "west": 3}
    assert {"folders", "echo", "east_read_text_file", "west_read_text_file"} <= set(seen["tools"])
    assert "image" in seen["image"]
    assert "Tide Pool" in seen["asked"]
    assert seen["progress"] >= 3  # the last may come together with the result
    assert seen["prompts"] > 0
    assert seen["resource"].startswith("Resource 1")
