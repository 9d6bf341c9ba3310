"""A group's calls, through the SDK's client, to real server processes."""

import asyncio
from collections import Counter
from pathlib import Path

import pytest
from mcp.shared.exceptions import MCPError

from tests.gateway.parts import ModernServer, calls_to, client_of, gateway_file, names, older, run, search, until
from tests.helpers import read_lines, write
from toolbench.gateway import pipes, upstream


@pytest.fixture(autouse=True)
def quick_reconnection(monkeypatch):
    monkeypatch.setattr(upstream, "FIRST_PAUSE", 0.01)
    monkeypatch.setattr(upstream, "LONGEST_PAUSE", 0.1)


def test_calls_follow_the_weights_in_each_members_own_words_and_the_log_holds_no_argument():
    async def test():
        servers = {"acme": older("acme", "-f"), "bolt": older("bolt", "-c")}
        async with client_of(gateway_file(servers, weights={"acme": 3})) as client:
            assert await names(client) == ["web_search", "acme_status", "acme_grow", "bolt_status", "bolt_grow"]
            answers = await asyncio.gather(*(search(client, "tides") for _ in range(40)))
            assert Counter(answers) == {"acme tides": 30, "bolt tides": 10}

            assert {await search(client, "tides", count=2) for _ in range(4)} == {"acme tides"}
            assert "does not take page" in await search(client, page=2)
            assert await search(client, None) == "error: web_search needs query."
            assert (await client.call_tool("bolt_status")).content[0].text == "bolt"

    run(test)
    assert calls_to("acme")[-1]["arguments"] == {"q": "tides", "limit": 2}
    assert "tides" not in Path("gateway.log.jsonl").read_text()


@pytest.mark.parametrize("retry", [True, False])
@pytest.mark.parametrize("fault", ["die", "hang", "fail"])
def test_a_fault_in_mid_run_loses_no_retryable_call_and_repeats_no_other(fault, retry):
    async def test():
        async with client_of(gateway_file(retry=retry, timeout=1 if fault == "hang" else 60)) as client:
            answers.extend([await search(client, f"call {number}") for number in range(4)])
            write("acme.mode", fault)
            answers.extend(await asyncio.gather(*(search(client, f"call {number}") for number in range(4, 12))))
            answers.extend([await search(client, f"call {number}") for number in range(12, 30)])

    answers = []
    run(test)

    received = [call for call in calls_to("acme") + calls_to("bolt") if call != "cancelled"]
    sends = Counter(query for call in received for query in call["arguments"].values())
    failed = [answer for answer in answers if answer.startswith("error")]
    if retry:
        assert not failed
        assert max(sends.values()) == 2
    else:
        assert 1 <= len(failed) <= 5
        assert max(sends.values()) == 1
    assert answers[-10:] == [f"bolt call {number}" for number in range(20, 30)]


def test_bad_arguments_get_a_members_own_error_and_rest_no_one():
    async def test():
        async with client_of(gateway_file(retry=True)) as client:
            assert {await search(client, "bad") for _ in range(8)} == {"error: acme bad", "error: bolt bad"}
            assert {await search(client) for _ in range(4)} == {"acme x", "bolt x"}

    run(test)


def test_a_servers_faulty_line_leaves_no_call_waiting():
    async def test():
        async with client_of(gateway_file(["acme"])) as client:
            assert await search(client, "cut") == "half an emoji: \ufffd"
            with pytest.raises(MCPError, match="Not a valid JSON-RPC message"):
                await search(client, "garble")

    run(test)


def test_a_server_that_has_stopped_answering_is_started_again(monkeypatch):
    monkeypatch.setattr(upstream, "PULSE_TIMEOUT", 0.1)
    monkeypatch.setattr(pipes, "_GRACE", 0.05)

    async def is_answered(client):
        return await search(client) == "acme x"

    async def test():
        async with client_of(gateway_file(["acme"], timeout=0.5)) as client:
            assert "did not answer in time" in await search(client, "freeze")
            await asyncio.sleep(0.2)
            await until(lambda: is_answered(client))

    run(test)


def test_a_server_that_is_dead_at_start_takes_only_its_tools_away_until_it_is_back():
    async def has_acme(client):
        return "acme_grow" in await names(client)

    async def test():
        write("acme.mode", "dead")
        async with client_of(gateway_file()) as client:
            assert await names(client) == ["web_search", "status", "bolt_grow"]
            assert {await search(client) for _ in range(10)} == {"bolt x"}

            write("acme.mode", "ok")
            await until(lambda: has_acme(client))
            assert Counter([await search(client) for _ in range(6)]) == {"acme x": 3, "bolt x": 3}

    run(test)


def test_a_call_that_reached_no_server_goes_to_a_sibling_even_without_retry():
    async def answers_from_cord(client):
        return await search(client) == "cord x"

    async def test():
        cord = ModernServer()
        serving = cord.serving()
        await serving.__aenter__()
        async with client_of(gateway_file({"acme": older("acme"), "cord": cord.entry})) as client:
            await serving.__aexit__(None, None, None)
            assert {await search(client) for _ in range(4)} == {"acme x"}
            async with cord.serving():
                await until(lambda: answers_from_cord(client))

    run(test)
    outcomes = {attempt["outcome"] for call in read_lines(Path("gateway.log.jsonl")) for attempt in call["tries"]}
    assert outcomes <= {"ok", "unreached"}


def test_a_member_whose_schema_changes_is_set_aside_and_the_group_stays(caplog):
    async def test():
        async with client_of(gateway_file()) as client:
            before = (await client.list_tools()).tools[0]
            write("acme.mode", "renamed")
            await client.call_tool("acme_grow")
            await until(lambda: "acme/search has no parameter q; it has renamed, limit" in caplog.text)
            assert {await search(client) for _ in range(4)} == {"bolt x"}
            assert (await client.list_tools()).tools[0] == before

    run(test)
