"""The code in docs/frameworks.md, in the real frameworks, against a scripted model. Run by `make test-frameworks`."""

import asyncio
import gc
import os
import re
import socket
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import openai
import pytest

from tests import streams
from tests.server import Server

ROOT = Path(__file__).parents[2]
SECTIONS = dict(re.findall(r"^#+ (.*)\n((?:(?!^#+ ).*\n)*)", (ROOT / "docs/frameworks.md").read_text(), re.MULTILINE))
OFFLINE = {
    "OPENAI_API_KEY": "k",
    "ANTHROPIC_API_KEY": "k",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_BLOG_POSTS": "True",
    "no_proxy": "127.0.0.1",
}
NAMES = ("acme_search", "bolt_search")
TOOLS = [{"type": "function", "function": {"name": name, "parameters": {"type": "object"}}} for name in NAMES]
ASK = [{"role": "user", "content": "Tides?"}]
STREAMED_OR_NOT = pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])


def code(section, language="python"):
    return re.search(f"```{language}\n(.*?)```", SECTIONS[section], re.DOTALL)[1]


@pytest.fixture(scope="module")
def model():
    server = Server()
    addresses = {"OPENAI_BASE_URL": server.url, "ANTHROPIC_BASE_URL": server.url.removesuffix("/v1")}
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (OFFLINE | addresses).items():
            patch.setenv(name, value)
        yield server
    server.close()


@pytest.fixture
def server(model):
    model.requests.clear()
    model.behave = streams.persistent
    return model


class Providers:
    """Two search functions, of which the first can be made to fail."""

    def __init__(self):
        self.calls = Counter()
        self.failure = None

    def functions(self):
        def acme_search(query: str) -> str:
            """Searches the web."""
            self.calls["acme_search"] += 1
            if self.failure:
                raise self.failure
            return "found"

        def bolt_search(query: str) -> str:
            """Searches the web."""
            self.calls["bolt_search"] += 1
            return "found"

        return {"acme_search": acme_search, "bolt_search": bolt_search}


async def run_agents_sdk(agent, streamed):
    from agents import Runner

    if not streamed:
        return await Runner.run(agent, "Tides?")
    return [event async for event in Runner.run_streamed(agent, "Tides?").stream_events()]


async def run_langchain(agent, streamed):
    if not streamed:
        return await agent.ainvoke({"messages": ASK})
    return [event async for event in agent.astream({"messages": ASK}, stream_mode="messages")]


async def run_langchain_sync(agent, streamed):
    if not streamed:
        return agent.invoke({"messages": ASK})
    return list(agent.stream({"messages": ASK}, stream_mode="messages"))


async def run_pydantic_ai(agent, streamed):
    if not streamed:
        return await agent.run("Tides?")
    async with agent.run_stream("Tides?") as result:
        return await result.get_output()


# The section, how its agent is run, and a change to its code.
TO_RESPONSES = ('"gpt-4.1-mini"', '"gpt-4.1-mini", use_responses_api=True')
RECIPES = {
    "agents-responses": ("OpenAI Agents SDK", run_agents_sdk, ("", "")),
    "agents-chat": ("OpenAI Agents SDK", run_agents_sdk, ("OpenAIResponsesModel", "OpenAIChatCompletionsModel")),
    "langchain-chat": ("LangChain", run_langchain, ("", "")),
    "langchain-chat-sync": ("LangChain", run_langchain_sync, ("", "")),
    "langchain-responses": ("LangChain", run_langchain, TO_RESPONSES),
    "langchain-responses-sync": ("LangChain", run_langchain_sync, TO_RESPONSES),
    "langchain-anthropic": ("LangChain with Anthropic", run_langchain, ("", "")),
    "langchain-anthropic-sync": ("LangChain with Anthropic", run_langchain_sync, ("", "")),
    "pydantic-chat": ("pydantic-ai", run_pydantic_ai, ("", "")),
    "pydantic-responses": ("pydantic-ai", run_pydantic_ai, ("OpenAIChatModel", "OpenAIResponsesModel")),
}


