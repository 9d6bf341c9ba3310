"""One of the user's servers: kept connected, with its lists kept current."""

import logging
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, suppress
from typing import Any

import anyio
from anyio.abc import TaskGroup, TaskStatus
from mcp.shared.exceptions import MCPError
from mcp.shared.inbound import x_mcp_header_map
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher
from mcp.shared.subscriptions import ResourceUpdated, ServerEvent, event_from_wire

from toolbench.core.text import shorten
from toolbench.core.types import Json
from toolbench.formats.tool_schema import map_at
from toolbench.formats.tools.client_entry import ConfiguredServer
from toolbench.gateway.askers import Askers
from toolbench.gateway.link import Link, ProbeCrashedError, open_streams
from toolbench.gateway.lists import LIST_KINDS, TOOLS, ListKind, by_id
from toolbench.gateway.outbound_calls import OutboundCalls
from toolbench.gateway.pipes import MessagePipe

# In seconds.
GREETING_TIMEOUT = 120.0
PULSE_TIMEOUT = 10.0
FIRST_PAUSE = 0.25
LONGEST_PAUSE = 30.0
_STEADY = 10.0  # a connection that lasted this long is made again at once

_MOST_WATCHED = 1000  # resources
_LOG = logging.getLogger("toolbench.gateway")


