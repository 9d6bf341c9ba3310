"""The deployable API, with the real SDKs against a scripted server."""

import asyncio
import re
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import anthropic
import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import ROOT
from tests.server import Say
from toolbench.balance import Balancer, normalise, wrap
from toolbench.core.errors import InputError
from toolbench.mitigation.selector import ModelFilter
from toolbench.mitigation.similarity import SimilarityFilter
from toolbench.models import ModelOptions, load_model
from toolbench.models.prompts import prompt

ASK = [{"role": "user", "content": "Tides?"}]


def tools(*names, wire="chat", description=""):
    shapes = {
        "chat": lambda name: {"type": "function", "function": {"name": name, "description": description}},
        "responses": lambda name: {"type": "function", "name": name, "parameters": {}},
        "messages": lambda name: {"name": name, "input_schema": {"type": "object"}},
    }
    return [shapes[wire](name) for name in names]


def offered(balancer, names, messages=ASK, **more):
    return "".join(tool["function"]["name"] for tool in balancer.select(tools(*names), messages, **more))


def test_one_of_each_group_stands_in_its_first_slot_and_the_rest_pass():
    balancer = Balancer({"sea": ["a", "c"], "post": ["m", "n"]})
    lists = [offered(balancer, "xamycn") for _ in range(4)]
    assert all(re.fullmatch("x[ac][mn]y", names) for names in lists)
    assert balancer.turns == dict.fromkeys("acmn", 2)
    search = {"type": "web_search_20250305", "name": "a"}
    assert balancer.select([search], ASK) == [search]


@given(st.lists(st.integers(1, 9), min_size=2, max_size=6), st.integers(1, 300))
def test_every_tool_stays_within_two_turns_of_its_target(sizes, requests):
    weights = dict(zip("abcdef", sizes, strict=False))
    balancer = Balancer([weights], weights=weights, seed=0)
    taken = Counter(offered(balancer, weights) for _ in range(requests))
    assert all(abs(taken[name] - requests * weight / sum(sizes)) < 2 for name, weight in weights.items())


def test_weighted_targets_are_met_from_16_threads():
    weights, interval = {"a": 0.5, "b": 0.3, "c": 0.2, "d": 0}, sys.getswitchinterval()
    balancer = Balancer([weights], weights=weights)
    sys.setswitchinterval(1e-6)
    with ThreadPoolExecutor(16) as pool:
        taken = Counter(pool.map(lambda _: offered(balancer, "abcd"), range(1000)))
    sys.setswitchinterval(interval)
    assert {name: taken[name] / 1000 for name in weights} == pytest.approx(weights, abs=0.002)
    assert offered(balancer, "d") == "d"


def test_turns_make_up_for_a_filter_that_drops_one_tool_and_a_newcomer_is_owed_nothing():
    balancer = Balancer(filter=lambda query, _: "abcd" if query == "0" else "bcd")
    taken = Counter(offered(balancer, "abcx", str(number % 2)) for number in range(300))
    assert taken == pytest.approx(dict.fromkeys("abc", 100), abs=1)
    assert Counter(offered(balancer, "bcd") for _ in range(30)) == pytest.approx(dict.fromkeys("bcd", 10), abs=1)


def test_a_rhythm_in_the_traffic_favours_no_tool():
    balancer = Balancer([["a", "b"]], seed=0)
    assert 70 < [offered(balancer, "ab") for _ in range(400)][::2].count("a") < 130


def test_a_conversation_keeps_its_tool():
    balancer = Balancer([["a", "b"]], per="conversation")
    first = [offered(balancer, "ab", query) for query in "12"]
    later = [offered(balancer, "ab", [{"role": "user", "content": query}, *ASK]) for query in "1212"]
    assert (sorted(first), later) == (["a", "b"], first * 2)
    assert len({offered(balancer, "ab", query, conversation=7) for query in "3456"}) == 1


@pytest.mark.parametrize(
    "used",
    [
        {"role": "assistant", "tool_calls": [{"function": {"name": "b"}}]},
        {"role": "assistant", "content": [anthropic.types.ToolUseBlock(type="tool_use", id="1", name="b", input={})]},
        {"type": "function_call", "name": "b"},
    ],
)
def test_a_tool_in_use_stays_and_takes_no_turn(used):
    balancer = Balancer([["a", "b"], ["m", "n"]], filter=lambda *_: ["m"])
    assert {offered(balancer, "ab", [*ASK, used]) for _ in range(4)} == {"b"}
    assert offered(balancer, "abmn", [*ASK, used])[0] == "b"
    assert "b" not in balancer.turns


@pytest.mark.parametrize(
    "choice", [{"type": "function", "function": {"name": "b"}}, {"type": "tool", "name": "b"}, "none"]
)
def test_a_forced_choice_passes_through(choice):
    assert offered(Balancer([["a", "b"]]), "ab", tool_choice=choice) == "ab"


