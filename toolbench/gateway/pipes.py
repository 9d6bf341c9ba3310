"""MCP's stdio transport, straight on the event loop, towards the client and towards servers.

The SDK's own hands each message through queues and worker threads, which is a large part of the time that a call
takes. It is still used where the loop cannot watch a pipe: on Windows, and for a terminal or a file.
"""

import asyncio
import json
import os
import signal
import stat
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, Self

import anyio
import mcp_types as types
from mcp.client.stdio import StdioServerParameters, get_default_environment, stdio_client
from mcp.server.stdio import stdio_server
from mcp.shared.dispatcher import as_request_id
from mcp.shared.message import SessionMessage
from pydantic import ValidationError
from pydantic_core import from_json, to_json

from toolbench.core.files import tamed
from toolbench.core.types import Json
from toolbench.formats.tools.mcp_settings import ServerEntry

LONGEST_LINE = 256 * 2**20  # bytes
NOT_JSON_RPC = types.ErrorData(code=types.INVALID_REQUEST, message="Not a valid JSON-RPC message")

_GRACE = 2.0  # seconds that a server gets at each step of being stopped


class MessagePipe:
    """Both of the streams that the SDK's dispatcher takes. Whoever opened the pipes closes them."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.divert: Callable[[Json], bool] = lambda _: False  # takes the messages that the SDK is not to see
        self.on_end: Callable[[], None] = lambda: None  # when nothing more will be read
        self._reader = reader
        self._writer = writer

    def post(self, message: Json) -> None:
        """Write without waiting for the other side to read."""
        self._writer.write(to_json({"jsonrpc": "2.0", **message}, inf_nan_mode="null") + b"\n")

    async def drain(self) -> None:
        try:
            await self._writer.drain()
        except ConnectionError as error:
            raise anyio.BrokenResourceError from error

    async def send(self, item: SessionMessage) -> None:
        self._writer.write(item.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")
        await self.drain()

    async def __anext__(self) -> SessionMessage:
        while line := await self._next_line():
            value = _parsed(line)
            if isinstance(value, dict) and not self.divert(value) and (message := self._checked(value)):
                return message
        self.on_end()
        raise StopAsyncIteration

    async def _next_line(self) -> bytes:
        try:
            return await self._reader.readline()
        except (ConnectionError, ValueError):  # a line past the limit ends the connection
            return b""

    def _checked(self, value: Json) -> SessionMessage | None:
        """Nothing that has an id is left to wait."""
        with suppress(ValidationError):
            return SessionMessage(types.jsonrpc_message_adapter.validate_python(value, by_name=False))
        request_id = as_request_id(value.get("id"))
        if request_id is None:
            return None

        if "method" not in value:  # it was meant as an answer
            return SessionMessage(types.JSONRPCError(jsonrpc="2.0", id=request_id, error=NOT_JSON_RPC))
        self.post({"id": request_id, "error": NOT_JSON_RPC.model_dump(exclude_unset=True)})
        return None

    def __aiter__(self) -> Self:
        return self

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *failure: object) -> None:
        return None

    async def aclose(self) -> None:
        return None


def _parsed(line: bytes) -> object:
    """None for a line that is not JSON, such as a server's banner."""
    with suppress(ValueError):
        return from_json(line)
    try:
        return tamed(json.loads(line.decode(errors="replace")))  # half an emoji is common in a cut snippet
    except (ValueError, RecursionError):
        return None


@asynccontextmanager
async def client_streams() -> AsyncIterator[tuple[Any, Any]]:
    """This process's standard input and output."""
    if sys.platform == "win32" or not (_is_own_pipe(0) and _is_own_pipe(1)) or os.path.sameopenfile(0, 1):
        async with stdio_server() as streams:
            yield streams
        return

    loop = asyncio.get_running_loop()
    reader = asyncio.StreamReader(limit=LONGEST_LINE)
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), os.fdopen(os.dup(0), "rb"))

    protocol = asyncio.StreamReaderProtocol(asyncio.StreamReader())  # for its flow control
    transport, _ = await loop.connect_write_pipe(lambda: protocol, os.fdopen(os.dup(1), "wb"))
    pipe = MessagePipe(reader, asyncio.StreamWriter(transport, protocol, None, loop))
    yield pipe, pipe


@asynccontextmanager
async def server_streams(server: ServerEntry) -> AsyncIterator[tuple[Any, Any]]:
    """Starts a server as a client would: with little of this environment, and with this standard error."""
    command = server.command or ""
    if sys.platform == "win32":
        launch = StdioServerParameters(command=command, args=server.args, env=server.env, cwd=server.cwd)
        async with stdio_client(launch) as streams:
            yield streams
        return

    process = await asyncio.create_subprocess_exec(
        command,
        *server.args,
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        env=get_default_environment() | server.env,
        cwd=server.cwd,
        limit=LONGEST_LINE,
        start_new_session=True,  # so that what it starts can be stopped with it
    )
    assert process.stdin and process.stdout  # noqa: PT018
    pipe = MessagePipe(process.stdout, process.stdin)
    try:
        yield pipe, pipe
    finally:
        with anyio.CancelScope(shield=True):
            process.stdin.close()
            await _stop(process)


async def _stop(process: asyncio.subprocess.Process) -> None:
    """Its input has been closed, which most servers take for the end."""
    for number in (signal.SIGTERM, signal.SIGKILL, None):
        with anyio.move_on_after(_GRACE):
            await process.wait()
            return
        if number:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, number)


def _is_own_pipe(descriptor: int) -> bool:
    """Node gives its children sockets. One that standard error shares must stay blocking, for the servers' sake."""
    mode = os.fstat(descriptor).st_mode
    return (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)) and not os.path.sameopenfile(descriptor, 2)
