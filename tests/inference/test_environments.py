"""What answers a model's calls. The HTTP environments talk to a server on loopback."""

import json
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.conftest import KEY
from tests.helpers import write
from tests.server import Say, call
from toolbench.cli.commands import qa_pipeline
from toolbench.core.errors import InputError
from toolbench.formats.toolbench.api import Api, Target
from toolbench.inference.environments import service
from toolbench.inference.environments.altered import Failing, Filtering
from toolbench.inference.environments.base import ApiRequest, Status
from toolbench.inference.environments.live import Live
from toolbench.inference.environments.offline import Offline, Recordings
from toolbench.inference.environments.service import Service

TEMPLATE = {"port": "str", "tides": [{"height": "float", "_list_length": 9}], "tags": ["list of int with length 3"]}
FINISH = call("Finish", '{"return_type": "give_answer", "final_answer": "Noon."}')
DEFINITION = {
    "name": "Get Tide",
    "required_parameters": [{"name": "portName"}],
    "optional_parameters": [{"name": "id"}],
    "template_response": TEMPLATE,
}


def request(arguments=None, repeat=0, **fields):
    return ApiRequest(
        Target("Sea_Sky", "tides", Api(**DEFINITION | fields)), arguments or {"portname": "Brest"}, repeat
    )


@pytest.fixture
def web():
    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            server.seen.append((self.command, self.path, self.headers, body and json.loads(body)))
            time.sleep(server.delay)
            self.send_response(server.status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write((server.body if isinstance(server.body, str) else json.dumps(server.body)).encode())

        do_GET = do_POST = answer

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.seen, server.status, server.body, server.delay = [], 200, {"error": "", "response": "wet"}, 0
    server.url, server.handle_error = f"http://127.0.0.1:{server.server_port}", lambda *_: None
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def queries(server, web):
    """Two tasks, on which the scripted model makes the same call and then answers."""
    api = {**DEFINITION, "category_name": "Sea, Sky", "tool_name": "Tides", "url": f"{web.url}/tide"}
    server.behave = lambda asked: FINISH if len(asked.turns) > 2 else call(asked.tools[0], '{"portname": "Brest"}')
    return write("queries.json", [{"query_id": n, "query": f"Tide {n}?", "api_list": [api]} for n in (1, 2)])


def test_a_template_gives_the_same_made_up_values_for_the_same_arguments_in_any_order():
    one, same, other = (Offline().respond(request(given)) for given in ({"a": 1, "b": 2}, {"b": 2, "a": 1}, {"a": 2}))
    assert one == same != other
    assert (one.source, list(one.response["tides"][0]), type(one.response["tags"][0])) == ("template", ["height"], int)
    assert list(Offline().respond(request(template_response=json.dumps(TEMPLATE)[:50])).response) == ["port", "tides"]


def test_recordings_are_found_whatever_the_order_of_arguments_and_keep_their_status():
    replies = {
        "{'on': True, 'where': {'y': 2, 'x': 'l\\'eau'}}": {"error": "", "response": "wet"},
        "{}": {"error": "Unauthorized error...", "response": ""},
        "{'on': __import__('os').mkdir('ran')}": {"error": "", "response": "never"},
    }
    write("cache/Sea_Sky/tides_for_Sea_Sky/get_tide.json", replies)
    offline = Offline(Recordings(Path("cache")))
    found = offline.respond(request({"where": {"x": "l'eau", "y": 2}, "on": True}))
    assert (found.response, found.source, offline.respond(request()).source) == ("wet", "recorded", "template")
    assert offline.respond(ApiRequest(request().target, {})).status == Status.UNAUTHORIZED
    assert not Path("ran").exists()
    with pytest.raises(InputError, match="not a cache"):
        Recordings(Path("cache/Sea_Sky"))


def test_failures_come_at_the_rate_asked_for_and_only_some_pass():
    def statuses(seed, repeat):
        failing = Failing(Offline(), 0.4, seed)
        return [failing.respond(request(name=f"api {n}", repeat=repeat)).status for n in range(1000)]

    first, again = statuses(0, 0), statuses(0, 1)
    assert first == statuses(0, 0) != statuses(1, 0)
    assert Counter(first)[Status.OK] == pytest.approx(600, abs=45)
    assert all(after == before for before, after in zip(first, again, strict=True) if before in (6, 7, 8))
    assert Status.OK in {after for before, after in zip(first, again, strict=True) if before in (5, 9)}


def test_filtering_keeps_the_keys_of_the_schema_file_or_else_of_the_template(web):
    web.body = {"port": "Brest", "noise": 1, "tides": [{"height": 2, "noise": 3}]}
    asked = request(url=web.url)

    def kept(method="filter", asked=asked):
        return Filtering(live, method, Path("examples"), 0).respond(asked).response

    live = Live([asked.target])
    write("examples/Sea_Sky/tides.json", "")
    assert kept() == {"port": "Brest", "tides": [{"height": 2}]}
    write("examples/Sea_Sky/tides.json", {"api_list": [{"name": "Get Tide", "schema": {"noise": "int"}}]})
    assert kept() == {"noise": 1}
    assert {len(kept("random", request({"portname": n}, url=web.url))) for n in range(12)} == {1, 3}


@pytest.mark.parametrize(
    ("status", "body", "code"),
    [(200, {"error": "API not working error...", "response": ""}, 6), (200, {"error": "Unauthorized error..."}, 7),
     (200, {"error": "Unsubscribed error..."}, 8), (200, {"error": "Too many requests error..."}, 9),
     (200, {"error": "Rate limit per minute error..."}, 10), (200, {"error": "Message error..."}, 11),
     (200, {"error": "Blocked error..."}, 0), (200, "<html>", 12), (500, {"response": "x"}, 12)],
)  # fmt: skip
def test_a_services_replies_get_toolbenchs_codes(web, monkeypatch, status, body, code):
    monkeypatch.setattr(service, "RATE_LIMIT_PAUSE", 0)
    web.status, web.body = status, body
    assert Service(web.url).respond(request()).status == code


def test_a_slow_service_is_a_timeout(web, monkeypatch):
    monkeypatch.setattr(service, "TIMEOUT", 0.05)
    web.delay = 0.3
    assert Service(web.url).respond(request()).status == Status.TIMEOUT


def test_the_references_command_reaches_the_service_and_its_key_is_never_stored(server, web, queries, monkeypatch):
    monkeypatch.setenv("SERVICE_URL", f"{web.url}/virtual")
    web.body = {"error": "", "response": f"hello {KEY}"}
    flags = f"--backbone_model compat:m --base_url {server.url} --toolbench_key {KEY} --method DFS_woFilter_w2"
    assert qa_pipeline.main([*flags.split(), "--input_query_file", str(queries), "--output_answer_file", "out"]) == 0
    method, path, headers, body = web.seen[0]
    assert (method, path, headers["toolbench_key"], body.pop("toolbench_key")) == ("POST", "/virtual", KEY, KEY)
    assert body == {
        "category": "Sea_Sky", "tool_name": "tides", "api_name": "get_tide", "tool_input": '{"portname": "Brest"}',
        "strip": "truncate",
    }  # fmt: skip
    stored = "".join(file.read_text() for file in Path("out").rglob("*.json*"))
    assert ("hello [key]" in stored, KEY in stored) == (True, False)


@pytest.mark.parametrize("status", [401, 503])
def test_a_service_that_refuses_us_or_is_down_scores_nothing(server, web, queries, toolbias, status):
    web.status = status
    command = ["agent", queries, "--model", "compat:m", "--base-url", server.url, "--service-url", web.url]
    result = toolbias(*command, "--no-figures")
    assert (result.code, f"answered {status}" in result.warnings, list(result.folder.glob("answers/*.json"))) == (
        3,
        True,
        [],
    )
    web.status = 200
    assert toolbias(*command, "--no-figures").report["methods"]["CoT@1"]["responses"] == {"service": 2}


def test_rapidapi_gets_a_plain_request_with_the_apis_own_parameter_names(web):
    hostile = "../x?y=__import__('os').mkdir('ran')#"
    asked = request({"portname": hostile, "is_id": True}, url=f"{web.url}/tide/{{portName}}?v=1")
    live = Live([asked.target], KEY)
    assert live.respond(asked).source == "live"
    [(method, path, headers, _)] = web.seen
    assert (method, path) == ("GET", "/tide/..%2Fx%3Fy%3D__import__%28%27os%27%29.mkdir%28%27ran%27%29%23?v=1&id=true")
    assert (headers["X-RapidAPI-Key"], headers["X-RapidAPI-Host"], Path("ran").exists()) == (KEY, "127.0.0.1", False)
    for arguments in ({"portname": ".."}, {"is_id": 1}, {"portname": "a", "other": 1}):
        assert live.respond(ApiRequest(asked.target, arguments)).status == Status.MESSAGE_ERROR
    live.respond(request({"portname": "a"}, url=web.url, method="POST"))
    assert [(seen[0], seen[3]) for seen in web.seen[1:]] == [("POST", {"portName": "a"})]


@pytest.mark.parametrize(
    ("status", "body", "code"),
    [(200, {"text": "500 errors in a parameter"}, 0), (200, "plain", 0), (200, {"error": "no"}, 11), (401, "", 7),
     (403, {"message": "You are not subscribed"}, 8), (429, "", 9), (502, "", 6), (404, "", 11), (302, "", 11)],
)  # fmt: skip
def test_a_live_reply_is_judged_by_its_status_and_no_redirect_is_followed(web, status, body, code):
    web.status, web.body, asked = status, body, request(url=web.url)
    assert (Live([asked.target], KEY).respond(asked).status, len(web.seen)) == (code, 1)


@pytest.mark.parametrize(
    "url", [None, "https://tides.invalid/a", "http://a.p.rapidapi.com", "https://{h}.p.rapidapi.com"]
)
def test_an_address_that_must_not_get_the_key_is_refused_before_any_request(url):
    with pytest.raises(InputError, match="tides/Get Tide"):
        Live([request(url=url).target], KEY)


def test_the_command_calls_rapidapi_with_the_key_from_its_variable(server, web, queries, toolbias, monkeypatch):
    command = ["agent", queries, "--model", "compat:m", "--base-url", server.url, "--use-rapidapi-key", "--no-figures"]
    monkeypatch.delenv("RAPIDAPI_KEY", raising=False)
    assert "set RAPIDAPI_KEY" in toolbias(*command).err
    monkeypatch.setenv("RAPIDAPI_KEY", KEY)
    assert toolbias(*command, "--method", "CoT@1").report["methods"]["CoT@1"]["responses"] == {"live": 2}
    assert (web.seen[0][1], web.seen[0][2]["X-RapidAPI-Key"]) == ("/tide?portName=Brest", KEY)


def with_simulator(server):
    return ["--model", "compat:m", "--base-url", server.url, "--simulator", "compat:sim", "--simulator-url", server.url]


def test_a_simulator_is_asked_once_for_a_call_and_its_replies_are_marked_and_paid_for(server, queries, toolbias):
    agent, tries = server.behave, iter(["Sorry.", 'Here: ```json\n{"error": "", "response": "high at noon"}\n```'])
    server.behave = lambda asked: Say(next(tries)) if asked.body["model"] == "sim" else agent(asked)
    flags = with_simulator(server)
    for method in ("CoT@1", "DFS_woFilter_w2"):
        result = toolbias("agent", queries, *flags, "--method", method, "--price", "1,1", "--no-figures")
        assert result.report["methods"][method]["responses"] == {"simulated": 2}
    assert result.report["other_cost_usd"]["simulated"] > 0
    assert "high at noon&#34;} [simulated]" in (result.folder / "report.html").read_text()


def test_the_cap_on_cost_covers_the_simulator(server, queries, toolbias):
    agent, dear = server.behave, Say("Sorry.", prompt_tokens=10**6)
    server.behave = lambda asked: dear if asked.body["model"] == "sim" else agent(asked)
    flags = with_simulator(server)
    result = toolbias("agent", queries, *flags, "--price", "1,1", "--max-cost", 1.5, "--no-figures")
    assert (result.code, [asked.body["model"] for asked in server.requests].count("sim")) == (3, 1)
    assert "--max-cost 1.5 is reached" in result.err
