"""All that is not routing, between clients and servers of both eras of MCP."""

import asyncio
import warnings

import anyio
import pytest
from mcp import Client, types
from mcp.shared.exceptions import MCPError

from tests.gateway.parts import (
    EVERY_CONTENT,
    ModernServer,
    calls_to,
    client_of,
    gateway,
    gateway_file,
    names,
    older,
    run,
    search,
    until,
)

MODES = pytest.mark.parametrize("mode", ["auto", "legacy"])


async def echo_the_asker(context, params):
    return types.ElicitResult(action="accept", content={"word": params.message})


def both(cord):
    return gateway_file({"acme": older("acme"), "cord": cord.entry})


@MODES
def test_results_prompts_resources_progress_and_cancellation_pass(mode):
    async def test():
        async with ModernServer().serving() as cord, client_of(both(cord), mode=mode) as client:
            result = await client.call_tool("everything", meta={"trace": "t1"})
            as_sent = result.model_dump(by_alias=True, exclude_none=True)
            assert as_sent["content"] == EVERY_CONTENT
            assert (result.structured_content, result.is_error, result.meta["seen"]) == ({"a": None}, True, "t1")

            assert [prompt.name for prompt in (await client.list_prompts()).prompts] == ["brief"]
            prompt = await client.get_prompt("brief", {"port": "Cork"})
            assert prompt.messages[0].content.text == "cord brief {'port': 'Cork'}"
            completed = await client.complete(types.PromptReference(name="brief"), {"name": "port", "value": "Br"})
            assert completed.completion.values == ["Brest"]

            assert [each.uri for each in (await client.list_resources()).resources] == ["tide://today"]
            assert (await client.read_resource("tide://unlisted")).contents[0].text == "high"
            with pytest.raises(MCPError, match="No such tide"):
                await client.read_resource("moon://phase")
            with pytest.raises(MCPError, match="Unknown tool: search"):
                await client.call_tool("search")

            progress = []

            async def note(*report):
                progress.append(report)

            async with anyio.create_task_group() as calls:
                calls.start_soon(lambda: client.call_tool("slow", progress_callback=note))
                calls.start_soon(lambda: search(client, "hang", count=1))
                await until(lambda: progress and calls_to("acme"))
                calls.cancel_scope.cancel()
            assert progress == [(1, 2, "half")]
            await cord.cancelled.wait()
            await until(lambda: "cancelled" in calls_to("acme"))

    run(test)


@MODES
def test_an_answer_reaches_the_member_that_asked(mode):
    async def test():
        options = {"mode": mode, "elicitation_callback": echo_the_asker}
        async with ModernServer().serving() as cord, client_of(both(cord), **options) as client:
            answers = [await search(client, "ask") for _ in range(6)]
            assert sorted(answers) == ["acme heard acme"] * 3 + ["cord heard cord"] * 3

    run(test)


def test_an_older_servers_question_is_not_shown_to_another_client():
    async def test():
        options = {"mode": "legacy", "elicitation_callback": echo_the_asker}
        async with (
            gateway(gateway_file(["acme"])) as server,
            Client(server, **options) as one,
            Client(server, **options) as other,
        ):
            waiting = asyncio.create_task(search(other, "hang"))
            await until(lambda: calls_to("acme"))
            assert await search(one, "ask") == "no answer"
            waiting.cancel()

    run(test)


def test_changes_reach_a_modern_client():
    async def test():
        async with (
            ModernServer().serving() as cord,
            client_of(both(cord)) as client,
            client.listen(tools_list_changed=True, resource_subscriptions=["tide://today"]) as events,
        ):
            await until(lambda: len(cord.bus._listeners) == 2)
            await client.call_tool("touch")
            kinds = {type(await anext(events)).__name__ for _ in range(2)}
            assert kinds == {"ToolsListChanged", "ResourceUpdated"}
            assert "sprout" in await names(client)

            await client.call_tool("acme_grow")
            await anext(events)
            assert {"acme_sprout", "cord_sprout"} <= set(await names(client))

    run(test)


def test_changes_reach_an_older_client():
    async def test():
        heard = set()

        async def note(message):
            heard.add(message.method)

        options = {"mode": "legacy", "message_handler": note}
        async with ModernServer().serving() as cord, client_of(both(cord), **options) as client:
            with warnings.catch_warnings(action="ignore"):
                await client.subscribe_resource("tide://today")
            await until(lambda: len(cord.bus._listeners) == 2)
            await client.call_tool("touch")
            await until(lambda: heard == {"notifications/tools/list_changed", "notifications/resources/updated"})

    run(test)
