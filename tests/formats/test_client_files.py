"""MCP clients' settings files, read as each client reads them. tests/cli/test_live_servers.py starts real servers."""

import json
import os
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers import write
from toolbench.core.errors import InputError
from toolbench.formats.tools.client_entry import read_entry
from toolbench.formats.tools.client_file import ClientFile, is_client_file, read_settings

RUN = {"command": "tides", "args": ["--at", "Oban"], "env": {"K": "from-env"}}


@pytest.fixture(autouse=True)
def variable(monkeypatch):
    monkeypatch.setenv("TIDE_KEY", "from-env")


def servers(name, content):
    path = write(name, content)
    file = ClientFile(read_settings(path), path)
    notes = list(file.notes)
    found = {name: read_entry(file, name, notes) for name in file.entries}
    return {name: server for name, server in found.items() if server}, " ".join(notes)


def launch(name, content):
    found, notes = servers(name, content)
    assert notes == ""
    return found["tides"].entry.model_dump(exclude_defaults=True, exclude={"type"})


COMMENTED = """// Shared with the team.
{
  "mcp": {"servers": { /* "old": {}, */
    "tides": {"command": "tides", "args": ["--at", "Oban",], "env": {"K": "${env:TIDE_KEY}"}, // why
    },
  }},
}"""


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("claude.json", {"mcpServers": {"tides": RUN | {"env": {"K": "${TIDE_KEY}"}, "alwaysAllow": ["x"]}}}),
        ("settings.json", COMMENTED),
        ("settings.jsonc", COMMENTED),
        (
            "mcp.json",
            {
                "inputs": [{"id": "a-port", "default": "Oban"}],
                "servers": {"tides": RUN | {"args": ["--at", "${input:a-port}"]}},
            },
        ),
        ("zed.json", {"context_servers": {"tides": {"source": "custom", **RUN}}}),
        (
            "zed.json",
            {"context_servers": {"tides": {"command": {"path": "tides", "args": RUN["args"], "env": RUN["env"]}}}},
        ),
        (
            "opencode.json",
            {
                "mcp": {
                    "tides": {
                        "type": "local",
                        "command": ["tides", "--at", "Oban"],
                        "environment": {"K": "{env:TIDE_KEY}"},
                    }
                }
            },
        ),
        ("config.yaml", json.dumps({"mcpServers": [{"name": "tides", **RUN}]})),
        (
            "config.toml",
            '[mcp_servers.tides]\ncommand = "tides"\nargs = ["--at", "Oban"]\n[mcp_servers.tides.env]\nK = "from-env"',
        ),
    ],
)
def test_each_clients_file_gives_the_same_server(name, content):
    assert launch(name, content) == RUN


@pytest.mark.parametrize("name", ["app/.vscode/mcp.json", "app/.cursor/mcp.json", "app/.mcp.json"])
def test_a_workspaces_file_is_read_from_its_workspace(name):
    write("app/.env", '# keys\nexport A="two words"\nB=from-file # why\nC=${TIDE_KEY}\n')
    arguments = ["${workspaceFolder}${/}x.py", "${workspaceFolderBasename}", "${userHome}"]
    entry = {"command": "tides", "args": arguments, "envFile": "${workspaceFolder}/.env", "env": {"B": "own"}}
    app = Path("app").absolute()
    assert launch(name, {"servers": {"tides": entry}}) == {
        "command": "tides",
        "args": [f"{app}{os.sep}x.py", "app", str(Path.home())],
        "env": {"A": "two words", "B": "own", "C": "${TIDE_KEY}"},
        "cwd": str(app),
    }


def test_codex_names_variables_and_expands_none():
    text = """[mcp_servers.tides]
    url = "http://127.0.0.1/${NOT_FILLED}"
    bearer_token_env_var = "TIDE_KEY"
    env_vars = ["TIDE_KEY", "UNSET"]
    http_headers = { X-Region = "north" }
    env_http_headers = { X-Key = "TIDE_KEY", X-Other = "UNSET" }"""
    assert launch("config.toml", text) == {
        "url": "http://127.0.0.1/${NOT_FILLED}",
        "env": {"TIDE_KEY": "from-env"},
        "headers": {"X-Region": "north", "X-Key": "from-env", "Authorization": "Bearer from-env"},
    }


def test_only_gemini_fills_a_variable_without_braces():
    content = {"mcpServers": {"tides": {"command": "tides", "env": {"K": "$TIDE_KEY"}}}}
    assert launch("app/.gemini/settings.json", content)["env"] == {"K": "from-env"}
    assert launch("other.json", content)["env"] == {"K": "$TIDE_KEY"}


