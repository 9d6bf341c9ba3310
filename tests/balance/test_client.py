"""Every way in which the real SDKs send tools is balanced and has its calls counted, or says that it is not."""

import asyncio
import contextvars
import copy
import gc
import inspect
import pickle
from collections import Counter
from types import SimpleNamespace

import anthropic
import openai
import pytest

from tests import streams
from tests.balance.test_balancer import ASK, tools
from tests.server import error
from toolbench.balance import Balancer, wrap

KINDS = {"chat": (openai.OpenAI, openai.AsyncOpenAI), "messages": (anthropic.Anthropic, anthropic.AsyncAnthropic)}
KINDS["responses"] = KINDS["chat"]


@pytest.fixture
def balancer(server):
    server.behave = streams.persistent
    return Balancer([["a", "b"]])


def connect(server, wire, is_async=False):
    url = server.url.removesuffix("/v1") if wire == "messages" else server.url
    return KINDS[wire][is_async](api_key="k", base_url=url, max_retries=0)


def resource(client, wire):
    return client.chat.completions if wire == "chat" else getattr(client, wire)


def request_for(wire, names="ab"):
    history = {"chat": {"messages": ASK}, "responses": {"input": ASK}, "messages": {"messages": ASK, "max_tokens": 9}}
    return {"model": "m", "tools": tools(*names, wire=wire), **history[wire]}


PATHS = {
    "create": lambda client, wire, **asked: resource(client, wire).create(**asked),
    "create a stream": lambda client, wire, **asked: resource(client, wire).create(**asked, stream=True),
    "stream": lambda client, wire, **asked: resource(client, wire).stream(**asked),
    "raw": lambda client, wire, **asked: resource(client, wire).with_raw_response.create(**asked),
    "raw stream": lambda client, wire, **asked: resource(client.with_raw_response, wire).create(**asked, stream=True),
    "streamed body": lambda client, wire, **asked: resource(client.with_streaming_response, wire).create(**asked),
    "streamed events": lambda client, wire, **asked: resource(client, wire).with_streaming_response.create(
        **asked, stream=True
    ),
}


async def finish(reply):
    """Do what a caller would with any kind of reply. Gives the types that it met on the way."""
    if inspect.isawaitable(reply):
        return await finish(await reply)
    if hasattr(reply, "http_response"):
        return [type(reply), *await finish(reply.parse())]
    if hasattr(reply, "model_dump"):
        return [type(reply)]
    if hasattr(reply, "__aiter__"):
        return [type(reply)] + [type(event) async for event in reply]
    if hasattr(reply, "__iter__"):
        return [type(reply), *map(type, reply)]
    return None


async def use(reply, is_async):
    if met := await finish(reply):
        return met
    if is_async:
        async with reply as entered:
            return await finish(entered)
    with reply as entered:
        return await finish(entered)


@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
def test_each_path_is_balanced_and_counted_and_gives_the_sdks_own_objects(server, wire, is_async, caplog):
    server.behave = streams.persistent
    asked = request_for(wire)
    if wire == "chat":
        for tool in asked["tools"]:
            tool["function"]["strict"] = True

    async def try_each():
        client = connect(server, wire, is_async)
        for path, send in PATHS.items():
            balancer = Balancer([["a", "b"]])
            unwrapped = await use(send(client, wire, **asked), is_async)
            for _ in range(2):
                assert await use(send(wrap(client, balancer), wire, **asked), is_async) == unwrapped, path
            assert sorted(request.tools for request in server.requests[-2:]) == [["a"], ["b"]], path
            assert balancer.calls == {"a": 1, "b": 1}, path

        await finish(client.close())

    asyncio.run(try_each())
    assert "toolbench.mitigation" not in caplog.text


@pytest.mark.parametrize("stream", [False, True])
def test_anthropics_tool_runner_goes_on_to_a_sibling(server, balancer, stream):
    @anthropic.beta_tool
    def a(query: str) -> str:
        """Searches."""
        raise RuntimeError("503")

    @anthropic.beta_tool
    def b(query: str) -> str:
        """Searches."""
        return "found"

    client = wrap(connect(server, "messages"), balancer).with_middleware()
    for _ in range(2):
        client.beta.messages.tool_runner(
            model="m", max_tokens=9, messages=ASK, tools=[a, b], stream=stream
        ).until_done()

    assert [request.tools for request in server.requests].count(["b", "a"]) >= 1
    assert all(len(request.tools) == 1 for request in server.requests if len(request.turns) == 1)
    assert balancer.calls["b"] == 2


