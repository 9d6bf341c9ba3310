"""Servers that trickle, echo keys or fail in their own words, and a cap on cost that must outlast a kill."""

import json
import signal
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from html import escape
from urllib.parse import quote, unquote

import pytest

from tests.helpers import cluster, files_under, write_benchmark
from tests.server import Raw, always_first, call, error
from toolbench.core.errors import RequestError
from toolbench.core.types import Case, Message, Tool
from toolbench.models import ModelOptions, load_model
from toolbench.runner import retries

CASE = Case("c", (Message("user", "Tide?"),), (Tool("a", "tide_a"), Tool("b", "tide_b")))
OK = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n"
WHOLE = b'{"choices": [{"message": {"content": "Hello."}}], "output": [], "content": []}'


def model_at(url, provider="compat", **options):
    return load_model(f"{provider}:m", ModelOptions(base_url=url, **options), key="a-key")


def failure_of(server, provider, answer):
    server.behave = lambda _: answer
    with pytest.raises(RequestError) as raised:
        model_at(server.url, provider).reply(CASE)
    return raised.value


@contextmanager
def trickling(start, drop):
    """A server that answers once at once, and then on the same connection never stops answering."""
    done = threading.Event()

    def serve():
        connection, _ = listener.accept()
        with connection, connection.makefile("rb") as incoming, suppress(OSError):
            for answer in (OK + b"Content-Length: %d\r\n\r\n%s" % (len(WHOLE), WHOLE), start):
                head = b"".join(iter(incoming.readline, b"\r\n")).lower()
                incoming.read(int(head.partition(b"content-length:")[2].split()[0]))
                connection.sendall(answer)
            for _ in range(2000):
                if not done.wait(0.01):
                    connection.sendall(drop)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        done.set()


@pytest.mark.parametrize(
    ("provider", "start", "drop"),
    [
        ("compat", OK + b"Transfer-Encoding: chunked\r\n\r\n", b"1\r\n \r\n"),
        ("openai", OK + b"Content-Length: 99999\r\n\r\n", b" "),
        ("anthropic", OK + b"Connection: close\r\n\r\n", b" "),
        ("compat", OK + b"X-Slow: ", b"x"),
        ("compat", b"HTTP/1.1 500 Oops\r\nContent-Length: 99999\r\n\r\n", b" "),
    ],
    ids=["chunks", "length", "no length", "headers", "error"],
)
def test_the_timeout_bounds_a_reply_that_trickles(provider, start, drop):
    with trickling(start, drop) as url, model_at(url, provider, timeout=0.5) as model:
        model.open()
        model.reply(CASE)
        with pytest.raises(RequestError, match=r"timed out after 0\.5 seconds") as raised:
            model.reply(CASE)
    assert raised.value.remedy == "retry"


SECRET = "zq7Xv/k+ey&0123456789"
ECHOES = {
    "error": lambda request: error(400, message=f"No route for {request.url} or {unquote(request.url)}"),
    "escaped": lambda _: Raw(401, json.dumps({"error": SECRET}).replace("/", "\\/").replace("&", "\\u0026")),
    "page": lambda _: Raw(404, f"<p>{escape(SECRET)} {quote(SECRET).replace('%2B', '%2b')}</p>"),
    "reply": lambda request: call(request.tools[0], text=request.url, model=SECRET),
}


@pytest.mark.parametrize("echo", ECHOES)
def test_a_key_in_the_address_is_never_stored_or_shown(server, toolbias, tmp_path, echo):
    server.behave = ECHOES[echo]
    address = f"{server.url}?api-version=2026-01-01-preview&api-key={quote(SECRET, safe='')}"
    flags = ["--model", "compat:m", "--base-url", address, "--limit", 1, "--no-figures"]
    result = toolbias("audit", write_benchmark(tmp_path / "benchmark.json"), *flags)

    everything = result.out + result.err + "".join(path.read_text() for path in files_under(result.folder))
    assert SECRET in unquote(server.requests[0].url)
    assert "[key]" in everything
    assert "zq7Xv" not in everything
    assert "0123456789" not in everything.replace("0123456789abcdef", "")


