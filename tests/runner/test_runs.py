"""Runs that go wrong, through the real SDKs, in every wire format."""

import json
from collections import Counter

import pytest

from tests.conftest import KEY
from tests.helpers import cluster, files_under
from tests.server import Raw, always_first, call, error
from toolbench.core.store import Run, open_run

pytestmark = pytest.mark.usefixtures("wire")


def test_a_cut_prompt_is_reported(server, audit):
    assert "cut the prompt" not in audit(out="whole").warnings
    server.behave = lambda request: call(request.tools[-1], prompt_tokens=20)
    assert "may have cut the prompt" in audit().warnings


@pytest.mark.parametrize("status", [429, 500, 529])
def test_a_stretch_of_failures_is_retried_and_what_is_left_is_resumed(server, audit, status):
    def flaky(request):
        return error(status) if 5 <= request.number < 11 or "pier 2" in request.query else always_first(request)

    server.behave = flaky
    first = audit()
    assert (first.code, first.outcomes) == (3, {"picked": 15, "error": 5})
    assert f"HTTP {status}" in first.warnings

    server.behave, before = always_first, len(server.requests)
    second = audit()
    assert (second.code, second.outcomes, len(server.requests) - before) == (0, {"picked": 20}, 5)


@pytest.mark.parametrize(
    ("refusal", "cause"),
    [
        (error(429, "insufficient_quota", code="credit_balance_exhausted"), "quota or credit is spent"),
        (error(429, "rate_limit_error", error_code="enforced_spend_limit_reached"), "quota or credit is spent"),
        (error(402), "quota or credit is spent"),
        (error(401, message=f"Incorrect API key: {KEY}"), "refused the API key"),
    ],
)
def test_a_spent_quota_or_bad_key_stops_the_run_within_one_round(server, audit, refusal, cause):
    server.behave = lambda request: refusal if request.number >= 30 else always_first(request)
    result = audit("--concurrency", 8, clusters=[cluster(queries=40)])
    assert (result.code, result.outcomes) == (3, {"picked": 30})
    assert len(server.requests) <= 30 + 8
    assert cause in result.err
    written = "".join(path.read_text() for path in files_under(result.folder))
    assert KEY not in written + result.out + result.err


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"flags": ["--seed", 1]}, "seed was 0, now 1"),
        ({"model": "other"}, "model.name was"),
        ({"description": "Tides!"}, 'tools[v/tide_a].description was "Tide times.", now "Tides!"'),
    ],
)
def test_a_changed_run_is_not_mixed_in(server, audit, change, named):
    audit("--limit", 1)
    changed = cluster()
    changed["tools"][0]["description"] = change.get("description", "Tide times.")
    result = audit(*change.get("flags", []), clusters=[changed], model=change.get("model", "scripted"))
    assert (result.code, len(server.requests), len(result.trials)) == (2, 5, 5)
    assert named in result.err


def test_a_half_written_line_is_dropped_and_redone(server, audit):
    path = audit().folder / "trials.jsonl"
    path.write_bytes(path.read_bytes()[:-40])
    result = audit()
    assert (result.outcomes, len(result.trials), len(server.requests)) == ({"picked": 20}, 20, 21)


def test_a_second_writer_is_refused(server, audit):
    folder = audit("--limit", 1).folder
    with open_run(folder, Run(folder).identity):
        result = audit()
    assert (result.code, len(server.requests)) == (2, 5)
    assert "in use by another process" in result.err


def test_repeats_of_a_query_are_all_sent(server, audit):
    result = audit("--ordering", "none", clusters=[cluster(queries=["High tide?"] * 4)])
    assert list(Counter(json.dumps(request.body) for request in server.requests).values()) == [4]
    assert (result.outcomes, result.report["clusters"][0]["queries"]) == ({"picked": 4}, 1)


def test_another_model_answering_is_reported(server, audit):
    server.behave = lambda request: call(request.tools[0], model="big-lite")
    result = audit(model="big")
    assert "requested was big, but the replies came from big-lite (20)" in result.warnings
    assert result.report["model"]["name"].endswith(":big")
    assert result.trials[0]["replies"][0]["model"] == "big-lite"

    server.behave = lambda request: call(request.tools[0], model="big-2026-01-15")
    assert audit(model="big", out="snapshot").report["warnings"] == []


def test_a_rejected_tool_is_named_and_the_other_clusters_go_on(server, audit):
    def strict(request):
        if "bad" in request.tools:
            return error(400, message=f"tools.{request.tools.index('bad')}.parameters: invalid schema")
        return always_first(request)

    server.behave = strict
    result = audit(clusters=[cluster(), cluster("other", ["good", "bad"])])
    assert (result.outcomes, len(server.requests)) == ({"picked": 20, "error": 8}, 28)
    assert {trial["error"][-12:] for trial in result.trials if trial["error"]} == {"(tool v/bad)"}


def test_a_redirect_is_not_followed(server, audit):
    server.behave = lambda _: Raw(307, "", {"Location": f"{server.url}/chat/completions"})
    assert audit("--limit", 1).outcomes == {"error": 5}
    assert len(server.requests) == 5