class Upstream:
    """`on_change` is called when it comes or goes or a list changes, and `on_event` when a resource does."""

    def __init__(
        self,
        server: ConfiguredServer,
        on_change: Callable[[], Awaitable[None]],
        on_event: Callable[[ServerEvent], Awaitable[None]],
    ) -> None:
        self.name = server.name
        self.link: Link | None = None  # while it is up
        self.is_connecting = True
        self.was_tried = anyio.Event()  # once the first connection has been made or has failed
        self.lists: dict[ListKind, dict[str, Json]] = {kind: {} for kind in LIST_KINDS}  # as they were last seen
        self.askers = Askers()

        self._server = server
        self._on_change = on_change
        self._on_event = on_event
        self._tasks: TaskGroup | None = None  # of the present connection
        self._relisting = anyio.Lock()
        self._watched: set[str] = set()
        self._may_probe = True

    async def keep_connected(self) -> None:
        pause = FIRST_PAUSE
        last_cause = None
        while True:
            started = time.monotonic()
            cause = await self._stay_connected()
            was_up = self.link is not None
            was_steady = was_up and time.monotonic() - started > _STEADY
            self.link = None
            self.is_connecting = was_up
            self.was_tried.set()
            if was_up or cause != last_cause:
                _LOG.warning("%s is down (%s). Its tools are away until it is reconnected", self.name, cause)
            last_cause = cause
            await self._on_change()

            pause = FIRST_PAUSE if was_steady else min(2 * pause, LONGEST_PAUSE)
            await anyio.sleep(pause)

    def drop(self, link: Link) -> None:
        """End this connection, so that a new one is made."""
        if link is self.link and self._tasks:
            link.is_open = False
            self.is_connecting = True
            self._tasks.cancel_scope.cancel()

    def check_pulse(self, link: Link) -> None:
        """After a timeout. A server that answers nothing at all, and has no call left to finish, is started again."""

        async def check() -> None:
            with anyio.move_on_after(PULSE_TIMEOUT) as waiting, suppress(MCPError):
                await link.send(TOOLS.method, {})
            if waiting.cancelled_caught and not self.askers.pending:
                self.drop(link)

        if link is self.link and self._tasks:
            self._tasks.start_soon(check)

    def watch(self, uri: str) -> None:
        """Have the server say when this resource changes."""
        if uri in self._watched or len(self._watched) >= _MOST_WATCHED:
            return
        self._watched.add(uri)
        if self.link and self._tasks:
            self._tasks.start_soon(self._subscribe, self.link, uri)

    async def _stay_connected(self) -> str:
        """Gives why the connection ended, with no key in it."""
        self.is_connecting = True
        try:
            async with AsyncExitStack() as stack:
                incoming, outgoing = await open_streams(self._server.entry, stack)
                calls = OutboundCalls(incoming) if isinstance(incoming, MessagePipe) else None
                await self._serve(JSONRPCDispatcher(incoming, outgoing), calls)
        except Exception as error:  # each transport fails in ways of its own
            cause = _root_of(error)
            if isinstance(cause, ProbeCrashedError):
                self._may_probe = False
                return await self._stay_connected()
            self._may_probe = True
            said = getattr(cause, "strerror", None) or str(cause).partition("\n")[0] or type(cause).__name__
            return shorten(self._server.entry.redacted(said), 200)
        return "its connection ended"

    async def _serve(self, dispatcher: JSONRPCDispatcher[Any], calls: OutboundCalls | None) -> None:
        has_ended = anyio.Event()

        async def receive(task_status: TaskStatus[None]) -> None:
            await dispatcher.run(self.askers.on_request, self._on_notify, task_status=task_status)
            link.is_open = False
            has_ended.set()

        link = Link(dispatcher, calls)
        async with anyio.create_task_group() as tasks:
            await tasks.start(receive)
            with anyio.fail_after(GREETING_TIMEOUT):
                await link.greet(self._may_probe)
                for kind in LIST_KINDS:
                    await self._list(link, kind)

            self._follow_changes(link, tasks)
            if self.was_tried.is_set():
                _LOG.warning("%s is connected", self.name)
            self.link, self._tasks, self.is_connecting = link, tasks, False
            try:
                await self._on_change()
                self.was_tried.set()
                await has_ended.wait()
            finally:
                link.close()
                self._tasks, self.is_connecting = None, True
            tasks.cancel_scope.cancel()

    def _follow_changes(self, link: Link, tasks: TaskGroup) -> None:
        changing = [
            kind.capability for kind in LIST_KINDS if map_at(link.capabilities, kind.capability).get("listChanged")
        ]
        if link.is_modern and changing:
            tasks.start_soon(self._listen, link, {f"{name}ListChanged": True for name in changing})
        for uri in self._watched:
            tasks.start_soon(self._subscribe, link, uri)

    async def _list(self, link: Link, kind: ListKind) -> None:
        items = []
        if kind.capability in link.capabilities:
            try:
                items = await link.list_all(kind.method, kind.key)
            except MCPError:
                if kind is TOOLS:  # many servers declare resources and lack one of their two lists
                    raise

        listed = by_id(kind, items, self.name)
        if kind is TOOLS:
            listed = {name: tool for name, tool in listed.items() if self._server.offers(name)}
            link.header_maps = {name: x_mcp_header_map(tool["inputSchema"]) for name, tool in listed.items()}
        self.lists[kind] = listed

    async def _listen(self, link: Link, wanted: Json) -> None:
        """The request stays open while the server has things to tell. Some may have been missed when it ends."""
        while True:
            try:
                await link.send("subscriptions/listen", {"notifications": wanted})
            except MCPError as error:
                if type(error) is MCPError:  # the server's own refusal
                    return
                if error.__cause__ and not self.askers.pending:
                    self.drop(link)
            await anyio.sleep(1)
            await self._relist(link, LIST_KINDS)

    async def _subscribe(self, link: Link, uri: str) -> None:
        if link.is_modern:
            await self._listen(link, {"resourceSubscriptions": [uri]})
            return
        with suppress(MCPError):  # it has no such updates to give
            await link.send("resources/subscribe", {"uri": uri})

    async def _relist(self, link: Link, kinds: tuple[ListKind, ...]) -> None:
        async with self._relisting:
            with suppress(MCPError, ValueError), anyio.move_on_after(GREETING_TIMEOUT):
                for kind in kinds:
                    await self._list(link, kind)
            await self._on_change()

    async def _on_notify(self, _: object, method: str, params: Mapping[str, Any] | None) -> None:
        event = event_from_wire(method, params)
        if isinstance(event, ResourceUpdated):
            await self._on_event(event)
        elif event:
            while self.is_connecting:  # the change may have come after the first listing
                await anyio.sleep(0.02)
            if self.link:
                await self._relist(self.link, tuple(kind for kind in LIST_KINDS if kind.change == event))
        else:
            await self.askers.on_notify(method, dict(params or {}))


def _root_of(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error
