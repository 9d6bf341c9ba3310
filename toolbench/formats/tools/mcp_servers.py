"""Listing the tools of live MCP servers. No tool is ever called."""

import asyncio
import logging
import os
import re
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from pathlib import Path
from typing import Any, TextIO
from urllib.parse import urlsplit

import httpx2
from pydantic import AliasChoices, Field

from toolbench.core.errors import InputError, needs_extra
from toolbench.core.files import FileShape, tamed, validate
from toolbench.core.text import shorten
from toolbench.core.types import Json
from toolbench.formats.tools.tool_files import Catalogue

TIMEOUT = 60.0  # seconds for one server to start and list its tools
MAX_PAGES = 1000
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")
_SHORTEST_SECRET = 8


class Server(FileShape):
    """An entry of a client's `mcpServers`. Any value in it may be a key, so none is shown or stored."""

    command: str | None = None
    args: list[str] = Field(default_factory=list)
    env: dict[str, str] = Field(default_factory=dict)
    cwd: str | None = None
    url: str | None = Field(None, validation_alias=AliasChoices("url", "serverUrl", "httpUrl"))
    headers: dict[str, str] = Field(default_factory=dict)
    type: str | None = Field(None, validation_alias=AliasChoices("type", "transport"))
    disabled: bool = False


def configured_servers(value: object) -> Json:
    """The servers of a client's settings file, by name. Any other file has none."""
    tables = [value.get(key) for key in ("mcpServers", "servers")] if isinstance(value, dict) else []
    return next((table for table in tables if isinstance(table, dict)), {})


def add_configured(catalogue: Catalogue, servers: Json, path: Path) -> None:
    for name, entry in servers.items():
        origin = f"{path}: server '{name}'"
        if validate(Server, entry, origin).disabled:
            catalogue.notes.append(f"{origin} is disabled, so it is left out.")
        else:
            _add(catalogue, validate(Server, _expanded(entry, origin), origin), origin, name)


def add_server(catalogue: Catalogue, address: str) -> None:
    """`address` is a URL, or the command line of a stdio server."""
    try:
        if re.match("https?://", address):
            server, label = Server.model_validate({"url": address}), urlsplit(address).hostname
        else:
            label, *arguments = shlex.split(address)
            server = Server.model_validate({"command": label, "args": arguments, "env": dict(os.environ)})
    except ValueError as error:
        raise InputError("--mcp should be a URL or a command line, with its quotes closed") from error
    _add(catalogue, server, f"--mcp {label}", None)


def _add(catalogue: Catalogue, server: Server, origin: str, name: str | None) -> None:
    if not (server.command or server.url):
        raise InputError(f"{origin}: needs a command or a url")
    with needs_extra("mcp", "A live MCP server"):
        import mcp  # noqa: F401
    with tempfile.TemporaryFile("w+", errors="replace") as log, _sdk_warnings() as warnings:
        try:
            own_name, tools, repeated = asyncio.run(asyncio.wait_for(_list_tools(server, log), TIMEOUT))
            tools = tamed(tools)
        except Exception as error:  # each transport fails in ways of its own
            log.seek(0)
            said = "".join(f"; it said: {line}" for line in log.read().strip().splitlines()[-1:])
            cause = shorten(_redacted(f"{_cause(error)}{said}", server), 400)
            raise InputError(f"{origin}: cannot list its tools: {cause}") from None
    catalogue.notes += [f"{origin}: {_redacted(text, server)}" for text in warnings if text.startswith("dropping tool")]
    if repeated:
        catalogue.notes.append(f"{origin} repeated a cursor, so its listing was stopped there and may be partial.")
    if tools:
        catalogue.add({"tools": tools}, origin, name or own_name or "server")
    else:
        catalogue.notes.append(f"{origin} offers no tools.")


async def _list_tools(server: Server, log: TextIO) -> tuple[str | None, list[Json], bool]:
    """The server's own name, its tools, and whether the listing ended on a repeated cursor."""
    from mcp import Client

    async with AsyncExitStack() as stack:
        client = await stack.enter_async_context(Client(await _transport(server, log, stack), cache=None))
        name = client.server_info.name if client.server_info else None
        tools, cursors = list[Json](), list[str | None]([None])
        while client.server_capabilities.tools is not None:
            page = await client.list_tools(cursor=cursors[-1])
            tools += [{"name": t.name, "description": t.description, "inputSchema": t.input_schema} for t in page.tools]
            if page.next_cursor in cursors:  # None ends the listing; an empty string does not
                return name, tools, page.next_cursor is not None
            if len(cursors) == MAX_PAGES:
                raise ValueError(f"it has more than the limit of {MAX_PAGES:,} pages")
            cursors.append(page.next_cursor)
        return name, tools, False


async def _transport(server: Server, log: TextIO, stack: AsyncExitStack) -> Any:
    from mcp.client.sse import sse_client
    from mcp.client.stdio import StdioServerParameters, stdio_client
    from mcp.client.streamable_http import streamable_http_client

    if server.command:
        launch = StdioServerParameters(command=server.command, args=server.args, env=server.env, cwd=server.cwd)
        return stdio_client(launch, errlog=log)
    url = server.url or ""
    if server.type == "sse" or (server.type is None and urlsplit(url).path.rstrip("/").endswith("/sse")):
        return sse_client(url, headers=server.headers)
    client = await stack.enter_async_context(httpx2.AsyncClient(headers=server.headers, timeout=TIMEOUT))
    return streamable_http_client(url, http_client=client)


def _expanded(value: Any, origin: str) -> Any:
    """With ${NAME} and ${NAME:-default} filled in from the environment, as clients do."""

    def lookup(match: re.Match[str]) -> str:
        if (found := os.environ.get(match[1]) or match[2]) is None:
            raise InputError(f"{origin}: needs the environment variable {match[1]}")
        return found

    if isinstance(value, dict):
        return {key: _expanded(item, origin) for key, item in value.items()}
    if isinstance(value, list):
        return [_expanded(item, origin) for item in value]
    return _VARIABLE.sub(lookup, value) if isinstance(value, str) else value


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
    return getattr(error, "strerror", None) or str(error).partition("\n")[0] or type(error).__name__


def _redacted(text: str, server: Server) -> str:
    values = [*server.env.values(), *server.headers.values(), *server.args, server.url or ""]
    parts = {part for value in values for part in (value, *re.split(r"[\s=&?/:@]", value))}
    for secret in sorted(parts, key=len, reverse=True):
        # An ordinary word in a path or an argument is left, so that the message stays readable.
        if len(secret) >= _SHORTEST_SECRET and (secret in values or not secret.isalpha() or len(secret) > 15):
            text = text.replace(secret, "[hidden]")
    return text