@pytest.mark.parametrize("is_async", [False, True])
def test_a_body_that_is_posted_is_balanced(server, balancer, is_async):
    async def post_twice():
        client = wrap(connect(server, "chat", is_async), balancer)
        for _ in range(2):
            await finish(client.post("/chat/completions", body=request_for("chat"), cast_to=object))
        await finish(client.close())

    asyncio.run(post_twice())
    assert balancer.calls == {"a": 1, "b": 1}


def test_the_older_functions_are_balanced(server, balancer):
    server.behave = streams.reply
    client = wrap(connect(server, "chat"), balancer)
    for choice in ("auto", "auto", {"name": "a"}):
        client.chat.completions.create(
            model="m", messages=ASK, functions=tools("a", "b", wire="messages"), function_call=choice
        )

    sent = ["".join(function["name"] for function in request.body["functions"]) for request in server.requests]
    assert (sorted(sent[:2]), sent[2]) == (["a", "b"], "ab")


@pytest.mark.parametrize(
    ("wire", "extra", "named"),
    [
        ("responses", {"previous_response_id": "r"}, "previous_response_id"),
        ("responses", {"conversation": "c"}, "conversation"),
        ("responses", {"tool_choice": {"type": "allowed_tools", "mode": "auto", "tools": []}}, "allowed_tools"),
        ("chat", {"tools": [], "extra_body": {"tools": tools("a", "b")}}, "extra_body"),
    ],
)
def test_a_request_that_cannot_be_balanced_says_so_once(server, balancer, caplog, wire, extra, named):
    client = wrap(connect(server, wire), balancer)
    for _ in range(2):
        resource(client, wire).create(**request_for(wire) | extra)

    assert [request.tools for request in server.requests] == [["a", "b"]] * 2
    [warning] = caplog.messages
    assert named in warning


def test_a_path_or_an_object_that_cannot_be_balanced_says_so(server, balancer, caplog):
    client = wrap(connect(server, "messages"), balancer)
    client.messages.create(**request_for("messages"))
    assert client.messages.batches
    assert client.beta.messages.thread
    wrap(SimpleNamespace(invoke=print), balancer)
    assert [message.split()[3] for message in caplog.messages] == ["`batches`", "`thread`", "SimpleNamespace"]


def test_a_wrapped_client_that_nothing_used_says_so(server, caplog):
    wrap(connect(server, "chat"), Balancer([["a", "b"]]))
    gc.collect()
    assert "No request went through a wrapped client" in caplog.text


def test_a_conversation_is_named_by_a_value_or_a_function(server, balancer):
    server.behave = streams.reply
    current = contextvars.ContextVar("conversation")
    client = wrap(connect(server, "chat"), balancer, conversation=current.get)
    for name in "xyxy":
        current.set(name)
        client.chat.completions.create(**request_for("chat"))
    wrap(client, balancer, conversation="x").chat.completions.create(**request_for("chat"))

    first, second, *later = [request.tools for request in server.requests]
    assert (first != second, later) == (True, [first, second, first])


def test_chats_that_all_open_alike_share_the_calls(server):
    server.behave = lambda request: streams.reply(request, request.tools[0] if len(request.turns) > 1 else None)
    balancer = Balancer([["a", "b", "c"]], per="conversation")
    client = wrap(connect(server, "chat"), balancer)
    opening = [{"role": "user", "content": "hi"}]
    for _ in range(12):
        for messages in (opening, [*opening, {"role": "assistant", "content": "Hello."}, *ASK]):
            client.chat.completions.create(**request_for("chat", "abc") | {"messages": messages})

    offered = [request.tools for request in server.requests]
    assert (balancer.calls, offered[::2]) == ({"a": 4, "b": 4, "c": 4}, offered[1::2])


def test_a_call_that_wrap_saw_is_not_counted_again_by_record(server, balancer):
    reply = wrap(connect(server, "chat"), balancer).chat.completions.create(**request_for("chat"))
    name = reply.choices[0].message.tool_calls[0].function.name
    balancer.record(name, ok=False)
    assert balancer.calls == {name: 1}


def test_the_providers_error_reaches_the_caller(server, balancer):
    server.behave = lambda request: error(400)
    with pytest.raises(openai.BadRequestError):
        wrap(connect(server, "chat"), balancer).chat.completions.create(**request_for("chat"))


def test_copies_of_a_wrapped_client_share_its_balancer(server, balancer):
    client = wrap(connect(server, "chat"), balancer)
    for each in (copy.copy(client), copy.deepcopy(client)):
        each.chat.completions.create(**request_for("chat"))
    assert Counter(request.tools[0] for request in server.requests) == balancer.calls == {"a": 1, "b": 1}

    thawed = pickle.loads(pickle.dumps(wrap(SimpleNamespace(create=dict), balancer)))
    assert len(thawed.create(**request_for("chat"))["tools"]) == 1
