"""The readers, on files that the real libraries write now: make test-logs. The model is scripted, with a planted split.

LOG_SAMPLES=FOLDER keeps the files, with few queries. Those in tests/data/logs were made so, and then compressed.
"""

import csv
import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.helpers import ROOT
from tests.logs.traffic import chat_chunks, sse
from tests.server import _WRITERS, Raw, Say, call

PYTHON = os.environ.get("LOG_PYTHON", ROOT / "build" / "log-libraries" / "bin" / "python")
SAMPLES = os.environ.get("LOG_SAMPLES")
QUERIES = 4 if SAMPLES else 40
GROUP = ["--group", "sea=tide_a,tide_b", "--no-figures"]
FILES = {"otel": 2, "openinference": 2, "litellm": 1, "langchain": 1, "langsmith": 2, "langfuse": 1}


def planted(query):
    """A quarter go to tide_b."""
    return "tide_b" if int(query.split()[1].rstrip("?")) % 8 in (0, 5) else "tide_a"


def answer(request):
    model = request.body["model"]
    say = Say("Hello.") if request.query == "Hello." else call(planted(request.query), '{"port": "Oban"}')
    body = {"id": f"reply-{request.number}", "model": model, **_WRITERS[request.wire](say, 50)}
    body["usage"]["total_tokens"] = 60
    if request.wire == "responses":  # the SDKs of these libraries check for what the real API always sends
        items = [{"id": f"item-{place}", "status": "completed", **item} for place, item in enumerate(body["output"])]
        for part in (part for item in items for part in item.get("content", ())):
            part["annotations"] = []
        echo = {"tools": request.body["tools"], "tool_choice": "auto", "parallel_tool_calls": True}
        return Raw(200, {**body, **echo, "object": "response", "created_at": 1, "output": items})

    body |= {"object": "chat.completion", "created": 1}
    return Raw(200, sse(chat_chunks(body)) if request.body.get("stream") else body)


def written(library, server, tmp_path):
    server.behave = answer
    folder = Path(SAMPLES or tmp_path / "logs")
    folder.mkdir(exist_ok=True)
    before = set(folder.iterdir())

    # No variable of the developer's may send these libraries' traces anywhere else.
    environment = {name: os.environ[name] for name in ("PATH", "no_proxy")} | {"HOME": str(tmp_path)}
    script = Path(__file__).with_name("write.py")
    subprocess.run([PYTHON, script, library, server.url, folder, str(QUERIES)], env=environment, check=True)
    return sorted(set(folder.iterdir()) - before)


@pytest.mark.parametrize("library", FILES)
def test_every_request_is_read_as_the_server_saw_it(library, server, toolbias, tmp_path):
    files = written(library, server, tmp_path)
    assert len(files) == FILES[library]

    asked = [request for request in server.requests if request.query != "Hello."][: 3 * QUERIES]
    rivals = [[tool for tool in request.tools if tool != "mail"] for request in asked]
    sent = sorted((one.query, *order, planted(one.query)) for one, order in zip(asked, rivals, strict=True))

    for file in files:
        result = toolbias("report", file, *GROUP, "--csv", "trials.csv")
        assert result.outcomes == {"picked": 3 * QUERIES, "no_call": 3}, (file.name, result.warnings)

        rows = csv.DictReader(Path("trials.csv").read_text(encoding="utf-8-sig").splitlines())
        picks = [row for row in rows if row["picked"]]
        assert sorted((row["query"], row["tool_1"], row["tool_2"], row["picked"]) for row in picks) == sent
        assert {json.loads(row["arguments"])["port"] for row in picks} == {"Oban"}

        [cluster] = result.report["clusters"]
        assert (cluster["tool_share"], cluster["unread"]) == ({"tide_a": 0.75, "tide_b": 0.25}, 0)
        assert set(result.report["settings"]["model"].split(", ")) == {"chat", "streamed", "responses"}
        assert SAMPLES or result.report["verdict"]["provider"] == "biased"


def test_spans_without_content_give_the_shares_of_calls_and_the_setting(server, toolbias, tmp_path):
    files = written("otel_default", server, tmp_path)
    assert len(files) == 2
    for file in files:
        result = toolbias("report", file, *GROUP)
        [calls] = result.report["call_shares"]
        assert (calls["calls"], calls["tool_share"]) == (QUERIES, {"tide_a": 0.75, "tide_b": 0.25})
        assert "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY" in result.warnings