@STREAMED_OR_NOT
@pytest.mark.parametrize("recipe", RECIPES)
def test_a_recipe_shares_the_calls_and_survives_a_dead_provider(server, recipe, streamed):
    from pydantic_ai import ModelRetry

    section, run, change = RECIPES[recipe]
    providers = Providers()
    names = providers.functions()
    exec(code("Frameworks") + code(section).replace(*change), names)

    async def tasks():
        for _ in range(4):
            await run(names["agent"], streamed)
        assert providers.calls == names["balancer"].calls == dict.fromkeys(NAMES, 2)
        assert {len(request.tools) for request in server.requests} == {1}

        providers.calls.clear()
        providers.failure = ModelRetry("Nope.") if section == "pydantic-ai" else RuntimeError("Nope.")
        for _ in range(10):
            await run(names["agent"], streamed)
        assert providers.calls == {"acme_search": 3, "bolt_search": 10}

    asyncio.run(tasks())
    assert {bool(request.body.get("stream")) for request in server.requests} == {streamed}


def test_langchain_with_only_its_root_client_wrapped_is_warned(server, caplog):
    from langchain_openai import ChatOpenAI

    names = {}
    exec(code("Frameworks"), names)
    chat = ChatOpenAI(model="m", root_client=names["wrap"](openai.OpenAI(), names["balancer"]))
    chat.bind_tools(TOOLS).invoke("Tides?")
    gc.collect()
    assert (server.requests[0].tools, "LangChain needs `client` wrapped" in caplog.text) == (list(NAMES), True)


@STREAMED_OR_NOT
def test_litellm_sends_through_a_wrapped_client(server, streamed):
    import litellm

    names = {}
    exec(code("Frameworks"), names)
    wrap, balancer = names["wrap"], names["balancer"]
    request = {"model": "openai/m", "messages": ASK, "tools": TOOLS, "stream": streamed}

    async def send_async():
        reply = await litellm.acompletion(**request, client=wrap(openai.AsyncOpenAI(), balancer))
        return [event async for event in reply] if streamed else reply

    list(litellm.completion(**request, client=wrap(openai.OpenAI(), balancer)))
    asyncio.run(send_async())
    assert balancer.calls == dict.fromkeys(NAMES, 1)


@pytest.fixture(scope="module")
def proxy(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("proxy")
    (folder / "balancing.py").write_text(code("LiteLLM's proxy"))
    models = f"model_list: [{{model_name: m, litellm_params: {{model: openai/m, api_base: '{model.url}'}}}}]\n"
    (folder / "config.yaml").write_text(models + code("LiteLLM's proxy", "yaml"))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    key = f"sk-{os.urandom(16).hex()}"
    command = [Path(sys.executable).with_name("litellm"), "--config", folder / "config.yaml", "--telemetry", "False"]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    environment = {**os.environ, "PYTHONPATH": str(ROOT), "LITELLM_MASTER_KEY": key}
    with subprocess.Popen(command, cwd=folder, env=environment) as process:
        try:
            client = openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key=key, max_retries=0)
            while not is_up(client):
                assert process.poll() is None
                time.sleep(0.5)
            yield client
        finally:
            process.terminate()


def is_up(client):
    try:
        return bool(client.models.list())
    except openai.APIConnectionError:
        return False


@STREAMED_OR_NOT
def test_the_proxys_hook_shares_the_calls_and_offers_a_sibling(server, proxy, streamed):
    def ask(messages):
        list(proxy.chat.completions.create(model="m", messages=messages, tools=TOOLS, stream=streamed))
        return server.requests[-1].tools

    # Every other request needs no tool, so the calls stay level only if the hook counts them.
    server.behave = lambda request: streams.reply(request, request.tools[0] if request.number % 2 else None)
    called = [ask(ASK) for _ in range(40)][1::2]
    pairs = [sorted(called[start : start + 2]) for start in range(0, 20, 2)]
    assert pairs == [[["acme_search"], ["bolt_search"]]] * 10

    call = {"id": "1", "type": "function", "function": {"name": "acme_search", "arguments": "{}"}}
    failed = [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "Error: 503"},
    ]
    assert ask([*ASK, *failed]) == ["bolt_search", "acme_search"]