@pytest.mark.parametrize("login", ["me:hunter2-hunter2", "hunter2-hunter2"])
def test_a_login_in_the_address_is_hidden_in_the_form_that_the_server_gets(server, login):
    server.behave = lambda request: error(400, message=f"{request.headers['authorization']} for {login}")
    with pytest.raises(RequestError) as raised:
        load_model("compat:m", ModelOptions(base_url=server.url.replace("//", f"//{login}@"))).reply(CASE)
    assert str(raised.value).replace("me:", "") == "HTTP 400: Basic [key] for [key]"


PER_MINUTE = "You exceeded your current quota. See https://help.aliyun.com/zh/model-studio/error-code#token-limit"


@pytest.mark.parametrize(
    ("provider", "answer", "remedy"),
    [
        ("qwen", error(429, "insufficient_quota", "You exceeded your current quota."), "slow_down"),
        ("compat", error(429, "insufficient_quota", PER_MINUTE, code="insufficient_quota"), "slow_down"),
        ("qwen", error(429, "insufficient_quota", "Free allocated quota exceeded."), "stop"),
        ("qwen", error(400, "Arrearage"), "stop"),
        ("qwen", error(429, "PostpaidBillOverdue"), "stop"),
        ("openai", error(429, "insufficient_quota", "You exceeded your current quota."), "stop"),
    ],
)
def test_dashscopes_limit_a_minute_is_told_from_a_spent_quota(server, provider, answer, remedy):
    assert failure_of(server, provider, answer).remedy == remedy


def test_the_waits_for_a_rate_limit_outlast_its_minute(monkeypatch):
    monkeypatch.undo()  # the real waits, which are only added up
    monkeypatch.setattr(retries.random, "uniform", min)
    waits = []

    def limited():
        raise RequestError("429", "slow_down")

    with pytest.raises(RequestError):
        retries.retrying(waits.append)(limited)
    assert sum(waits) > 60


@pytest.mark.parametrize(
    ("answer", "seconds"),
    [
        (Raw(429, [{"error": {"code": 429, "details": [{"@type": "google.rpc.RetryInfo", "retryDelay": "34s"}]}}]), 34),
        (error(429, message="Please retry in 7.5s.", details=[{"retryDelay": "7s"}]), 7.5),
        (error(429, message="Please try again in 20ms."), 0.02),
        (error(429, message="Please retry in 7s.", headers={"Retry-After": "9"}), 9),
        (error(429), None),
    ],
)
def test_a_wait_that_the_body_asks_for_is_honoured(server, answer, seconds):
    assert failure_of(server, "gemini", answer).retry_after == seconds


@pytest.mark.parametrize(
    "answer",
    [
        error(500, "api_error", "error parsing tool call: raw='{\"port\":', err=unexpected end of JSON input"),
        Raw(500, {"error": "XML syntax error on line 7: element <function> closed by </parameter>"}),
        error(500, "server_error", "The model produced output that does not match the expected peg-native format"),
        error(400, "invalid_request_error", "Failed to call a function.", code="tool_use_failed"),
    ],
)
def test_a_call_that_the_server_cannot_parse_is_malformed_and_not_asked_again(server, audit, answer):
    server.behave = lambda request: answer if request.tools[0] == "tide_b" else always_first(request)
    result = audit("--limit", 1, model="ollama:m")
    assert (result.code, result.outcomes, len(server.requests)) == (0, {"picked": 4, "malformed": 1}, 5)
    assert any(trial["replies"][0]["raw"].get("error", "").startswith("HTTP") for trial in result.trials)


