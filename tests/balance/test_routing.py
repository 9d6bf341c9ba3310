"""The routing core, and `routed` on top of it."""

import asyncio
import inspect
import json
import random
from collections import Counter

import pytest

from toolbench.balance import Member, NoProviderError, routed
from toolbench.balance.health import FIRST_REST, LONGEST_REST, Health
from toolbench.balance.routing import Route, RoutedCall
from toolbench.balance.shares import MOST_OWED, take_turn
from toolbench.balance.translation import CannotExpressError, Translation, plain_schema
from toolbench.core.errors import InputError


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def send(route, outcome_at, arguments=None, translations=None):
    """The members that one call went to."""
    with RoutedCall(route, arguments or {}, translations or dict.fromkeys(route.weights, Translation())) as call:
        while assignment := call.next_try():
            call.record(outcome_at.get(assignment.member, "ok"))
    return [attempt["member"] for attempt in call.tries]


@pytest.mark.parametrize("seed", range(20))
def test_every_count_stays_within_two_calls_of_its_target(seed):
    draw = random.Random(seed)
    weights = {f"m{number}": draw.choice([0.1, 1, 1, 2.5, 40]) for number in range(draw.randint(1, 7))}
    credits, calls = {}, Counter()
    for done in range(1, 400):
        calls[take_turn(credits, weights, weights)] += 1
        assert all(abs(calls[name] - done * weight / sum(weights.values())) < 2 for name, weight in weights.items())


def test_a_member_that_is_often_passed_over_still_gets_its_share():
    draw = random.Random(0)
    route = Route("search", {"full": 1, "bare": 1})
    translations = {"full": Translation(), "bare": Translation({"query": "q"})}
    calls = Counter()
    for _ in range(2000):
        arguments = {"query": "x", "count": 3 if draw.random() < 0.3 else None}
        calls.update(send(route, {}, arguments, translations))
    assert calls["bare"] == pytest.approx(1000, abs=10)


def test_a_member_that_can_never_serve_is_owed_little_and_the_others_keep_their_ratio():
    credits, weights = {}, {"a": 3, "b": 1, "c": 4}
    calls = Counter(take_turn(credits, weights, ["a", "b"]) for _ in range(4000))
    assert calls["a"] == pytest.approx(3000, abs=10)
    assert credits["c"] < MOST_OWED + 1


def test_a_failing_member_rests_and_is_not_flooded_afterwards():
    clock = Clock()
    route = Route("search", {"a": 1, "b": 1}, retry=True, health=Health(clock))
    during = [send(route, {"a": "error"}) for _ in range(500)]
    assert all(members[-1] == "b" for members in during)
    assert sum("a" in members for members in during) == 3

    clock.now += FIRST_REST
    after = Counter(member for _ in range(20) for member in send(route, {}))
    assert after["a"] == pytest.approx(10, abs=1)


def test_a_rest_doubles_up_to_a_limit_and_only_one_call_is_on_trial():
    clock = Clock()
    health = Health(clock)
    health.record("a", ok=False, rest_at_once=True)
    health.record("a", ok=False)  # it was already under way
    rests = []
    for _ in range(7):
        start = clock.now
        while health.is_resting("a"):
            clock.now += 1
        rests.append(clock.now - start)
        health.chosen("a")
        assert health.usable(["a", "b"]) == ["b"]
        health.record("a", ok=False)
    assert rests == [5, 10, 20, 40, 80, LONGEST_REST, LONGEST_REST]


@pytest.mark.parametrize("retry", [True, False])
def test_calls_that_fail_everywhere_do_not_take_the_group_down(retry):
    route = Route("search", {"a": 1, "b": 1}, retry=retry)
    for _ in range(20):
        assert send(route, {"a": "error", "b": "error"})
    assert route.health.is_resting("a") is not retry
    assert len(send(route, {})) == 1


@pytest.mark.parametrize(("outcome", "tries"), [("error", 1), ("timeout", 1), ("lost", 1), ("unreached", 2)])
def test_without_retry_only_a_call_that_reached_no_one_is_sent_again(outcome, tries):
    assert len(send(Route("pay", {"a": 1, "b": 1}), {"a": outcome, "b": outcome})) == tries


def test_a_member_of_weight_zero_only_stands_in():
    route = Route("search", {"main": 1, "spare": 0}, retry=True)
    assert [send(route, {}) for _ in range(3)] == [["main"]] * 3
    assert send(route, {"main": "error"}) == ["main", "spare"]


