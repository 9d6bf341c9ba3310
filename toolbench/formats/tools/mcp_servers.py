"""Listing the tools of live MCP servers. No tool is ever called."""

import asyncio
import logging
import os
import re
import shlex
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any, TextIO
from urllib.parse import urlsplit

import httpx2

from toolbench.core.errors import InputError, needs_extra
from toolbench.core.files import tamed
from toolbench.core.text import count, shorten
from toolbench.core.types import Json
from toolbench.formats.tools.client_entry import read_entry
from toolbench.formats.tools.client_file import ClientFile
from toolbench.formats.tools.mcp_listing import for_the_sdk, has_legal_schema
from toolbench.formats.tools.mcp_settings import ServerEntry
from toolbench.formats.tools.tool_files import Catalogue

TIMEOUT = 60.0  # seconds for one server to start and list its tools
MAX_PAGES = 1000

_LONGEST_CAUSE = 400  # characters


@dataclass
class _ServerListing:
    name: str | None  # as the server gives it
    tools: list[Json] = field(default_factory=list)
    repeated_a_cursor: bool = False


def add_configured(catalogue: Catalogue, file: ClientFile) -> None:
    """The tools that the client would offer. No server is started until every entry is understood."""
    catalogue.notes += file.notes
    servers = {name: read_entry(file, name, catalogue.notes) for name in file.entries}
    for name, server in servers.items():
        if server:
            _add(catalogue, server.entry, file.origin(name), name, server.offers)


def add_server(catalogue: Catalogue, address: str, source: str) -> None:
    """`address` is a URL, or the command line of a stdio server. `source` says where it was given, for messages."""
    try:
        if re.match("https?://", address):
            label = urlsplit(address).hostname
            server = ServerEntry.model_validate({"url": address})
        else:
            label, *arguments = shlex.split(address)
            server = ServerEntry.model_validate({"command": label, "args": arguments, "env": dict(os.environ)})
    except ValueError as error:
        raise InputError(f"{source} should be a URL or a command line, with its quotes closed") from error

    _add(catalogue, server, f"{source} {label}", name=None)


def _add(
    catalogue: Catalogue,
    server: ServerEntry,
    origin: str,
    name: str | None,
    offers: Callable[[str], bool] | None = None,
) -> None:
    if not (server.command or server.url):
        raise InputError(f"{origin}: needs a command or a url")
    with needs_extra("mcp", "A live MCP server"):
        import mcp  # noqa: F401

    with _sdk_warnings() as warnings:
        listing = _listing(server, origin)

    for warning in warnings:
        if warning.startswith("dropping tool"):
            catalogue.notes.append(f"{origin}: {server.redacted(warning)}")
    if listing.repeated_a_cursor:
        catalogue.notes.append(f"{origin} repeated a cursor, so its listing was stopped there and may be partial.")

    tools = [tool for tool in listing.tools if not offers or offers(tool["name"])]
    hidden = [tool["name"] for tool in listing.tools if offers and not offers(tool["name"])]
    faulty = [tool["name"] for tool in tools if not has_legal_schema(tool)]
    if hidden:
        catalogue.notes.append(f"{origin}: its client hides {_some(hidden)}, so toolbias does too.")
    if faulty:
        catalogue.notes.append(
            f"{origin}: MCP does not allow the input schema of {_some(faulty)}. "
            "toolbias reads it, but a strict client refuses the whole server."
        )

    if tools:
        catalogue.add({"tools": tools}, origin, name or listing.name or "server")
    else:
        catalogue.notes.append(f"{origin} offers no tools.")


def _some(names: list[str]) -> str:
    return f"{count(len(names), 'tool')} ({shorten(', '.join(names), _LONGEST_CAUSE)})"


def _listing(server: ServerEntry, origin: str) -> _ServerListing:
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        try:
            listing = asyncio.run(asyncio.wait_for(_list_tools(server, log), TIMEOUT))
            listing.tools = tamed(listing.tools)
        except Exception as error:  # each transport fails in ways of its own
            cause = server.redacted(_cause(error) + _last_words(log))
            raise InputError(f"{origin}: cannot list its tools: {shorten(cause, _LONGEST_CAUSE)}") from None
    return listing


async def _list_tools(server: ServerEntry, log: TextIO) -> _ServerListing:
    from mcp import Client

    as_sent: list[Json] = []  # the tools of the latest page

    async def keep_as_sent(message: Any, call_next: Any) -> Any:
        """The SDK gets only what it needs to see of each tool."""
        result = await call_next(message)
        if message.method != "tools/list":
            return result
        as_sent[:] = result["tools"]
        return {**result, "tools": [for_the_sdk(tool) for tool in as_sent]}

    async with AsyncExitStack() as stack:
        transport = await _transport(server, log, stack)
        client = await stack.enter_async_context(Client(transport, cache=None, middleware=[keep_as_sent]))
        listing = _ServerListing(client.server_info.name if client.server_info else None)
        if client.server_capabilities.tools is None:
            return listing

        cursors: list[str | None] = [None]
        for _ in range(MAX_PAGES):
            page = await client.list_tools(cursor=cursors[-1])
            accepted = {tool.name for tool in page.tools}
            listing.tools += [tool for tool in as_sent if tool["name"] in accepted]

            if page.next_cursor in cursors:  # None ends the listing; an empty string does not
                listing.repeated_a_cursor = page.next_cursor is not None
                return listing
            cursors.append(page.next_cursor)
        raise ValueError(f"it has more than the limit of {MAX_PAGES:,} pages")


async def _transport(server: ServerEntry, log: TextIO, stack: AsyncExitStack) -> Any:
    from mcp.client.sse import sse_client
    from mcp.client.stdio import StdioServerParameters, stdio_client
    from mcp.client.streamable_http import streamable_http_client

    if server.command:
        launch = StdioServerParameters(command=server.command, args=server.args, env=server.env, cwd=server.cwd)
        return stdio_client(launch, errlog=log)

    url = server.url or ""
    if server.type == "sse" or (server.type is None and _looks_like_sse(url)):
        return sse_client(url, headers=server.headers)

    client = await stack.enter_async_context(httpx2.AsyncClient(headers=server.headers, timeout=TIMEOUT))
    return streamable_http_client(url, http_client=client)


def _looks_like_sse(url: str) -> bool:
    return urlsplit(url).path.rstrip("/").endswith("/sse")


@contextmanager
def _sdk_warnings() -> Iterator[list[str]]:
    """Collect what the SDK would print. It holds tracebacks and whole URLs."""
    found: list[str] = []

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            found.append(record.getMessage())

    handler = Collector(logging.WARNING)
    logging.getLogger().addHandler(handler)
    try:
        yield found
    finally:
        logging.getLogger().removeHandler(handler)


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return f"no answer within {TIMEOUT:g} seconds"

    first_line, _, _ = str(error).partition("\n")
    return getattr(error, "strerror", None) or first_line or type(error).__name__


def _last_words(log: TextIO) -> str:
    """The last line that the server wrote to its standard error, as the end of a sentence."""
    log.seek(0)
    lines = log.read().strip().splitlines()
    return f"; it said: {lines[-1]}" if lines else ""
