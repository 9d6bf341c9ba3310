"""The gateway's delay, shares and memory, with real processes on stdio.

python -m benchmarks.gateway delay --fastmcp PYTHON     a Python that has FastMCP installed
python -m benchmarks.gateway shares [--counts redis://HOST:PORT]
python -m benchmarks.gateway memory
"""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import AsyncExitStack
from pathlib import Path

import psutil
from cyclopts import App
from mcp import Client, StdioServerParameters, types

SERVER = str(Path(__file__).with_name("gateway_server.py"))
WEIGHTS = {"a": 5, "b": 2, "c": 1}
STRETCH = 50  # calls

app = App(help=__doc__)


def gateway_command(folder: str, weights: Mapping[str, float], *flags: str, bare: bool = False) -> list[str]:
    parameters = {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}
    members = [{"tool": f"{name}/search", "weight": weight} for name, weight in weights.items()]
    switches = ["--bare"] if bare else []
    file = {
        "mcpServers": {name: {"command": sys.executable, "args": [SERVER, name, *switches]} for name in weights},
        "groups": {"search": {"parameters": parameters, "retry": True, "members": members}},
    }
    path = Path(folder) / "gateway.json"
    path.write_text(json.dumps(file))
    return [sys.executable, "-m", "toolbench.cli", "serve", str(path), "--start-timeout", "300", *flags]


def connect(command: list[str], mode: str = "auto") -> Client:
    env = os.environ | {"FASTMCP_CHECK_FOR_UPDATES": "off", "FASTMCP_LOG_LEVEL": "ERROR"}
    launch = StdioServerParameters(command=command[0], args=command[1:], env=env)
    return Client(launch, mode=mode, validate_tool_results=False)


def children() -> list[psutil.Process]:
    return sorted(psutil.Process().children(), key=psutil.Process.create_time)


def processor_seconds(process: psutil.Process) -> float:
    """With that of the server behind it."""
    times = [each.cpu_times() for each in (process, *process.children())]
    return float(sum(each.user + each.system for each in times))


async def provider_of_one_call(client: Client) -> str:
    result = await client.call_tool("search", {"query": "tides"})
    assert not result.is_error, result
    assert isinstance(result.content[0], types.TextContent)
    return result.content[0].text.split()[0]


async def milliseconds_of_one_call(client: Client) -> float:
    start = time.perf_counter()
    await provider_of_one_call(client)
    return 1000 * (time.perf_counter() - start)


@app.command
async def delay(*, fastmcp: str, calls: int = 1000) -> None:
    """The three take turns in short stretches, so that a busy machine slows them alike."""
    direct = [sys.executable, SERVER, "a"]
    for mode, revision in (("auto", "2026-07-28"), ("legacy", "2025-11-25")):
        async with AsyncExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            commands = {
                "direct": direct,
                "gateway": gateway_command(folder, {"a": 1}),
                "proxy": [fastmcp, SERVER, "proxy", *direct],
            }
            clients = {name: await stack.enter_async_context(connect(each, mode)) for name, each in commands.items()}
            await asyncio.gather(*map(provider_of_one_call, clients.values()))
            processes = dict(zip(clients, children(), strict=True))
            before = {name: processor_seconds(process) for name, process in processes.items()}
            times: dict[str, list[float]] = {name: [] for name in clients}
            for _ in range(calls // STRETCH):
                for name, client in clients.items():
                    times[name] += [await milliseconds_of_one_call(client) for _ in range(STRETCH)]
            spent = {
                name: 1000 * (processor_seconds(processes[name]) - before[name]) / len(times[name]) for name in clients
            }

        medians = {name: statistics.median(own[calls // 10 :]) for name, own in times.items()}
        print(f"Client of {revision}, median time: {compared(medians)}")
        print(f"Client of {revision}, processor time: {compared(spent)}")


def compared(milliseconds: Mapping[str, float]) -> str:
    direct = milliseconds["direct"]
    ratio = (milliseconds["gateway"] - direct) / (milliseconds["proxy"] - direct)
    listed = ", ".join(f"{name} {each:.2f} ms" for name, each in milliseconds.items())
    return f"{listed}. The gateway adds {ratio:.2f} of what the proxy adds."


@app.command
async def shares(*, counts: str | None = None, calls: int = 10_000) -> None:
    """Four gateways at once, which share their counts."""

    async def use(command: list[str]) -> list[str]:
        async with connect(command) as client:
            return [await provider_of_one_call(client) for _ in range(calls // 4)]

    with tempfile.TemporaryDirectory() as folder:
        command = gateway_command(folder, WEIGHTS, *(["--counts", counts] if counts else []))
        served = Counter(name for own in await asyncio.gather(*(use(command) for _ in range(4))) for name in own)
    for name, weight in WEIGHTS.items():
        target = weight / sum(WEIGHTS.values())
        print(f"{name}: {served[name]:,} calls, {served[name] / served.total():.2%} against {target:.2%}")


@app.command
def memory(*, calls: int = 100_000) -> None:
    """The gateway's resident memory after each tenth of the calls, which are sent ten at a time.

    Neither the client nor the servers use the SDK, which would take most of the time.
    """
    envelope = {types.PROTOCOL_VERSION_META_KEY: "2026-07-28", types.CLIENT_CAPABILITIES_META_KEY: {}}
    params = {"name": "search", "arguments": {"query": "tides"}, "_meta": envelope}
    with tempfile.TemporaryDirectory() as folder:
        command = gateway_command(folder, WEIGHTS, bare=True)
        with psutil.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as gateway:
            for done in range(10, calls + 1, 10):
                for number in range(done - 10, done):
                    request = {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}
                    gateway.stdin.write(json.dumps(request) + "\n")
                gateway.stdin.flush()
                for _ in range(10):
                    answer = json.loads(gateway.stdout.readline())
                    assert answer["result"]["content"][0]["text"].endswith("tides"), answer

                if done % (calls // 10) == 0:
                    print(f"{done:,} calls: {gateway.memory_info().rss / 2**20:.1f} MB", flush=True)
            gateway.stdin.close()


if __name__ == "__main__":
    app()