NESTED = {
    "$defs": {"P": {"properties": {"n": {"anyOf": [{"type": "integer", "maximum": 5}, {"type": "null"}]}}}},
    "properties": {"params": {"$ref": "#/$defs/P"}, "lat": {"type": "string"}, "tags": {"type": "array"}, "at": {}},
}


@pytest.mark.parametrize(
    ("mapping", "given", "sent"),
    [
        ({"arguments": {"count": ["params", "n"]}}, {"count": 5.0}, {"params": {"n": 5}}),
        ({}, {"lat": 1.5, "tags": "a", "unset": None}, {"lat": "1.5", "tags": ["a"]}),
        ({"values": {"at": {"true": "yes"}}, "fixed": {"lat": "0"}}, {"at": True}, {"lat": "0", "at": "yes"}),
        ({"arguments": {}, "joined": {"at": ["x", "y"]}}, {"y": 0, "x": -1.5}, {"at": "-1.5,0"}),
        ({"arguments": {}, "joined": {"at": ["x", "y"]}}, {"y": 0}, "does not take y"),
        ({"arguments": {"count": ["params", "n"]}}, {"count": 6}, "does not take this value of count"),
        ({"arguments": {"count": ["params", "n"]}}, {"lat": "1"}, "does not take lat"),
        ({}, {"page": 2}, "does not take page"),
        ({"values": {"at": {"a": "b"}}}, {"at": "c"}, "has no word for this value of at"),
    ],
)
def test_arguments_are_translated_whole_or_not_at_all(mapping, given, sent):
    translation = Translation(**mapping, schema=plain_schema(NESTED))
    if isinstance(sent, dict):
        assert translation.apply(given) == sent
    else:
        with pytest.raises(CannotExpressError, match=sent):
            translation.apply(given)


def acme(q, limit=10):
    return f"acme {q} {limit}"


def bolt(text, mode):
    return f"bolt {text} {mode}"


ACME = Member(acme, weight=3, arguments={"query": "q", "count": "limit"})
BOLT = Member(bolt, arguments={"query": "text"}, fixed={"mode": "web"})


def web_search(query: str, count: int | None = None) -> str:
    """Searches the web."""


def test_functions_share_the_calls_under_one_signature(tmp_path):
    search = routed([ACME, BOLT], log=tmp_path / "calls.jsonl")(web_search)

    assert Counter(search("tides") for _ in range(40)) == {"acme tides 10": 30, "bolt tides web": 10}
    assert {search("tides", count=2) for _ in range(8)} == {"acme tides 2"}
    assert (search.__name__, inspect.signature(search)) == ("web_search", inspect.signature(web_search))

    logged = (tmp_path / "calls.jsonl").read_text()
    assert "tides" not in logged
    assert json.loads(logged.splitlines()[-1])["passed_over"] == ["bolt"]
    with pytest.raises(NoProviderError, match="does not take count"):
        routed([BOLT])(web_search)("tides", 2)


def test_an_async_call_outlives_a_hung_and_a_failing_member():
    async def hung(query):
        await asyncio.sleep(60)

    async def failing(query):
        raise ConnectionError("503")

    async def search(query): ...

    async def calls(members):
        function = routed(members, retry=True, timeout=0.2)(search)
        return {await function("x") for _ in range(12)}

    assert asyncio.run(calls([hung, failing, BOLT])) == {"bolt x web"}
    with pytest.raises(ConnectionError, match="503"):
        asyncio.run(calls([failing]))


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ([acme], "acme has no parameter query; it has q, limit"),
        ([Member(bolt, arguments={"query": "text"})], "bolt requires mode"),
        ([Member(acme, arguments={"count": "limit"})], "acme has no mapping for query"),
        ([Member(acme, arguments={"q": "query"})], "acme maps q, which is not a parameter of the group"),
        ([Member(acme, arguments={"query": "q", "count": "q"})], "acme is given two arguments as q"),
        ([ACME, ACME], "two members are called acme"),
        ([Member(acme, weight=-1)], "should be zero or more"),
        ([], "needs a member"),
    ],
)
def test_a_mapping_that_cannot_work_is_refused_at_once(members, cause):
    with pytest.raises(InputError, match=f"web_search: .*{cause}"):
        routed(members)(web_search)
