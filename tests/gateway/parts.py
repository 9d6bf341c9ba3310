"""Servers to put behind a gateway, and a gateway in the test's own process."""

import asyncio
import socket
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
import uvicorn
from mcp import Client, types
from mcp.server.lowlevel import Server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ResourceUpdated, ToolsListChanged
from mcp.shared.exceptions import MCPError

from tests.helpers import read_lines, write
from toolbench.gateway.config import load_config
from toolbench.gateway.hub import Hub
from toolbench.gateway.pipes import MessagePipe
from toolbench.gateway.server import GatewayServer

PARAMETERS = {"acme": "q", "bolt": "text", "cord": "query"}
SCHEMA = {"properties": {"query": {"type": "string"}, "count": {"type": "integer"}}, "required": ["query"]}
EVERY_CONTENT = [
    {"type": "text", "text": "δ", "annotations": {"priority": 0.5}},
    {"type": "image", "data": "AA==", "mimeType": "image/png"},
    {"type": "audio", "data": "AA==", "mimeType": "audio/wav"},
    {"type": "resource_link", "uri": "tide://unlisted", "name": "link"},
    {"type": "resource", "resource": {"uri": "tide://inline", "blob": "AA=="}},
]


def older(name, *switches):
    script = Path(__file__).with_name("older_server.py")
    return {"command": sys.executable, "args": ["-IS", str(script), name, PARAMETERS[name], *switches]}


def gateway_file(servers=("acme", "bolt"), weights=None, **group):
    """Every server's `search` is in the group web_search."""
    if not isinstance(servers, dict):
        servers = {name: older(name) for name in servers}
    members = [
        {"tool": f"{name}/search", "weight": (weights or {}).get(name, 1), "arguments": {"query": PARAMETERS[name]}}
        for name in servers
    ]
    members[0]["arguments"]["count"] = "limit"
    web_search = {"description": "Searches the web.", "parameters": SCHEMA, "members": members, **group}
    return {"format": 1, "mcpServers": servers, "groups": {"web_search": web_search}}


@asynccontextmanager
async def gateway(file):
    hub = Hub(load_config(write("gateway.json", file)))
    async with hub.running(start_timeout=60):
        yield GatewayServer(hub, has_one_client=False)


@asynccontextmanager
async def pipe_to(server):
    """A client's streams, over a socket as on stdio."""
    near, far = [await asyncio.open_connection(sock=end) for end in socket.socketpair()]
    own, servers = MessagePipe(*near), MessagePipe(*far)
    serving = asyncio.create_task(server.serve_streams(servers, servers))
    try:
        yield own, own
    finally:
        near[1].close()
        await serving
        far[1].close()


@asynccontextmanager
async def client_of(file, **options):
    async with gateway(file) as server, Client(pipe_to(server), cache=None, **options) as client:
        yield client


def run(test):
    asyncio.run(asyncio.wait_for(test(), 120))


async def search(client, query="x", **more):
    result = await client.call_tool("web_search", {"query": query, **more})
    return ("error: " if result.is_error else "") + result.content[0].text


async def names(client):
    return [tool.name for tool in (await client.list_tools()).tools]


async def until(condition):
    with anyio.fail_after(60):
        while not (await said if asyncio.iscoroutine(said := condition()) else said):
            await anyio.sleep(0.01)


def calls_to(name):
    path = Path(f"{name}.calls")
    return read_lines(path) if path.exists() else []


class ModernServer:
    """The SDK's own server, over HTTP, with something of everything."""

    def __init__(self, name="cord"):
        self.name = name
        self.tools = ["search", "everything", "slow", "touch"]
        self.headers = []
        self.cancelled = anyio.Event()
        self.bus = InMemorySubscriptionBus()
        self.port = 0

    @property
    def entry(self):
        return {"url": f"http://127.0.0.1:{self.port}/mcp", "headers": {"X-Key": "${TIDE_KEY:-upstream-key-123}"}}

    @asynccontextmanager
    async def serving(self):
        listen = ListenHandler(self.bus)
        server = Server(
            self.name,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            on_list_prompts=self._list_prompts,
            on_get_prompt=self._get_prompt,
            on_list_resources=self._list_resources,
            on_read_resource=self._read_resource,
            on_completion=self._complete,
            on_subscriptions_listen=listen,
        )
        web = uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_config=None, timeout_graceful_shutdown=1))
        with socket.create_server(("127.0.0.1", self.port)) as listener:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.port = listener.getsockname()[1]
            task = asyncio.create_task(web._serve([listener]))  # without its signal handlers
            try:
                yield self
            finally:
                listen.close()
                web.should_exit = True
                await task

    async def _list_tools(self, context, params):
        properties = {"query": {"type": "string", "x-mcp-header": "Query"}, "limit": {"type": "integer"}}
        schema = {"type": "object", "properties": properties}
        return types.ListToolsResult(tools=[types.Tool(name=name, input_schema=schema) for name in self.tools])

    async def _call_tool(self, context, params):
        self.headers.append(dict(context.request.headers))
        query = (params.arguments or {}).get("query")
        if params.name == "everything":
            meta = {"seen": params.meta.get("trace")}
            result = {"content": EVERY_CONTENT, "structuredContent": {"a": None}, "isError": True, "_meta": meta}
            return {"resultType": "complete", **result}
        if params.name == "slow":
            await context.session.report_progress(1, 2, "half")
            try:
                await anyio.sleep_forever()
            finally:
                self.cancelled.set()
        if params.name == "touch":
            self.tools.append("sprout")
            await self.bus.publish(ToolsListChanged())
            await self.bus.publish(ResourceUpdated("tide://today"))
        if query == "ask" and not params.input_responses:
            schema = {"type": "object", "properties": {"word": {"type": "string"}}}
            question = types.ElicitRequestFormParams(message=self.name, requested_schema=schema)
            return types.InputRequiredResult(
                input_requests={"w": types.ElicitRequest(params=question)}, request_state=f"of {self.name}"
            )
        if query == "ask":
            assert params.request_state == f"of {self.name}"
            query = f"heard {params.input_responses['w'].content['word']}"
        return types.CallToolResult(content=[types.TextContent(text=f"{self.name} {query}")])

    async def _list_prompts(self, context, params):
        return types.ListPromptsResult(prompts=[types.Prompt(name="brief")])

    async def _get_prompt(self, context, params):
        said = types.TextContent(text=f"{self.name} {params.name} {params.arguments}")
        return types.GetPromptResult(messages=[types.PromptMessage(role="user", content=said)])

    async def _list_resources(self, context, params):
        return types.ListResourcesResult(resources=[types.Resource(name="today", uri="tide://today")])

    async def _read_resource(self, context, params):
        if not params.uri.startswith("tide://"):
            raise MCPError(types.INVALID_PARAMS, "No such tide")
        return types.ReadResourceResult(contents=[types.TextResourceContents(uri=params.uri, text="high")])

    async def _complete(self, context, params):
        return types.CompleteResult(completion=types.Completion(values=[params.argument.value + "est"]))
