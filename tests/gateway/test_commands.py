"""merge, serve and report, as a user runs them."""

import asyncio
import json
import os
import re
import shlex
import stat
import subprocess
import sys
from collections import Counter
from pathlib import Path

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from tests.gateway.parts import ModernServer, gateway_file, names, older, run, search
from tests.helpers import ROOT, assert_fits, write
from toolbench.cli import main
from toolbench.core.files import read_data
from toolbench.gateway.config import load_config
from toolbench.gateway.traffic import TrafficReport

HEAVY = {"torch", "numpy", "scipy", "pandas", "openai", "matplotlib", "toolbench.bias", "toolbench.report"}


def test_two_commands_give_a_gateway_and_its_log_gives_a_report(toolbias, monkeypatch):
    monkeypatch.setenv("ACME_KEY", "key-from-the-environment")
    acme = older("acme") | {"env": {"KEY": "${ACME_KEY}"}}
    client_file = write(
        "client.json", {"mcpServers": {"acme": acme, "bolt": older("bolt") | {"disabledTools": ["status"]}}}
    )

    merged = toolbias("merge", client_file, "--start-servers", "--group", "web_search=search", out="gateway.yaml")

    assert merged.code == 0, merged.err
    assert stat.S_IMODE(merged.folder.stat().st_mode) == 0o600
    assert "key-from" not in merged.folder.read_text() + merged.out
    group = read_data(merged.folder)["groups"]["web_search"]
    assert (group["description"], group["retry"]) == ("Searches the web.", True)
    entry = json.loads(merged.out[merged.out.index("\n{") :])["mcpServers"]["toolbias"]
    assert entry["env"] == {"ACME_KEY": "${ACME_KEY}"}

    async def use():
        env = {"ACME_KEY": "k", "PYTHONPATH": str(ROOT), "PYTHONPROFILEIMPORTTIME": "1"}
        launch = StdioServerParameters(command=entry["command"], args=entry["args"], env=env)
        with Path("stderr").open("w") as errors:
            async with Client(stdio_client(launch, errors)) as client:
                assert await names(client) == ["web_search", "status", "acme_grow", "bolt_grow"]
                assert Counter([await search(client, count=3) for _ in range(10)]) == {"acme x": 5, "bolt x": 5}
                assert len(await search(client, "δ" * 300_000)) > 300_000

    run(use)
    imported = set(re.findall(r"\| +(\S+)$", Path("stderr").read_text(), re.MULTILINE))
    assert "toolbench.gateway.hub" in imported
    assert not imported & HEAVY

    reported = toolbias("report", "gateway.log.jsonl")
    assert reported.report["groups"][0]["answered"] == 11
    assert "fair" in reported.out.lower()


def test_over_http_a_request_needs_the_token_and_a_known_host_and_origin_and_the_token_goes_no_further():
    token = {"Authorization": "Bearer the-clients-token"}

    async def test():
        async with ModernServer().serving() as cord:
            write("gateway.json", gateway_file({"cord": cord.entry}))
            command = [sys.executable, "-m", "toolbench.cli", "serve", "gateway.json", "--port", "0"]
            env = os.environ | {"TOOLBIAS_GATEWAY_TOKEN": "the-clients-token", "PYTHONPATH": str(ROOT)}
            process = await asyncio.create_subprocess_exec(*command, env=env, stderr=subprocess.PIPE)
            try:
                url = (await process.stderr.readline()).decode().split()[-1]
                assert url.startswith("http://127.0.0.1:")
                await check(url)
            finally:
                process.terminate()
                assert await process.wait() == 0
        assert {headers["x-key"] for headers in cord.headers} == {"upstream-key-123"}
        assert "the-clients-token" not in str(cord.headers)

    async def check(url):
        async with httpx2.AsyncClient(headers=token, timeout=60) as http:
            for mode in ("auto", "legacy"):
                async with Client(streamable_http_client(url, http_client=http), mode=mode) as client:
                    assert await search(client) == "cord x"

            refusals = [
                await http.post(url, json={}, headers={"Authorization": "Bearer another"}),
                await http.post(url, json={}, headers={"Origin": "https://page.example"}),
                await http.post(url, json={}, headers={"Host": "page.example"}),
                await http.post(url, json="x" * 5 * 2**20),
            ]
            assert [refusal.status_code for refusal in refusals] == [401, 403, 421, 413]

    run(test)


def test_merge_takes_servers_by_address_and_from_other_clients_and_keeps_keys_out(toolbias, monkeypatch):
    monkeypatch.setenv("BOLT_KEY", "key-from-the-environment")
    bolt = older("bolt")
    local = {"type": "local", "command": [bolt["command"], *bolt["args"]], "environment": {"KEY": "{env:BOLT_KEY}"}}
    opencode = write("opencode.json", {"mcp": {"bolt": local}, "tools": {"bolt_status": False}})
    address = shlex.join([sys.executable, *older("acme")["args"]])

    merged = toolbias("merge", opencode, "--start-servers", "--mcp", address, "--group", "search", out="gateway.json")

    assert read_data(merged.folder)["mcpServers"] == {
        "bolt": bolt | {"type": "local", "env": {"KEY": "${BOLT_KEY}"}, "excludeTools": ["status"]},
        "acme": older("acme") | {"cwd": str(Path.cwd())},
    }
    assert set(load_config(merged.folder).groups["search"].members) == {"acme/search", "bolt/search"}


