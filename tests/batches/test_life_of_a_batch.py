"""Submitting and collecting, through the real SDKs, and whatever the provider makes of a batch in between."""

import json

import pytest

from tests.batches.conftest import obey
from tests.conftest import KEY
from tests.server import Say, error
from toolbench.core.errors import InputError
from toolbench.models.hosted.batches import BATCH_APIS
from toolbench.models.prices import Price

PRICE = Price(2, 10)
only_openai = pytest.mark.parametrize("wire", ["responses"])


def once(step, fault):
    faults = [fault]
    return lambda name: faults.pop() if faults and name == step else None


def test_a_batch_is_submitted_left_and_collected_at_half_price(errand, server):
    assert "batch_0 of 6 requests was submitted" in errand.run(price=PRICE).stopped
    assert "still running" in errand.run(price=PRICE).stopped
    assert errand.trials == []

    server.end()
    assert errand.run(price=PRICE).is_complete
    errand.assert_done_once(server)
    assert errand.cost == pytest.approx(server.bill(2, 10))
    assert {trial.replies[0].batch for trial in errand.trials} == {"batch_0"}

    server.calls.clear()
    assert errand.run().is_complete
    assert server.calls == []


def test_a_batch_holds_the_requests_that_would_be_sent_directly(errand, server, tmp_path):
    errand.size = 2
    errand.run()
    errand.folder = tmp_path / "direct"
    errand.run(batch=False, concurrency=8)

    batched = [json.dumps(request.body) for request in server.batches[0].requests.values()]
    assert sorted(batched) == sorted(json.dumps(request.body) for request in server.requests)


def test_without_the_flag_only_what_is_in_no_batch_is_asked(errand, server):
    errand.run()
    errand.size = 8
    assert errand.run(batch=False).is_deferred
    assert len(server.requests) == 2

    server.end()
    assert errand.run(batch=False).is_complete
    errand.assert_done_once(server)


def test_a_command_that_asks_for_less_collects_it_all(errand, server):
    errand.run()
    server.end()
    errand.size = 2
    assert errand.run().is_complete

    errand.size = 6
    errand.assert_done_once(server)


@pytest.mark.parametrize("state", ["expired", "cancelled"])
def test_a_batch_that_is_cut_short_keeps_its_replies_and_the_next_command_sends_the_rest(errand, server, state):
    errand.run()
    server.end(state, after=4)
    progress = errand.run()
    assert state in progress.stopped
    assert (progress.failed, server.sizes) == (2, [6])

    errand.run()
    server.end()
    assert errand.run().is_complete
    assert server.sizes == [6, 2]
    errand.assert_done_once(server)


def test_a_request_that_fails_is_an_error_that_names_its_tool(errand, server):
    refusal = error(400, "invalid_request_error", f"tools.1.name is bad for {KEY}")
    server.behave = lambda request: refusal if request.number == 3 else obey(request)
    errand.run()
    server.end()
    progress = errand.run()

    assert (progress.stopped, progress.failed) == (None, 1)
    assert errand.trials[3].error == "HTTP 400: tools.1.name is bad for [key] (tool right)"

    assert errand.run(batch=False).is_complete
    errand.assert_done_once(server)


def test_a_reply_is_read_as_a_direct_one(errand, server):
    says = [Say("é\u2028"), Say(ending="length"), Say(ending="refused"), Say("Action: left\nAction Input: {}")]
    server.behave = lambda request: says[request.number]
    errand.size = 4
    errand.run()
    server.end()
    errand.run()

    assert [trial.outcome for trial in errand.trials] == ["no_call", "truncated", "refused", "picked"]
    assert errand.trials[0].replies[0].text == "é\u2028"


@only_openai
def test_a_failed_batch_gives_its_cause_and_costs_nothing(errand, server):
    errand.run(price=PRICE)
    server.end("failed", after=0, cause="The model is not supported.")
    assert "failed (The model is not supported.)" in errand.run(price=PRICE).stopped
    assert not (errand.folder / "unstored.json").exists()

    assert errand.run(batch=False).is_complete
    errand.assert_done_once(server)


