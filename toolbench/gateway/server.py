"""The gateway as its clients see it, on the SDK's server, which speaks every revision of MCP."""

from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Any, get_args

import anyio
import mcp_types as types
from mcp.server.caching import CacheableMethod, CacheHint
from mcp.server.lowlevel.server import NotificationOptions, Server
from mcp.server.models import InitializationOptions
from mcp.server.subscriptions import ListenHandler
from mcp.shared.exceptions import MCPError
from mcp.shared.subscriptions import ResourceUpdated, ServerEvent, event_to_notification
from pydantic import BaseModel

from toolbench.core.types import Json
from toolbench.gateway.caller import BackChannel, Caller, RequestContext
from toolbench.gateway.hub import Hub
from toolbench.gateway.inbound_calls import InboundCalls
from toolbench.gateway.link import IDENTITY
from toolbench.gateway.lists import LIST_KINDS, ListKind, for_older_client
from toolbench.gateway.paused import PausedCalls
from toolbench.gateway.pipes import MessagePipe
from toolbench.gateway.relay import NoAnswerError

_Handler = Callable[[Json, Caller], Coroutine[Any, Any, Json]]
_BACKLOG = 1000  # notifications for a client that is not reading


class _Unparsed(BaseModel):
    """The SDK has checked the request by now, and it is passed on as it came."""


@dataclass
class _OlderClient:
    """What a client of the revisions with a handshake has asked for, until it leaves."""

    uris: set[str] = field(default_factory=set)
    log_level: str = "debug"


