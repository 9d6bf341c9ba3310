"""One connection to a server, in whichever revision of MCP it speaks. Messages pass as plain JSON."""

from contextlib import AsyncExitStack
from typing import Any
from urllib.parse import urlsplit

import httpx2
import mcp_types as types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared import inbound
from mcp.shared.dispatcher import CallOptions, ProgressFnT
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher
from mcp_types.version import LATEST_HANDSHAKE_VERSION, LATEST_MODERN_VERSION

from toolbench.core.store import package_version
from toolbench.core.types import Json
from toolbench.formats.tool_schema import list_at, map_at
from toolbench.formats.tools.mcp_settings import ServerEntry
from toolbench.gateway.caller import Caller
from toolbench.gateway.outbound_calls import OutboundCalls
from toolbench.gateway.pipes import LONGEST_LINE, server_streams

IDENTITY = {"name": "toolbias", "version": package_version()}
MAX_PAGES = 1000

_PROBE_TIMEOUT = 10.0  # seconds; some older servers never answer a method that they do not know
_CONNECT_TIMEOUT = 5.0
_CLIENTS_CAPABILITIES = {"elicitation": {"form": {}, "url": {}}, "sampling": {}, "roots": {"listChanged": True}}
ENVELOPE = (
    types.PROTOCOL_VERSION_META_KEY,
    types.CLIENT_INFO_META_KEY,
    types.CLIENT_CAPABILITIES_META_KEY,
    types.LOG_LEVEL_META_KEY,
)
_OF_ONE_HOP = ("progressToken", *ENVELOPE)


class ProbeCrashedError(Exception):
    """The server went away when it was asked for its revisions, as some older ones do."""


async def open_streams(server: ServerEntry, stack: AsyncExitStack) -> Any:
    """Only the entry's own headers are sent, so nothing of a client's HTTP request can reach the server."""
    if server.command:
        return await stack.enter_async_context(server_streams(server))

    url = server.url or ""
    if server.type == "sse" or (server.type is None and urlsplit(url).path.rstrip("/").endswith("/sse")):
        return await stack.enter_async_context(sse_client(url, headers=server.headers))

    client = httpx2.AsyncClient(
        headers=server.headers,
        timeout=httpx2.Timeout(None, connect=_CONNECT_TIMEOUT),
        limits=httpx2.Limits(max_connections=None),
    )
    await stack.enter_async_context(client)
    transport = streamable_http_client(
        url, http_client=client, max_sse_event_size=LONGEST_LINE, keep_open_on_network_error=True
    )
    return await stack.enter_async_context(transport)


class Link:
    def __init__(self, dispatcher: JSONRPCDispatcher[Any], calls: OutboundCalls | None) -> None:
        self.is_open = True
        self.capabilities: Json = {}
        self.instructions = ""
        self.header_maps: dict[str, dict[tuple[str, ...], str]] = {}  # the arguments of each tool that are headers too
        self._dispatcher = dispatcher
        self._calls = calls
        self._version: str | None = None

    @property
    def is_modern(self) -> bool:
        return self._version == LATEST_MODERN_VERSION

    async def greet(self, may_probe: bool) -> None:
        greeting = await self._discover() if may_probe else None
        if greeting is None:
            try:
                greeting = await self._initialize()
            except MCPError as error:
                # A slow starter has read the probe by now, and keeps to its revision.
                greeting = await self._discover() if error.code == types.UNSUPPORTED_PROTOCOL_VERSION else None
                if greeting is None:
                    raise
        self.capabilities = map_at(greeting, "capabilities")
        self.instructions = str(greeting.get("instructions") or "")

    async def send(
        self, method: str, params: Json, caller: Caller | None = None, on_progress: ProgressFnT | None = None
    ) -> Json:
        params = self._enveloped(params, caller)
        if self._calls and method == "tools/call":
            result = await self._calls.send(params, on_progress)
        else:
            options: CallOptions = {"headers": self._headers(method, params)}
            if on_progress:
                options["on_progress"] = on_progress
            result = await self._dispatcher.send_raw_request(method, params, options)
        map_at(result, "_meta").pop(types.SERVER_INFO_META_KEY, None)
        return result

    def close(self) -> None:
        self.is_open = False
        if self._calls:
            self._calls.end()

    async def notify(self, method: str) -> None:
        headers = {inbound.MCP_PROTOCOL_VERSION_HEADER: self._version or ""}
        await self._dispatcher.notify(method, None, {"headers": headers})

    async def list_all(self, method: str, key: str) -> list[Json]:
        items = []
        cursors: list[object] = [None]
        while len(cursors) <= MAX_PAGES:
            page = await self.send(method, {} if cursors[-1] is None else {"cursor": cursors[-1]})
            items += [item for item in list_at(page, key) if isinstance(item, dict)]
            if page.get("nextCursor") in cursors:
                return items
            cursors.append(page["nextCursor"])
        raise ValueError(f"{method} has more than the limit of {MAX_PAGES:,} pages")

    async def _discover(self) -> Json | None:
        """None if the server is of an older revision."""
        self._version = LATEST_MODERN_VERSION
        params = self._enveloped({}, None)
        headers = self._headers("server/discover", params)
        options: CallOptions = {"headers": headers, "timeout": _PROBE_TIMEOUT, "cancel_on_abandon": False}
        try:
            greeting = await self._dispatcher.send_raw_request("server/discover", params, options)
        except ConnectionClosedError as error:
            if error.__cause__:  # the network's fault
                raise
            raise ProbeCrashedError from error
        except MCPError:
            return None
        return greeting if LATEST_MODERN_VERSION in list_at(greeting, "supportedVersions") else None

    async def _initialize(self) -> Json:
        offer = {
            "protocolVersion": LATEST_HANDSHAKE_VERSION,
            "capabilities": _CLIENTS_CAPABILITIES,
            "clientInfo": IDENTITY,
        }
        greeting = await self._dispatcher.send_raw_request("initialize", offer, {"cancel_on_abandon": False})
        self._version = str(greeting.get("protocolVersion"))
        await self.notify("notifications/initialized")
        return greeting

    def _enveloped(self, params: Json, caller: Caller | None) -> Json:
        """With this hop's envelope in place of the client's."""
        meta = {key: value for key, value in map_at(params, "_meta").items() if key not in _OF_ONE_HOP}
        if self.is_modern:
            meta[types.PROTOCOL_VERSION_META_KEY] = self._version
            meta[types.CLIENT_INFO_META_KEY] = IDENTITY
            meta[types.CLIENT_CAPABILITIES_META_KEY] = caller.capabilities if caller else {}
            if caller and caller.log_level:
                meta[types.LOG_LEVEL_META_KEY] = caller.log_level
        bare = {key: value for key, value in params.items() if key != "_meta"}
        return bare | {"_meta": meta} if meta else bare

    def _headers(self, method: str, params: Json) -> dict[str, str]:
        headers = {inbound.MCP_PROTOCOL_VERSION_HEADER: self._version or ""}
        if not self.is_modern:
            return headers

        headers[inbound.MCP_METHOD_HEADER] = method
        if method in inbound.NAME_BEARING_METHODS:
            name = params[inbound.NAME_BEARING_METHODS[method]]
            headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
        if method == "tools/call" and (header_map := self.header_maps.get(params["name"])):
            headers |= inbound.mcp_param_headers(header_map, map_at(params, "arguments"))
        return headers