def test_a_conversation_goes_on_after_such_a_call(server):
    server.behave = lambda _: Raw(500, {"error": "error parsing tool call"})
    model = model_at(server.url)
    turn = Message("assistant", "", raw=model.reply(CASE).raw)
    assert model.request(Case("c", (turn,), CASE.tools))["messages"] == [{"role": "assistant", "content": ""}]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--temperature", 0.5], "Unsupported parameter: 'temperature' is not supported with this model."),
        (["--temperature", 0.5], "`temperature` is deprecated for this model."),
        (["--top-p", 0.5], "Unsupported value: 'top_p' does not support 0.5 with this model."),
        (["--reasoning-effort", "none"], "Function tools with reasoning_effort are not supported."),
        (["--extra-body", '{"seed": 1}'], 'Invalid JSON payload received. Unknown name "seed"'),
    ],
)
def test_a_refused_setting_stops_the_run_with_one_line(server, audit, flags, message):
    server.behave = lambda _: error(400, message=message)
    result = audit(*flags, "--concurrency", 1)
    assert (result.code, len(server.requests), result.err.count("toolbias: ")) == (3, 1, 1)
    assert f"compat:scripted refuses this {flags[0]}; change it or leave it out" in result.err

    server.behave = always_first
    assert audit("--limit", 1).outcomes == {"picked": 5}


@pytest.mark.parametrize("message", ["Invalid schema: temperature is not supported", "Unsupported 'top_p'", "Too long"])
def test_other_rejections_cost_only_their_trial(server, message):
    server.behave = lambda _: error(400, message=message)
    with pytest.raises(RequestError) as raised:
        model_at(server.url, temperature=0.5).reply(CASE)
    assert raised.value.remedy == "skip"


def test_each_messages_phase_goes_back(server):
    def said(text, phase):
        return {
            "type": "message",
            "role": "assistant",
            "phase": phase,
            "content": [{"type": "output_text", "text": text}],
        }

    server.behave = lambda _: Raw(200, {"output": [said("Looking.", "commentary"), said("At six.", "final_answer")]})
    model = model_at(server.url, "openai")
    reply = model.reply(CASE)
    assert model.request(Case("c", (Message("assistant", reply.text, raw=reply.raw),), ()))["input"] == [
        {"role": "assistant", "content": "Looking.", "phase": "commentary"},
        {"role": "assistant", "content": "At six.", "phase": "final_answer"},
    ]


def test_anthropics_thinking_is_counted(server):
    usage = {"input_tokens": 10, "output_tokens": 70, "output_tokens_details": {"thinking_tokens": 60}}
    server.behave = lambda _: Raw(200, {"content": [], "usage": usage})
    usage = model_at(server.url, "anthropic").reply(CASE).usage
    assert (usage.output_tokens, usage.reasoning_tokens) == (70, 60)


A_DOLLAR_EACH = ["--price", "0,100000", "--max-tokens", "10"]


@pytest.mark.parametrize("command", ["audit", "agent"])
def test_the_cap_holds_across_a_kill(server, toolbias, tmp_path, command):
    """An agent's replies are stored only when its task ends, so a kill loses more than the requests in flight."""
    files = [write_benchmark(tmp_path / "benchmark.json", cluster(queries=10))] if command == "audit" else []
    arguments = [command, *files, "--model", "compat:m", "--base-url", server.url, *A_DOLLAR_EACH, "--no-figures"]
    arguments += ["--max-cost", "20"]

    def killing(request):
        if request.number == 12:
            process.kill()
        return always_first(request)

    server.behave = killing
    server.delay = 0.03
    process = subprocess.Popen([sys.executable, "-m", "toolbench.cli", *arguments, "--out", "run"])
    assert process.wait() == -signal.SIGKILL

    result = toolbias(*arguments)
    stored = sum(
        len(json.loads(line)["replies"])
        for log in result.folder.rglob("trials.jsonl")
        for line in log.read_text().splitlines()
    )
    assert "--max-cost 20 is reached" in result.err
    assert stored < len(server.requests) <= 20
    assert f"leaves out up to ${20 - stored}.0000" in result.warnings


def test_a_run_that_ends_leaves_nothing_unstored(server, audit):
    server.behave = lambda request: always_first(request) if request.number % 3 else error(500)
    result = audit("--price", "0.37,1.1", "--max-cost", 5)
    assert (result.code, result.warnings, (result.folder / "unstored.json").exists()) == (0, "", False)


def test_requests_that_time_out_count_against_the_cap(server, audit):
    server.delay = 5
    for _ in range(2):
        result = audit(*A_DOLLAR_EACH, "--max-cost", 3, "--timeout", 0.2)
    assert "$3.0000 is spent" in result.err
    assert 0 < len(server.requests) <= 3