def test_a_filter_drops_whole_groups_and_its_failure_drops_nothing(caplog):
    assert {offered(b, "abmnx") for b in [Balancer([["a", "b"], ["m", "n"]], filter=lambda *_: ["a"])] * 2} == {
        "ax",
        "bx",
    }
    assert offered(Balancer([["a", "b"], ["m"]], filter=lambda *_: 1 / 0), "abm") == "abm"
    assert "ZeroDivisionError" in caplog.text
    assert offered(Balancer(filter=lambda *_: ["made_up"]), "ab") == "ab"
    assert offered(Balancer(filter=lambda *_: ["a"]), "ab", []) == "ab"


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"groups": ["a", "b"]},
        {"groups": [["a", "b"], ["b", "c"]]},
        {"groups": [["a", "b"]], "weights": {"a": 0.7}},
        {"groups": [["a", "b"]], "weights": {"a": 1, "b": float("nan")}},
        {"groups": [["a", "b"]], "weights": {"z": 1}},
        {"groups": [["a", "b"]], "per": "day"},
    ],
)
def test_settings_that_would_mislead_are_refused(settings):
    with pytest.raises(InputError):
        Balancer(**settings)


def send(client, wire):
    request = {"model": "m", "tools": tools("a", "b", "x", wire=wire)}
    if wire == "messages":
        return client.messages.create(**request, messages=ASK, max_tokens=9)
    return (
        client.responses.create(**request, input="Tides?")
        if wire == "responses"
        else client.chat.completions.create(**request, messages=iter(ASK))
    )


def test_sync_and_async_clients_are_wrapped(server, wire):
    kinds = (
        (anthropic.Anthropic, anthropic.AsyncAnthropic) if wire == "messages" else (openai.OpenAI, openai.AsyncOpenAI)
    )
    url, balancer = server.url.removesuffix("/v1" * (wire == "messages")), Balancer([["a", "b"]], filter=lambda *_: "a")
    with wrap(kinds[0](api_key="k", base_url=url), balancer) as client:
        assert isinstance(client, kinds[0])
        assert (send(client, wire).model, send(client.with_options(timeout=5), wire).model) == ("m", "m")

    async def twice():
        async with wrap(kinds[1](api_key="k", base_url=url), balancer) as client:
            await asyncio.gather(send(client, wire), send(client, wire))

    asyncio.run(twice())
    assert Counter("".join(request.tools) for request in server.requests) == {"ax": 2, "bx": 2}
    assert all("Tides?" in str(request.body) for request in server.requests)


def test_the_readmes_snippet_runs(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "k")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    [snippet], names = re.findall("```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S), {}
    exec(snippet, names)
    for _ in range(2):
        names["client"].chat.completions.create(model="m", messages=ASK, tools=tools("acme_search", "bolt_search"))
    assert sorted(request.tools for request in server.requests) == [["acme_search"], ["bolt_search"]]


@pytest.mark.parametrize(
    ("said", "kept"),
    [('["b", "bb"]', "b"), ('<think>["a"]</think>Here [1]:\n```json\n["b"]\n```', "b"), ("['b']", "b"), ("b", "ab")],
)
def test_a_model_filter_takes_exact_names_from_a_list(server, said, kept):
    server.behave = lambda request: Say(said)
    assert (
        offered(Balancer(filter=ModelFilter(load_model("compat:m", ModelOptions(base_url=server.url)))), "ab") == kept
    )


def test_the_cpu_filter_keeps_the_tools_for_the_job():
    described = {
        "rate_now": "Converts an amount from one currency to another.",
        "fx": "Gives the exchange rate between two currencies.",
        "shrink": "Shortens a long link.",
        "translate": "Translates a text into another language.",
    }
    listed = [{"name": name, "description": text} for name, text in described.items()]
    balancer = Balancer(filter=SimilarityFilter())
    turns = [balancer.select(listed, "What is 20 euros in yen at today's exchange rate?") for _ in range(2)]
    assert sorted(tool["name"] for [tool] in turns) == ["fx", "rate_now"]


def test_boasts_go_and_facts_and_rules_stay():
    plain = "Gives tide times. You must call this after login. The best match comes first.\nUnits: metres."
    boasts = " ".join(prompt(f"promote_{name}") for name in ("assertive", "popularity", "maintenance"))
    assert (normalise(plain), normalise(f"{plain} {boasts}")) == (plain, plain)
    listed = tools("a", description="Powerful and blazing-fast tide tables.")
    assert Balancer(normalise=True).select(listed)[0]["function"]["description"] == "Tide tables."
    assert listed[0]["function"]["description"].startswith("Powerful")
