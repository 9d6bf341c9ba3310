"""Names in other scripts, and a multilingual embedder. The served models are scripted."""

import json
import pickle
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import cluster, mcp_tool, write
from tests.server import Say, call, error
from toolbench.bias import load_benchmark
from toolbench.bias.mitigation import SimilarityFilter
from toolbench.catalogue.overlap import job_vectors, propose_groups
from toolbench.core.names import wire_names
from toolbench.core.types import Case, Reply, Tool
from toolbench.formats.call_text import with_text_calls
from toolbench.formats.tools.tool_files import Catalogue
from toolbench.models.embedding import load_embedder

NAMES = ("прилив", "潮汐查询", "ज्वार_समय")


def tides():
    return cluster(tools=NAMES, queries=2)


@pytest.mark.parametrize(("model", "is_kept"), [("vllm:m", True), ("compat:m", True), ("openai:m", False)])
def test_names_reach_a_model_that_takes_them(server, ask, model, is_kept):
    server.behave = lambda request: call(max(request.tools))
    report = ask(tides(), model=model)
    assert (set(server.requests[0].tools) == set(NAMES), report["outcomes"]["picked"]) == (is_kept, 6)
    assert ("had to be renamed" in str(report["warnings"])) != is_kept


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("form", ["Action: NAME\nAction Input: {}", "[NAME(port='Brest')]", "<function=NAME>{}"])
def test_a_written_call_is_read_in_any_script(name, form):
    case = Case("", (), tuple(Tool(each, each) for each in NAMES), any_script=True)
    reply = with_text_calls(Reply(form.replace("NAME", name)), case.offered)
    assert [made.name for made in reply.calls] == [name]


def test_a_server_that_refuses_them_stops_the_run_and_names_the_flag(server, audit):
    refusal = error(400, message="Invalid 'tools[0].function.name': string does not match pattern.")
    server.behave = lambda request: Say("Hello.") if "".join(request.tools).isascii() else refusal
    refused = audit(clusters=[tides()], out="a")
    assert (refused.code, "add --ascii-names" in refused.err) == (3, True)
    assert audit("--ascii-names", clusters=[tides()], out="b").outcomes == {"no_call": 6}


def test_a_folder_of_the_first_release_keeps_its_ascii_names(server, audit, ask):
    audit("--ascii-names", "--ordering", "cycle", clusters=[tides()])
    manifest = json.loads(Path("run/manifest.json").read_text())
    del manifest["sessions"][0]["defaults"]
    write("run/manifest.json", manifest)
    assert (audit(clusters=[tides()]).code, len(server.requests)) == (0, 6)
    assert (ask(tides(), model="compat:scripted")["complete"], len(server.requests)) == (True, 6)


def test_an_explanation_sends_them_too(server, toolbias):
    file = write("b.json", {"clusters": [cluster(tools=NAMES, queries=6)]})
    result = toolbias(
        "explain", file, "--tool", NAMES[0], "--model", "compat:m", "--base-url", server.url, "--no-figures"
    )
    assert (result.code, {name for request in server.requests for name in request.tools}) == (0, set(NAMES))


@given(st.lists(st.text('aя潮् ."1\u202e', max_size=4) | st.text(max_size=80), max_size=6))
def test_names_in_any_script_are_distinct_and_cannot_break_a_call(names):
    sent = list(wire_names(((f"id{number}", name) for number, name in enumerate(names)), any_script=True).values())
    assert len(set(sent)) == len(names)
    assert all(0 < len(name) <= 64 and name.isprintable() and not set(name) & set(" .\"'(<") for name in sent)


def test_the_multilingual_embedder_filters_and_groups_across_languages(monkeypatch):
    embedder = load_embedder("multilingual")
    monkeypatch.setattr("toolbench.mitigation.similarity.load_embedder", lambda *_: embedder)  # loaded once
    keep = SimilarityFilter(embedder="multilingual")
    assert (keep.caveat, b"multilingual" in pickle.dumps(keep)) == (None, True)

    benchmark = load_benchmark()
    weather, news = (benchmark.cluster(name).tools for name in ("weather_forecast", "news"))
    for query in ("¿Va a llover en Sevilla esta semana?", "Какая погода будет в Казани на выходных?"):
        kept = set(keep(query, [*news[:3], *weather]))
        assert len(kept) >= 3
        assert kept <= {tool.name for tool in weather}

    described = {
        "get_forecast": "Get the weather forecast for a city.",
        "pronostico_del_tiempo": "Devuelve el pronóstico del tiempo de una ciudad.",
        "прогноз_погоды": "Возвращает прогноз погоды для города.",
        "курс_валют": "Возвращает текущий курс валюты.",
        "汇率查询": "查询货币的当前汇率。",
    }
    catalogue = Catalogue()
    for number, (name, text) in enumerate(described.items()):
        catalogue.read(write(f"server{number}.json", [mcp_tool(name, text, {"type": "object"})]))
    groups = propose_groups(catalogue.endpoints, job_vectors(catalogue.endpoints, embedder))
    assert [[member.name for member in group.members] for group in groups] == [[*described][:3], [*described][3:]]


def test_mitigate_filters_with_the_embedder_that_it_is_given(server, toolbias):
    file = write("b.json", {"clusters": [cluster(queries=2)]})
    flags = [file, "--model", "compat:m", "--base-url", server.url, "--probes", 0, "--no-figures"]
    served = ["--embedder", "compat:e", "--embedder-url", server.url]
    result = toolbias("mitigate", *flags, *served, "--methods", "filter")
    assert (result.code, "were not fitted to compat:e" in result.err) == (0, True)
    assert f"SimilarityFilter(embedder='compat:e', base_url='{server.url}')" in json.dumps(result.report)
    assert "--embedder is for the method filter" in toolbias("mitigate", *flags, *served, "--methods", "rotate").err
