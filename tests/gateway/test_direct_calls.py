"""Calls on stdio that go past the SDK, with the SDK's own handling of the first call as the oracle."""

import asyncio

import pytest
from mcp import types

from tests.gateway.parts import calls_to, gateway, gateway_file, pipe_to, run, until
from toolbench.gateway.inbound_calls import InboundCalls

MODERN = {types.PROTOCOL_VERSION_META_KEY: "2026-07-28", types.CLIENT_CAPABILITIES_META_KEY: {}}
HANDSHAKE = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
ENVELOPES = pytest.mark.parametrize("envelope", [MODERN, {}], ids=["modern", "older"])


def searching(query, envelope, **meta):
    return {"name": "web_search", "arguments": {"query": query}, "_meta": envelope | meta}


async def exchange(pipe, method, params, request_id="r"):
    """Every message up to the answer, as it was on the wire."""
    pipe.post({"id": request_id, "method": method, "params": params})
    heard = []
    while not heard or "id" not in heard[-1]:
        item = await anext(pipe)
        heard.append(item.message.model_dump(by_alias=True, exclude_unset=True))
    return heard


async def greet(pipe, envelope):
    if not envelope:
        await exchange(pipe, "initialize", HANDSHAKE)
        pipe.post({"method": "notifications/initialized"})
    await exchange(pipe, "tools/call", searching("first", envelope))


@ENVELOPES
def test_every_call_is_answered_as_the_sdk_answers_it(envelope, monkeypatch):
    calls = [
        *(searching(query, envelope) for query in ("δ", "bad", "refuse", "garble", "cut", "steps", None, "odd")),
        searching("steps", envelope, progressToken="p"),
        searching("x", envelope, progressToken=True),
        searching("x", {} if envelope else MODERN),
        searching("x", envelope) | {"name": "unknown"},
        searching("x", envelope) | {"name": 5},
        searching("x", envelope) | {"arguments": ["x"]},
        {"name": "status", "_meta": envelope},
        {"_meta": envelope},
    ]
    served = []
    serve = InboundCalls._serve
    monkeypatch.setattr(InboundCalls, "_serve", lambda *arguments: served.append(1) or serve(*arguments))

    async def answers():
        async with gateway(gateway_file(["acme"])) as server, pipe_to(server) as (pipe, _):
            await greet(pipe, envelope)
            return [await exchange(pipe, "tools/call", call) for call in calls]

    async def test():
        direct = await answers()
        assert len(served) == 11
        monkeypatch.setattr(InboundCalls, "note_accepted", lambda *_: None)
        assert direct == await answers()
        assert len(served) == 11

        assert direct[2][0]["error"] == {"code": -32602, "message": "Refused", "data": {"why": None}}
        assert [message["params"]["progress"] for message in direct[8][:-1]] == [1, 2]

    run(test)


@ENVELOPES
def test_a_cancelled_call_is_cancelled_at_its_server_and_never_answered(envelope):
    async def test():
        async with gateway(gateway_file(["acme"])) as server, pipe_to(server) as (pipe, _):
            await greet(pipe, envelope)
            for number in (7, 8):
                pipe.post({"id": number, "method": "tools/call", "params": searching("hang", envelope)})
            await until(lambda: len(calls_to("acme")) == 3)

            pipe.post({"method": "notifications/cancelled", "params": {"requestId": 7}})
            await until(lambda: "cancelled" in calls_to("acme"))
            (answer,) = await exchange(pipe, "tools/call", searching("x", envelope), request_id=9)
            assert (answer["id"], calls_to("acme").count("cancelled")) == (9, 1)

        assert calls_to("acme").count("cancelled") == 2  # the client has left
        assert not [task for task in asyncio.all_tasks() if "InboundCalls" in repr(task)]

    run(test)