class GatewayServer(Server[Any]):
    def __init__(self, hub: Hub, has_one_client: bool) -> None:
        super().__init__(
            IDENTITY["name"],
            version=IDENTITY["version"],
            instructions=hub.instructions,
            cache_hints=dict.fromkeys(get_args(CacheableMethod), CacheHint()),
            get_tool_input_schema=hub.input_schema,
        )
        self.middleware.clear()  # its tracing costs time, and no exporter is set up here
        self._hub = hub
        self._has_one_client = has_one_client
        self._paused = PausedCalls()
        self._inbound: InboundCalls | None = None
        self._listen_handler = ListenHandler(hub.bus)
        self._older_clients: dict[int, _OlderClient] = {}
        for upstream in hub.upstreams:
            upstream.askers.has_one_client = has_one_client
        self._add_handlers()

    def create_initialization_options(self, *_: Any, **__: Any) -> InitializationOptions:
        return super().create_initialization_options(NotificationOptions(True, True, True))

    async def serve_streams(self, incoming: Any, outgoing: Any) -> None:
        """Until the one client at their other end leaves."""
        async with AsyncExitStack() as stack:
            if isinstance(incoming, MessagePipe):
                self._inbound = InboundCalls(incoming, partial(self._answer, self._hub.call_tool))
                await stack.enter_async_context(self._inbound.taking())
            await self.run(incoming, outgoing, self.create_initialization_options())

    def _add_handlers(self) -> None:
        for kind in LIST_KINDS:
            self.add_request_handler(kind.method, _Unparsed, partial(self._list, kind))

        forwarded: dict[str, _Handler] = {
            "tools/call": self._hub.call_tool,
            "prompts/get": self._hub.get_prompt,
            "resources/read": self._hub.read_resource,
            "completion/complete": self._hub.complete,
        }
        for method, handler in forwarded.items():
            self.add_request_handler(method, _Unparsed, partial(self._forward, handler))

        self.add_request_handler("subscriptions/listen", types.SubscriptionsListenRequestParams, self._listen)
        self.add_request_handler("resources/subscribe", types.SubscribeRequestParams, self._subscribe)
        self.add_request_handler("resources/unsubscribe", types.UnsubscribeRequestParams, self._unsubscribe)
        self.add_request_handler("logging/setLevel", types.SetLevelRequestParams, self._set_level)
        self.add_notification_handler("notifications/initialized", _Unparsed, self._attend)
        self.add_notification_handler("notifications/roots/list_changed", _Unparsed, self._announce_roots)

    async def _list(self, kind: ListKind, context: RequestContext, _: object) -> Json:
        items = self._hub.listed(kind)
        if not Caller(context).is_modern:
            items = list(map(for_older_client, items))
        return {"resultType": "complete", kind.key: items}

    async def _forward(self, handler: _Handler, context: RequestContext, _: object) -> Json:
        if self._inbound:
            self._inbound.note_accepted(context)
        return await self._answer(handler, dict(context.params or {}), context, None)

    async def _answer(
        self, handler: _Handler, params: Json, context: RequestContext, channel: BackChannel | None
    ) -> Json:
        caller = Caller(context, channel)
        if client := self._older_clients.get(caller.identity):
            caller.log_level = client.log_level

        try:
            if self._paused.is_follow_up(params):
                result = await self._paused.resume(caller, params)
            elif caller.is_modern and caller.capabilities:
                result = await self._paused.run(caller, handler(params, caller))
            else:
                result = await handler(params, caller)
        except NoAnswerError as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from None

        if not caller.is_modern and not isinstance(result.get("structuredContent", {}), dict):
            del result["structuredContent"]  # it takes only objects there, and has the same in `content`
        return {"resultType": "complete", **result}

    async def _listen(self, context: RequestContext, params: types.SubscriptionsListenRequestParams) -> BaseModel:
        for uri in params.notifications.resource_subscriptions or ():
            self._hub.watch(uri)
        return await self._listen_handler(context, params)

    def _older_client(self, context: RequestContext) -> _OlderClient:
        """One that never finished its handshake is not kept."""
        return self._older_clients.get(Caller(context).identity) or _OlderClient()

    async def _subscribe(self, context: RequestContext, params: types.SubscribeRequestParams) -> Json:
        self._older_client(context).uris.add(params.uri)
        self._hub.watch(params.uri)
        return {}

    async def _unsubscribe(self, context: RequestContext, params: types.UnsubscribeRequestParams) -> Json:
        self._older_client(context).uris.discard(params.uri)
        return {}

    async def _set_level(self, context: RequestContext, params: types.SetLevelRequestParams) -> Json:
        self._older_client(context).log_level = params.level
        for upstream in self._hub.upstreams:
            if upstream.askers.only_client:
                upstream.askers.only_client.log_level = params.level
        return {}

    async def _attend(self, context: RequestContext, _: object) -> None:
        """Tells an older client of changes. The SDK cancels it when that client's connection ends."""
        caller = Caller(context)
        if caller.is_modern or caller.identity in self._older_clients:
            return
        identity = caller.identity
        client = self._older_clients[identity] = _OlderClient()
        outbox, events = anyio.create_memory_object_stream[ServerEvent](_BACKLOG)

        def deliver(event: ServerEvent) -> None:
            is_wanted = not isinstance(event, ResourceUpdated) or event.uri in client.uris
            if is_wanted and outbox.statistics().current_buffer_used < _BACKLOG:
                outbox.send_nowait(event)

        unsubscribe = self._hub.bus.subscribe(deliver)
        try:
            if self._has_one_client:
                for upstream in self._hub.upstreams:
                    upstream.askers.only_client = caller
                await self._announce_roots(context, None)
            with outbox, events:
                async for event in events:
                    await context.session.send_notification(event_to_notification(event, {}))
        finally:
            unsubscribe()
            del self._older_clients[identity]

    async def _announce_roots(self, context: RequestContext, _: object) -> None:
        """A server that asked for the roots before the client came asks again. Several clients have no common roots."""
        if not self._has_one_client or "roots" not in Caller(context).capabilities:
            return
        for upstream in self._hub.upstreams:
            if upstream.link and not upstream.link.is_modern:
                await upstream.link.notify("notifications/roots/list_changed")
