"""Tool calls from the client on stdio, past the SDK's server, which costs more than all else that a call takes.

The SDK checks the handshake and the envelope, and so it gets the first call. Later plain calls in the same envelope
are answered here, as it would answer them. It still gets any other.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

import anyio
import mcp_types as types
from mcp.shared.dispatcher import as_request_id, coerce_request_id
from mcp.shared.exceptions import MCPError
from mcp_types.methods import serialize_server_result
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from toolbench.core.types import Json
from toolbench.formats.tool_schema import map_at
from toolbench.gateway.caller import BackChannel, RequestContext, SessionChannel
from toolbench.gateway.link import ENVELOPE, IDENTITY
from toolbench.gateway.pipes import MessagePipe

Answer = Callable[[Json, RequestContext, BackChannel], Awaitable[Json]]

_PLAIN_PARAMS = {"name": str, "arguments": dict, "_meta": dict}
_LOG = logging.getLogger("mcp.server")  # where the SDK would tell of the same faults, whose words may quote a result


class _PipeChannel:
    def __init__(self, pipe: MessagePipe, token: types.ProgressToken | None, accepted: RequestContext) -> None:
        self.wants_progress = token is not None
        self.is_open = True
        self._pipe = pipe
        self._token = token
        self._accepted = accepted

    async def progress(self, progress: float, total: float | None, message: str | None) -> None:
        if self.wants_progress:
            report = {"progressToken": self._token, "progress": progress, "total": total, "message": message}
            given = {key: value for key, value in report.items() if value is not None}
            await self.notify("notifications/progress", given)

    async def notify(self, method: str, params: Json) -> None:
        if self.is_open:
            self._pipe.post({"method": method, "params": params})
            with suppress(anyio.BrokenResourceError):
                await self._pipe.drain()

    async def ask(self, method: str, params: Json) -> Json:
        return await SessionChannel(self._accepted, request_id=None).ask(method, params)


class InboundCalls:
    def __init__(self, pipe: MessagePipe, answer: Answer) -> None:
        self._pipe = pipe
        self._answer = answer
        self._accepted: RequestContext | None = None
        self._envelope: list[object] = []
        self._tasks: dict[asyncio.Task[None], types.RequestId] = {}

    @asynccontextmanager
    async def taking(self) -> AsyncIterator[None]:
        """The calls that are still under way at its end are cancelled."""
        self._pipe.divert = self._take
        try:
            yield
        finally:
            for task in self._tasks:
                task.cancel()
            with anyio.CancelScope(shield=True):
                await asyncio.gather(*self._tasks, return_exceptions=True)

    def note_accepted(self, context: RequestContext) -> None:
        """A request that the SDK has let through."""
        self._accepted = context
        self._envelope = _envelope_of(dict(context.params or {}))

    def _take(self, message: Json) -> bool:
        params = map_at(message, "params")
        if message.get("method") == "notifications/cancelled":
            self._cancel(as_request_id(params.get("requestId")))
        if not (self._accepted and _is_plain_call(message) and _envelope_of(params) == self._envelope):
            return False

        task = asyncio.create_task(self._serve(message["id"], params, self._accepted))
        self._tasks[task] = coerce_request_id(message["id"])
        task.add_done_callback(self._tasks.pop)
        return True

    def _cancel(self, request_id: types.RequestId | None) -> None:
        for task, own_id in self._tasks.items():
            if request_id is not None and own_id == coerce_request_id(request_id) and not task.cancelling():
                task.cancel()

    async def _serve(self, request_id: types.RequestId, params: Json, accepted: RequestContext) -> None:
        """A cancelled call gets no answer."""
        channel = _PipeChannel(self._pipe, map_at(params, "_meta").get("progressToken"), accepted)
        try:
            result = await self._answer(params, accepted, channel)
            answer = {"result": _in_revision(accepted.protocol_version, result)}
        except MCPError as error:
            answer = {"error": error.error.model_dump(exclude_unset=True)}
        except Exception:
            _LOG.exception("A call could not be answered")
            answer = {"error": {"code": types.INTERNAL_ERROR, "message": "Internal server error"}}
        finally:
            channel.is_open = False
        self._pipe.post({"id": request_id, **answer})


def _is_plain_call(message: Json) -> bool:
    if message.get("method") != "tools/call" or message.get("jsonrpc") != "2.0":
        return False
    params = map_at(message, "params")
    ids = (message.get("id"), map_at(params, "_meta").get("progressToken", 0))
    has_ids = all(type(each) in (str, int) for each in ids)
    return has_ids and "name" in params and all(type(params[key]) is _PLAIN_PARAMS.get(key) for key in params)


def _envelope_of(params: Json) -> list[object]:
    meta = map_at(params, "_meta")
    return [meta.get(key) for key in ENVELOPE]


def _in_revision(version: str, result: Json) -> Json:
    try:
        shaped = serialize_server_result("tools/call", version, result)
    except ValidationError:
        raise MCPError(types.INTERNAL_ERROR, "Handler returned an invalid result") from None
    if version in MODERN_PROTOCOL_VERSIONS:
        shaped["_meta"] = map_at(shaped, "_meta") | {types.SERVER_INFO_META_KEY: IDENTITY}
    return shaped
