"""Audits of a real MCP server, by a scripted model."""

import shlex
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import ROOT, write
from toolbench.formats.tools import mcp_servers

SERVER = [sys.executable, str(ROOT / "tests" / "mcp_server.py")]
NAMES = ["tide.lookup", "tide_lookup", "get_tides"]
SECRET = "tok-0123456789"


@pytest.fixture
def live(audit):
    def run(*flags):
        return audit(*flags, "--group", ",".join(NAMES), "--queries", write("q.txt", "Tides at Brest?"), clusters=None)

    return run


@pytest.mark.parametrize("ending", ["end", "loop"])
def test_a_paged_stdio_server_is_listed_whole_and_never_called(live, ending):
    result = live("--mcp", shlex.join([*SERVER, ending]))
    assert list(result.report["clusters"][0]["tool_share"]) == [f"harbour/{name}" for name in NAMES]
    assert result.report["clusters"][0]["position_share"] == [1, 0, 0]
    assert ("repeated a cursor" in result.out) == (ending == "loop")
    assert not Path("a tool was called").exists()


def test_a_clients_file_starts_servers_only_on_the_flag_and_its_keys_stay_out(live, monkeypatch, tmp_path):
    monkeypatch.setenv("HARBOUR_KEY", SECRET)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        http = subprocess.Popen([*SERVER, "end", str(listener.fileno())], pass_fds=[listener.fileno()])
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp?key={SECRET}"
        env = {"WORDING": "${UNSET:-From the file.}", "KEY": "${HARBOUR_KEY}"}
        servers = {
            "near": {"command": SERVER[0], "args": [SERVER[1], "end"], "env": env},
            "far": {"url": url, "headers": {"Authorization": "Bearer ${HARBOUR_KEY}"}},
            "off": {"command": "absent", "disabled": True},
        }
        try:
            refused = live(write("client.json", {"mcpServers": servers}))
            result = live("client.json", "--start-servers")
        finally:
            http.kill()
            http.wait()
    assert (refused.code, "--start-servers" in refused.err) == (2, True)
    tools = result.json("benchmark.json")["clusters"][0]["tools"]
    assert [tool["id"] for tool in tools] == [f"{server}/{name}" for server in ("near", "far") for name in NAMES]
    assert (tools[0]["description"], result.outcomes) == ("From the file.", {"picked": 6})
    assert "server 'off' is disabled" in result.out
    assert SECRET not in result.out + result.err + "".join(path.read_text() for path in result.folder.glob("*.*"))


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"command": "no-such-program"}, "No such file"),
        ({"command": "sh", "args": ["-c", "echo bad key $K >&2"], "env": {"K": SECRET}}, "it said: bad key [hidden]"),
        ({"command": "sh", "args": ["-c", "cat >/dev/null"]}, "no answer within"),
        ({"command": "x", "env": {"K": "${UNSET}"}}, "needs the environment variable UNSET"),
        ({}, "needs a command or a url"),
    ],
)
def test_a_server_that_fails_gets_one_line(live, monkeypatch, entry, cause):
    if cause == "no answer within":
        monkeypatch.setattr(mcp_servers, "TIMEOUT", 0.2)
    result = live(write("client.json", {"mcpServers": {"broken": entry}}), "--start-servers")
    assert (result.code, result.err.count("\n")) == (2, 1)
    assert result.err.startswith("toolbias: client.json: server 'broken': ")
    assert cause in result.err