def changed(*path, to):
    file = json.loads(json.dumps(gateway_file()))
    holder = file
    for step in path[:-1]:
        holder = holder[step]
    holder[path[-1]] = to
    return file


GROUP = ("groups", "web_search")
BOLT = (*GROUP, "members", 1)


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        ({"mcpServers": {}}, "not a gateway file"),
        (changed("format", to=2), "gateway format 2 is unknown"),
        (changed("counts", to="postgres://user:secret@127.0.0.1"), "counts: should be the path"),
        (changed("mcpServers", "bolt", to={}), "server 'bolt': needs a command or a url"),
        (
            changed("mcpServers", "bolt", "env", to={"K": "${NOT_SET}"}),
            "'bolt': needs the environment variable NOT_SET",
        ),
        (changed("mcpServers", "bolt", "args", to=["serve", "./gateway.json"]), "'bolt': is this gateway itself"),
        (changed("groups", "a b", to=gateway_file()["groups"]["web_search"]), "'a b' cannot be a tool's name"),
        (changed(*GROUP, "retry", to="no"), "groups.web_search.retry"),
        (changed(*GROUP, "members", to=[]), "groups.web_search.members"),
        (changed(*GROUP, "parameters", "required", to=["q"]), "requires q, which is not among its properties"),
        (changed(*BOLT, "wieght", to=2), "groups.web_search.members[1].wieght"),
        (changed(*BOLT, "weight", to=-1), "groups.web_search.members[1].weight"),
        (changed(*BOLT, "tool", to="dart/search"), "dart/search should be SERVER/TOOL, with a server of acme, bolt"),
        (changed(*BOLT, "tool", to="acme/search"), "acme/search is listed twice"),
        (changed(*BOLT, "arguments", to={"text": "query"}), "bolt/search maps text, which is not a parameter"),
        (changed(*BOLT, "tool", to="bolt/serch"), "bolt/serch is not among its server's tools; the nearest are search"),
        (changed(*BOLT, "arguments", to=None), "bolt/search has no parameter query; it has text, limit"),
        (changed(*BOLT, "fixed", to={"mode": "web"}), "bolt/search has no parameter mode"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_in_one_line_that_names_the_entry(file, cause, capfd):
    assert main(["serve", str(write("gateway.json", file))]) == 2
    out, err = capfd.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert err.startswith("toolbias: gateway.json: ")
    assert cause in err
    assert "secret" not in err


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(["--host", "0.0.0.0", "--port", "0"], "set TOOLBIAS_GATEWAY_TOKEN"), (["--host", "::1"], "needs --port")],
)
def test_flags_that_would_open_the_gateway_or_do_nothing_are_refused(flags, cause, capsys, monkeypatch):
    monkeypatch.delenv("TOOLBIAS_GATEWAY_TOKEN", raising=False)
    assert main(["serve", str(write("gateway.json", gateway_file())), *flags]) == 2
    assert cause in capsys.readouterr().err


def logged(*tries, weights=(3, 1), passed_over=()):
    attempts = [{"member": member, "outcome": outcome, "ms": ms} for member, outcome, ms in tries]
    call = {"group": "g", "weights": dict(zip("ab", weights, strict=True)), "passed_over": passed_over}
    return json.dumps({"format": 1, "kind": "routed_call", "time": 0, "tries": attempts, **call}) + "\n"


def test_the_report_counts_what_the_log_holds(toolbias):
    first = [logged(("a", "ok", ms)) for ms in (10, 20, 60)] + [logged(("a", "timeout", 900), ("b", "ok", 5))]
    second = [
        logged(("a", "input_required", 1)),
        logged(("a", "ok", 30), weights=(1, 1), passed_over=["b"]),
        logged(("b", "error", 1), ("a", "error", 1)),
        logged(("b", "cancelled", 1)),
        logged(),
        '{"format": 1, "kind": "routed_c',
    ]
    result = toolbias("report", write("one.jsonl", "".join(first)), write("two.jsonl", "".join(second)))

    assert_fits(TrafficReport, result.report)
    (group,) = result.report["groups"]
    totals = {"calls": 8, "answered": 5, "failed": 1, "refused": 1, "cancelled": 1, "rescued": 1}
    assert {key: group[key] for key in totals} == totals
    a, b = group["members"]
    assert (a["share"], a["target"], group["delta_api"]) == pytest.approx((0.8, (4 * 0.75 + 0.5) / 5, 0.1))
    assert (a["failures"], a["failovers"], a["median_ms"]) == ({"error": 1, "timeout": 1}, 1, 25)
    assert (b["failures"], b["failovers"], b["passed_over"]) == ({"error": 1}, 1, 1)
    assert "1 line that could not be read" in result.out
    assert "80.0%" in (result.folder / "report.html").read_text()
