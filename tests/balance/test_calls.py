"""What a Balancer does with calls and their results, against scripted models."""

import copy
import multiprocessing
import pickle
import random
from collections import Counter

import pytest

from tests.balance.test_balancer import ASK, offered, tools
from toolbench.balance import Balancer
from toolbench.balance.failures import has_failed, may_have_failed
from toolbench.balance.health import FIRST_REST, Health
from toolbench.formats.tool_traffic import ToolUse


def exchange(name, result, wire="chat", **flags):
    """A call and its result."""
    return {
        "chat": [
            {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": name}}]},
            {"role": "tool", "tool_call_id": "1", "content": result},
        ],
        "responses": [
            {"type": "function_call", "call_id": "1", "name": name},
            {"type": "function_call_output", "call_id": "1", "output": [{"type": "input_text", "text": result}]},
        ],
        "messages": [
            {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": name}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": result, **flags}]},
        ],
    }[wire]


def by_hand(balancer, names, model):
    called = model(offered(balancer, names))
    if called:
        balancer.record(called)
    return called


def from_replies(balancer, names, model):
    return answer(balancer.offer({"tools": tools(*names), "messages": ASK}), model)


def answer(offer, model):
    called = model("".join(tool["function"]["name"] for tool in offer.request["tools"]))
    if called:
        offer.read({"choices": [{"message": exchange(called, "")[0]}]})
    offer.close()
    return called


EITHER_WAY = pytest.mark.parametrize("ask", [by_hand, from_replies])


def test_with_a_provider_down_no_task_fails_and_it_soon_rests(wire):
    balancer = Balancer([["a", "b", "c"]])
    calls = Counter()
    for _ in range(60):
        history = list(ASK)
        while (name := offered(balancer, "abc", history)[0]) == "b":
            assert len(history) == 1
            history += exchange("b", "Error: 503 Service Unavailable", wire)
            calls["b"] += 1
        calls[name] += 1
        assert offered(balancer, "abc", history + exchange(name, "High water at noon.", wire))[0] == name

    assert calls == pytest.approx({"a": 30, "b": 3, "c": 30}, abs=1)


def test_siblings_are_offered_until_none_is_left():
    balancer = Balancer([["a", "b", "c"]])
    history = [*ASK, *exchange("a", "Nothing.", "messages", is_error=True), *exchange("c", "The index is down.")]
    assert offered(balancer, "abc", history) == "bac"
    assert offered(balancer, "abc", history + exchange("b", "Error")) == "abc"
    assert offered(balancer, "abc", [*ASK, *exchange("a", "Error"), *exchange("a", "Noon.")]) == "a"


def test_a_recorded_failure_brings_a_sibling_whatever_its_words():
    balancer = Balancer([["a", "b"]])
    history = [*ASK, *exchange("a", "Leider nicht.")]
    balancer.record("a", ok=False)
    assert offered(balancer, "ab", history) == "ba"
    balancer.record("a")
    assert offered(balancer, "ab", history) == "a"


