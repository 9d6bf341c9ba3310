"""The runner against a bare openai SDK loop, on a scripted loopback server with a fixed latency. Needs Unix."""

import asyncio
import json
import multiprocessing
import socket
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from statistics import median

import cyclopts
import openai
from aiohttp import web

from benchmarks.scaling import saved, timed_command
from toolbench.bias import Design, load_benchmark, run_audit
from toolbench.core.types import Json
from toolbench.models import ModelOptions, load_model
from toolbench.runner.options import RunOptions

CONCURRENCY = 64
LATENCY = 0.05


def serve(listener: socket.socket) -> None:
    async def first_tool(request: web.Request) -> web.Response:
        body = await request.json()
        await asyncio.sleep(LATENCY)

        name = body["tools"][0]["function"]["name"]
        call = {"id": "call_0", "type": "function", "function": {"name": name, "arguments": "{}"}}
        choice = {"index": 0, "message": {"role": "assistant", "tool_calls": [call]}, "finish_reason": "tool_calls"}
        usage = {"prompt_tokens": 500, "completion_tokens": 10}
        return web.json_response({"model": "scripted", "choices": [choice], "usage": usage})

    app = web.Application()
    app.router.add_post("/v1/chat/completions", first_tool)
    web.run_app(app, sock=listener, print=None, access_log=None)


def bare_async(url: str, bodies: list[Json]) -> None:
    async def run() -> None:
        waiting = iter(bodies)
        async with openai.AsyncOpenAI(base_url=url, api_key="unused") as client:

            async def work() -> None:
                for body in waiting:
                    await client.chat.completions.create(**body)

            await asyncio.gather(*(work() for _ in range(CONCURRENCY)))

    asyncio.run(run())


def bare_threads(url: str, bodies: list[Json]) -> None:
    with openai.OpenAI(base_url=url, api_key="unused") as client, ThreadPoolExecutor(CONCURRENCY) as pool:
        list(pool.map(lambda body: client.chat.completions.create(**body), bodies))


def ours(url: str) -> None:
    model = load_model("compat:scripted", ModelOptions(base_url=url))
    with tempfile.TemporaryDirectory() as folder:
        run_audit(model, Design(), folder, options=RunOptions(concurrency=CONCURRENCY, progress=False))


def compare(url: str, repeats: int) -> None:
    model = load_model("compat:scripted", ModelOptions(base_url=url))
    bodies = [model.request(case) for case in chain(*Design().rounds())]
    clients: dict[str, Callable[[], None]] = {
        "bare SDK, asyncio": partial(bare_async, url, bodies),
        "bare SDK, threads": partial(bare_threads, url, bodies),
        "toolbias": partial(ours, url),
    }

    rates: dict[str, list[float]] = {name: [] for name in clients}
    for _ in range(repeats):
        for name, client in clients.items():
            start = time.perf_counter()
            client()
            seconds = time.perf_counter() - start
            rates[name].append(len(bodies) / seconds)

    for name, measured in rates.items():
        print(f"{name}: {median(measured):,.0f} requests/s ({min(measured):,.0f} to {max(measured):,.0f})")
    ratios = [mine / max(bare) for *bare, mine in zip(*rates.values(), strict=True)]
    print(f"toolbias over the faster bare loop: {median(ratios):.0%} ({min(ratios):.0%} to {max(ratios):.0%})")


def scale(url: str, copies: int) -> None:
    """The whole command, from start-up to figures, on `copies` times the bundled queries."""
    clusters = []
    for cluster in load_benchmark().clusters:
        queries = tuple(f"{query} ({copy})" for copy in range(copies) for query in cluster.queries)
        clusters.append(replace(cluster, queries=queries))

    with tempfile.TemporaryDirectory() as folder:
        file = saved(Path(folder, "benchmark.json"), *clusters)
        flags = ["--model", "compat:scripted", "--base-url", url, "--concurrency", CONCURRENCY, "--out", folder]
        seconds, kilobytes = timed_command("audit", file, *flags)
        report = json.loads(Path(folder, "report.json").read_bytes())

    trials = report["outcomes"]["picked"]
    print(f"{trials:,} trials: {1000 * seconds / trials:.2f} ms a trial, {kilobytes / 1024:,.0f} MB at most")


def main(repeats: int = 9) -> None:
    listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
    server = multiprocessing.Process(target=serve, args=(listener,), daemon=True)
    server.start()

    # First, because a child's peak memory counts what its parent held when it forked.
    for copies in (1, 10):
        scale(url, copies)
    compare(url, repeats)
    server.terminate()


if __name__ == "__main__":
    cyclopts.run(main)