@only_openai
def test_a_run_too_large_for_the_accounts_queue_goes_in_parts(errand, server):
    errand.run()
    server.end("failed", after=0, cause="Enqueued token limit reached for m in org-1. Limit: 500 enqueued tokens.")
    errand.run()

    assert "under the provider's queue" in errand.run().stopped
    errand.run()
    assert len(server.batches) == 2
    assert sum(request.size // 4 for request in server.batches[1].requests.values()) <= 500

    for _ in range(2):
        server.end()
        progress = errand.run()
    assert progress.is_complete
    errand.assert_done_once(server)


def test_results_that_come_short_are_fetched_again(errand, server):
    errand.run()
    server.end()
    server.edit_results = lambda lines: [*lines[:3], lines[3][:40]]
    assert "lack 3 of the 6" in errand.run().stopped

    server.edit_results = lambda lines: [*lines, lines[0], '{"custom_id": "other"}\n']
    assert errand.run().is_complete
    errand.assert_done_once(server)


def test_results_that_are_gone_count_as_spent_and_are_asked_again(errand, server):
    errand.run(price=PRICE)
    server.end()
    server.refuse = lambda step: error(404) if step == "download" else None
    errand.run(price=PRICE)

    assert errand.run(price=PRICE).failed == 6
    assert json.loads((errand.folder / "unstored.json").read_text())["usd"] >= server.bill(2, 10)
    errand.run(price=PRICE)
    assert server.sizes == [6, 6]


@pytest.mark.parametrize(("step", "status"), [("retrieve", 404), ("retrieve", 401), ("download", 500)])
def test_a_batch_that_cannot_be_reached_is_not_given_up(errand, server, step, status):
    errand.run()
    server.end()
    server.refuse = lambda name: error(status) if name == step else None
    assert "could not be collected" in errand.run(batch=False).stopped

    server.refuse = lambda name: None
    assert errand.run().is_complete
    errand.assert_done_once(server)


def test_batches_keep_to_the_limits_on_requests_and_bytes(errand, server, wire, monkeypatch):
    monkeypatch.setattr(BATCH_APIS[wire], "most_requests", 4)
    errand.run()
    assert server.sizes == [4, 2]

    limit = server.batches[1].size + 50
    monkeypatch.setattr(BATCH_APIS[wire], "most_bytes", limit)
    errand.size = 11
    errand.run()
    assert server.sizes[2:] == [2, 2, 1]
    assert max(batch.size for batch in server.batches[2:]) <= limit

    server.end()
    assert errand.run().is_complete
    errand.assert_done_once(server)


def test_a_batch_that_a_proxy_finds_too_large_is_halved(errand, server):
    server.most_bytes = 2000
    errand.run()
    assert server.sizes == [3, 3]


def test_a_refused_batch_stops_the_run_and_holds_nothing(errand, server):
    server.refuse = once("create", error(402))
    progress = errand.run()
    assert "credit is spent" in progress.stopped
    assert not progress.is_deferred
    assert not list(errand.folder.glob("batches/*"))

    server.refuse = once("create", error(429))
    assert errand.run().is_deferred
    assert server.sizes == [6]


@pytest.mark.parametrize("has_arrived", [True, False])
def test_after_a_servers_error_the_batch_is_looked_for_among_other_peoples(errand, server, wire, has_arrived):
    for _ in range(3):
        server.add_foreign(wire, 6)
    setattr(server, "garble" if has_arrived else "refuse", once("create", error(502)))
    assert "checks whether it arrived" in errand.run().stopped
    assert server.calls.count("create") == 1

    for size in (6, 5, 6):
        server.add_foreign(wire, size)
    waits_for_others = wire == "messages" and not has_arrived  # they cannot be told from ours until they end
    for _ in range(2 if waits_for_others else 1):
        assert errand.run().is_deferred
        server.end()
    assert errand.run().is_complete
    assert server.sizes == [6]
    errand.assert_done_once(server)


def test_a_batch_that_is_listed_late_is_waited_for(errand, server):
    server.garble = once("create", error(504))
    errand.run()
    server.batches[0].hidden_for = 3
    assert errand.run(batch=False).is_deferred
    assert list(server.paid.values()) == [1] * 6


def test_a_batch_in_doubt_is_not_looked_for_at_another_address(errand, server):
    server.garble = once("create", error(504))
    errand.run()
    errand.url = server.url.replace("/v1", "/elsewhere/v1")
    assert "use the key and address that it was sent with" in errand.run().stopped


def test_damaged_cases_are_named(errand, server):
    errand.run()
    server.end()
    [cases] = errand.folder.glob("batches/*.gz")
    cases.write_bytes(cases.read_bytes()[:60])
    with pytest.raises(InputError, match="missing or damaged, so batch batch_0 cannot be collected"):
        errand.run()


@pytest.mark.parametrize("max_tokens", [None, 300])
def test_the_cap_holds_though_every_reply_is_long_and_every_prompt_counts_double(errand, server, max_tokens):
    server.behave = lambda request: Say(calls=obey(request).calls, prompt_tokens=request.size // 2, output_tokens=300)
    errand.size, errand.max_tokens = 40, max_tokens
    cap = 0.03
    for _ in range(12):
        progress = errand.run(price=PRICE, max_cost=cap)
        server.end()

    assert "--max-cost" in progress.stopped
    assert len(server.batches) > 1
    assert errand.cost == pytest.approx(server.bill(2, 10))
    assert errand.cost <= cap
    sets_little_aside = max_tokens or errand.model.startswith("openai")
    assert errand.cost > (0.8 if sets_little_aside else 0.2) * cap


@pytest.mark.parametrize("first_price", [PRICE, None])
def test_an_open_batch_counts_against_the_cap_of_any_later_command(errand, server, first_price):
    errand.max_tokens = 100
    errand.run(price=first_price)
    errand.size = 7
    for batch in (True, False):
        assert "--max-cost" in errand.run(batch, price=PRICE, max_cost=0.007).stopped
    assert len(server.paid) == 6

    server.end()
    assert errand.run(batch=False, price=PRICE, max_cost=0.007).is_complete