def test_a_rested_tool_comes_back_and_is_not_flooded(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("toolbench.balance.turns.Health", lambda: Health(lambda: now[0]))
    balancer = Balancer([["a", "b"]])
    for _ in range(3):
        balancer.record("a", ok=False)
    assert {by_hand(balancer, "ab", str) for _ in range(200)} == {"b"}

    now[0] += FIRST_REST
    assert Counter(by_hand(balancer, "ab", str) for _ in range(20)) == pytest.approx({"a": 10, "b": 10}, abs=1)


@pytest.mark.parametrize(
    ("result", "sure", "possible"),
    [
        ("An error occurred while running the tool. Please try again. Error: 503", True, True),
        ("Error: RuntimeError('down')\n Please fix your mistakes.", True, True),
        ("Error executing tool search: boom", True, True),
        ("Tool 'search' failed after 1 attempt with RuntimeError: down", True, True),
        ("httpx.ConnectError: [Errno 111]", True, True),
        ("503 Service Unavailable", True, True),
        ('{"id": 1, "error": {"code": 503}}', True, True),
        ('{"ok": false}', True, True),
        ("busy\n\nFix the errors and try again.", True, True),
        ("The upstream timed out", False, True),
        ("Error handling in Python: a guide", False, True),
        ("500 miles, by The Proclaimers", False, True),
        ("A guide to errors. " * 40, False, False),
        ('{"error": null, "tide": "noon"}', False, False),
        ("High water at noon.", False, False),
    ],
)
def test_a_failure_is_told_from_an_answer(result, sure, possible):
    use = ToolUse("a", result)
    assert (has_failed(use), may_have_failed(use)) == (sure, possible)


@EITHER_WAY
@pytest.mark.parametrize("weights", [(1, 1, 1), (6, 3, 1)])
@pytest.mark.parametrize("period", [1, 2, 3, 20])
def test_calls_meet_their_shares_when_only_some_requests_need_the_group(ask, weights, period, caplog):
    by_name = dict(zip("abc", weights, strict=True))
    balancer = Balancer([by_name], weights=by_name, seed=period)
    for number in range(90 * period):
        ask(balancer, "abc", str if number % period == 0 else lambda _: None)

    assert balancer.calls == pytest.approx({name: 90 * by_name[name] / sum(weights) for name in "abc"}, abs=2)
    assert "declines" not in caplog.text


@pytest.mark.parametrize("rhythm", ["110", "11000", "1111111110", "1111100000", "1111111111000"])
def test_no_rhythm_of_the_traffic_passes_for_a_dislike(rhythm, caplog):
    weights = {"a": 6, "b": 3, "c": 1}
    balancer = Balancer([weights], weights=weights, seed=0)
    for needs_a_tool in rhythm * (800 // len(rhythm)):
        from_replies(balancer, "abc", str if needs_a_tool == "1" else lambda _: None)

    assert balancer.calls["c"] / sum(balancer.calls.values()) == pytest.approx(0.1, abs=0.015)
    assert "declines" not in caplog.text


def test_a_member_that_was_declined_recovers():
    balancer = Balancer([["a", "b"]], seed=0)
    early = [from_replies(balancer, "ab", lambda names: "a" if "a" in names else None) for _ in range(60)]
    assert early.count(None) < 20
    late = [from_replies(balancer, "ab", lambda names: names[0]) for _ in range(1500)]
    assert late[-100:].count("b") == 50


def test_requests_in_flight_are_spread():
    balancer = Balancer([["a", "b", "c"]], seed=0)
    under_way = [balancer.offer({"tools": tools(*"abc")}) for _ in range(50)]
    called = ""
    for _ in range(300):
        called += answer(under_way.pop(0), str)
        under_way.append(balancer.offer({"tools": tools(*"abc")}))
    assert not any(name * 4 in called for name in "abc")


@EITHER_WAY
@pytest.mark.parametrize("rates", [(1, 0.9, 0.5, 0.4, 0.3), (1, 1, 1, 1, 0)])
def test_a_tool_that_the_model_declines_stops_costing_calls(ask, rates, caplog):
    """Taking turns blindly would lose 38% and 20%."""
    lot = random.Random(0)
    rate_of = dict(zip("abcde", rates, strict=True))

    def model(names):
        best = max(names, key=rate_of.get)
        return best if lot.random() < rate_of[best] else None

    balancer = Balancer([rate_of], seed=0)
    lost = [ask(balancer, "abcde", model) is None for _ in range(1000)]

    assert sum(lost[500:]) / 500 < 0.1
    assert "often declines e" in caplog.text

    fresh = [Balancer([rate_of], seed=seed) for seed in range(6)]
    lost_early = [ask(each, "abcde", model) is None for each in fresh for _ in range(100)]
    assert sum(lost_early) / 600 < 1 - sum(rates) / 5


def first_offer(balancer, queue):
    queue.put(offered(balancer, "abc"))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_children_do_not_all_pick_alike():
    balancer = Balancer([["a", "b", "c"]], seed=0)
    assert offered(balancer, "abc") != offered(balancer, "abc")
    forking = multiprocessing.get_context("fork")
    queue = forking.SimpleQueue()
    for _ in range(16):
        child = forking.Process(target=first_offer, args=(balancer, queue))
        child.start()
        child.join()
    assert len({queue.get() for _ in range(16)}) > 1


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda balancer: pickle.loads(pickle.dumps(balancer))])
def test_copies_that_serve_one_request_each_meet_the_weights(copied):
    balancer = Balancer([["a", "b"]], weights={"a": 3, "b": 1}, seed=0)
    offered(balancer, "ab")
    assert copied(balancer).turns == {"a": 1}
    assert 90 < [offered(copied(balancer), "ab") for _ in range(600)].count("b") < 210