@pytest.mark.parametrize(
    "content",
    [
        *({"mcpServers": {"s": RUN | {key: ["b"]}}} for key in ("disabledTools", "excludeTools", "disabled_tools")),
        *({"mcpServers": {"s": RUN | {key: ["a", "c"]}}} for key in ("includeTools", "enabled_tools", "tools")),
        {"mcpServers": {"s": RUN | {"tools": ["*"], "excludeTools": ["b"]}}},
        {"mcp": {"s": {"type": "local", "command": ["x"]}}, "tools": {"s_*": False, "s_a": True, "s_c": True}},
    ],
)
def test_tools_that_the_client_hides_are_not_offered(content):
    found, _ = servers("client.json", content)
    assert list(filter(found["s"].offers, "abc")) == ["a", "c"]


@pytest.mark.parametrize(
    "content",
    [
        {"mcpServers": {"on": RUN, "off": {"enabled": False, "command": "${UNSET}"}}},
        {"mcpServers": {"on": RUN, "off": RUN}, "mcp": {"excluded": ["off"]}},
        {"mcpServers": {"on": RUN, "off": RUN}, "mcp": {"allowed": ["on"]}},
    ],
)
def test_a_server_that_the_client_does_not_start_is_left_out_aloud(content):
    found, notes = servers("client.json", content)
    assert (list(found), notes) == (["on"], "client.json: server 'off' is disabled, so it is left out.")


def test_an_unknown_key_is_named_and_its_value_is_not():
    _, notes = servers("client.json", {"mcpServers": {"s": RUN | {"blockedTools": ["secret"]}}})
    assert ("'blockedTools'" in notes, "secret" in notes) == (True, False)


def test_claude_code_adds_the_servers_of_the_current_project(tmp_path):
    here = {"mcpServers": {"both": {"command": "local"}, "own": RUN}, "disabledMcpServers": ["off"]}
    elsewhere = {"/elsewhere": {"mcpServers": {"far": RUN}}}
    content = {"mcpServers": {"both": RUN, "off": RUN}, "projects": {str(tmp_path): here, **elsewhere}}
    found, notes = servers(".claude.json", content)
    assert {name: server.entry.command for name, server in found.items()} == {"both": "local", "own": "tides"}
    assert "other projects are left out: /elsewhere" in notes
    assert list(servers(".claude.json", {"projects": elsewhere})[0]) == ["far"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (
            "c.json",
            {"servers": {"s": {"command": "x", "args": ["${input:key}"]}}},
            r"only its client can know \$\{input:key\}",
        ),
        ("c.json", {"servers": {"s": {"command": "${command:python.path}"}}}, "only its client can know"),
        ("c.json", {"servers": {"s": {"command": "${workspaceFolder}/x"}}}, "variable workspaceFolder"),
        ("c.json", {"servers": {"s": {"command": "x", "envFile": "gone.env"}}}, "envFile gone.env: No such file"),
        ("c.json", {"servers": {"s": "x"}}, "should be an object"),
        ("c.json", {"servers": {"s": {"command": "x", "disabledTools": "b"}}}, "disabledTools"),
        ("c.json", {"projects": {name: {"mcpServers": {"s": RUN}} for name in ("/a", "/b")}}, "one of /a, /b"),
        ("c.json", '{/* one\ntwo */ "servers": {\n"s" {}}}', "not valid JSON at line 3, column 5"),
        ("c.toml", "[mcp_servers.s\n", "not valid TOML"),
        ("c.toml", '[mcp_servers.s]\nurl = "x"\nbearer_token_env_var = "UNSET"', "variable UNSET"),
    ],
)
def test_what_cannot_be_known_gets_one_line(name, content, cause):
    with pytest.raises(InputError, match=f"^{name}: .*{cause}"):
        servers(name, content)


def test_a_listing_or_an_api_is_no_clients_file():
    assert not any(
        map(is_client_file, [[], {"tools": []}, {"openapi": "3", "servers": [{"url": "/"}]}, {"mcp": {"allowed": []}}])
    )


@settings(max_examples=50)
@given(st.lists(st.text('/*,]}"\\\n a')))
def test_text_that_looks_like_a_comment_stays(texts):
    content = {"servers": {"s": {"args": texts}}}
    assert read_settings(write("c.json", f"/* a */{json.dumps(content)} // b")) == content
