"""Retries, rate limits, the cost cap and interrupts."""

import random
import signal
import socket
import subprocess
import sys
import time
from collections import Counter
from itertools import pairwise

import pytest

from tests.helpers import cluster, read_lines, write_benchmark
from tests.server import Raw, Say, always_first, call, error
from toolbench.core.errors import RequestError
from toolbench.runner.throttle import Throttle


def test_all_5000_trials_finish_when_a_tenth_of_requests_fail(server, audit):
    dice, failures = random.Random(0), [error(429), error(500), error(503), Raw(200, "<html>")]
    server.behave = lambda request: dice.choice(failures) if dice.random() < 0.1 else always_first(request)
    result = audit("--concurrency", 32, clusters=None)
    assert (result.code, result.outcomes, len(result.trials)) == (0, {"picked": 5000}, 5000)
    assert len(server.requests) > 5400


@pytest.mark.parametrize("header", [{"Retry-After": "1"}, {"retry-after-ms": "1000", "Retry-After": "500"}])
def test_retry_after_is_waited_out(server, audit, header):
    arrivals = []

    def limited(request):
        arrivals.append(time.monotonic())
        return always_first(request) if request.number else error(429, headers=header)

    server.behave = limited
    assert audit("--limit", 1, "--ordering", "none").outcomes == {"picked": 1}
    assert arrivals[1] - arrivals[0] >= 1


def test_a_very_long_retry_after_stops_the_run(server, audit):
    server.behave = lambda _: error(429, headers={"Retry-After": "3600"})
    result = audit("--concurrency", 1)
    assert (result.code, len(server.requests)) == (3, 1)
    assert "3,600 seconds" in result.err


def test_concurrency_is_used_and_never_passed(server, audit):
    server.delay = 0.2
    audit("--concurrency", 10)
    assert server.most_in_flight == 10


def test_concurrency_backs_off_to_what_the_server_allows(server, audit):
    server.delay = 0.02
    server.behave = lambda request: error(429) if server.in_flight > 3 else always_first(request)
    result = audit("--concurrency", 32, clusters=[cluster(queries=30)])
    assert result.outcomes == {"picked": 150}
    assert len(server.requests) < 400


def test_the_throttle_recovers():
    throttle, limits = Throttle(16), []
    for _ in range(10):
        with pytest.raises(RequestError), throttle.slot():
            raise RequestError("429", "slow_down")
    assert throttle.limit == 1
    for _ in range(200):
        with throttle.slot():
            limits.append(throttle.limit)
    assert all(before <= after for before, after in pairwise(limits))
    assert throttle.limit == 16


@pytest.mark.parametrize("status", [404, 500])
def test_a_run_in_which_everything_fails_stops_early_and_can_be_put_right(server, audit, status):
    server.behave = lambda _: error(status, message="no such model")
    result = audit(clusters=None, model="misspelt")
    assert result.code == 3
    assert len(server.requests) < 100
    assert "in a row failed" in result.err
    assert "no such model" in result.err

    server.behave = always_first
    assert audit().outcomes == {"picked": 20}


def test_a_server_that_is_down_is_named(toolbias):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        result = toolbias("audit", "--model", "compat:x", "--base-url", url)
    assert result.code == 3
    assert f"no answer from {url}" in result.err


def test_a_partial_run_is_balanced(server, audit):
    server.behave = lambda request: error(402) if request.number >= 170 else always_first(request)
    trials = audit("--concurrency", 1, clusters=None).trials
    cells = Counter((trial["group"], trial["rotation"]) for trial in trials)
    assert (len(cells), min(cells.values()), max(cells.values())) == (50, 3, 4)


def test_the_cost_cap_holds_under_concurrency_and_across_resumes(server, audit):
    server.delay = 0.01
    server.behave = lambda request: call(request.tools[0], prompt_tokens=900, output_tokens=50)  # $0.001 each
    flags = {"clusters": [cluster(queries=40)]}
    first = audit("--price", "1,2", "--max-cost", 0.05, "--concurrency", 32, **flags)
    assert first.code == 3
    assert "--max-cost 0.05 is reached" in first.err
    assert 47 <= len(server.requests) <= 50
    assert first.report["cost_usd"] == pytest.approx(len(server.requests) / 1000)

    audit("--price", "1,2", "--max-cost", 0.05, **flags)
    assert len(server.requests) <= 50
    assert audit("--price", "1,2", "--max-cost", 1, **flags).report["cost_usd"] == pytest.approx(0.2)


def test_the_cost_cap_holds_when_the_server_reports_no_usage(server, audit):
    server.behave = lambda _: Raw(200, {"choices": [{"message": {"content": "hm"}}]})
    result = audit("--price", "0,1000", "--max-tokens", 10, "--max-cost", 0.055)
    assert (len(server.requests), result.report["cost_usd"], result.report["usage"]["input_tokens"]) == (5, None, None)


def test_an_unknown_price_is_unknown(server, audit):
    refused = audit("--max-cost", 1)
    assert (refused.code, server.requests) == (2, [])
    assert "--price" in refused.err
    assert "cost: unknown" in audit("--dry-run").out
    result = audit()
    assert result.report["cost_usd"] is None
    assert "Cost: unknown" in result.out


def test_a_published_price_is_used(server, audit, monkeypatch):
    monkeypatch.setenv("OPENAI_KEY", "the-study's-variable")
    server.behave = lambda _: Say("no", prompt_tokens=1000, output_tokens=100)
    assert audit(model="openai:gpt-4.1-mini").report["cost_usd"] == pytest.approx(20 * (0.4e-3 + 1.6e-4))


def test_a_dry_run_needs_no_key_sends_nothing_and_counts_what_is_left(server, audit):
    dry = audit("--dry-run", model="openai:gpt-4.1-mini", clusters=None)
    assert (dry.code, server.requests, dry.folder.exists()) == (0, [], False)
    assert "5,000 requests" in dry.out
    assert "Estimated cost: $" in dry.out

    audit("--limit", 1)
    assert "15 requests" in audit("--dry-run").out


@pytest.mark.parametrize(
    ("how", "code", "repeats"), [(signal.SIGKILL, -9, 8), (signal.SIGINT, 3, 0), (signal.SIGTERM, 3, 0)]
)
def test_a_killed_run_resumes_and_loses_nothing(server, tmp_path, how, code, repeats):
    server.delay = 0.02
    benchmark = write_benchmark(tmp_path / "benchmark.json", cluster(queries=80))
    command = [sys.executable, "-m", "toolbench.cli", "audit", benchmark, "--model", "compat:scripted", "--no-figures"]
    command += ["--base-url", server.url, "--out", "run", "--concurrency", "8"]

    def interrupt(request):
        if request.number == 100:
            process.send_signal(how)
        return always_first(request)

    server.behave = interrupt
    process = subprocess.Popen(
        command,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background shell ignores it
    )
    message = process.communicate()[1]
    assert process.returncode == code
    assert how == signal.SIGKILL or "repeat the command to resume" in message
    assert len(server.requests) < 400

    subprocess.run(command, check=True, capture_output=True)
    trials = read_lines(tmp_path / "run" / "trials.jsonl")
    assert len(trials) == len({trial["key"] for trial in trials}) == 400
    assert len(server.requests) <= 400 + repeats
