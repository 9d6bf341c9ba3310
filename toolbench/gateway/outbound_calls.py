"""Tool calls to a server on stdio, past the SDK's dispatcher, whose tracing and queues cost more than the routing."""

import asyncio
from contextlib import suppress
from itertools import count

import anyio
import mcp_types as types
from mcp.shared.dispatcher import ProgressFnT, as_request_id, coerce_request_id
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from pydantic import ValidationError

from toolbench.core.types import Json
from toolbench.formats.tool_schema import map_at
from toolbench.gateway.pipes import NOT_JSON_RPC, MessagePipe

_FIRST_ID = 10**9  # the dispatcher numbers the other requests from 1
_PROGRESS = "notifications/progress"


class OutboundCalls:
    def __init__(self, pipe: MessagePipe) -> None:
        self._pipe = pipe
        self._ids = count(_FIRST_ID)
        self._inboxes: dict[types.RequestId, asyncio.Queue[Json | None]] = {}  # None says that the server is gone
        self._has_ended = False
        pipe.divert = self._take
        pipe.on_end = self.end

    async def send(self, params: Json, on_progress: ProgressFnT | None) -> Json:
        """It raises what the dispatcher would. A call's id is its progress token too."""
        if self._has_ended:
            raise _closed()
        call_id = next(self._ids)
        if on_progress:
            params = params | {"_meta": map_at(params, "_meta") | {"progressToken": call_id}}

        inbox = self._inboxes[call_id] = asyncio.Queue()
        self._pipe.post({"id": call_id, "method": "tools/call", "params": params})
        try:
            await self._pipe.drain()
            return await _answer_in(inbox, on_progress)
        except anyio.BrokenResourceError:
            raise _closed() from None
        except asyncio.CancelledError:
            self._pipe.post({"method": "notifications/cancelled", "params": {"requestId": call_id}})
            raise
        finally:
            del self._inboxes[call_id]

    def end(self) -> None:
        self._has_ended = True
        for inbox in self._inboxes.values():
            inbox.put_nowait(None)

    def _take(self, message: Json) -> bool:
        if message.get("method") == _PROGRESS:
            call_id = as_request_id(map_at(message, "params").get("progressToken"))
        else:
            call_id = None if "method" in message else as_request_id(message.get("id"))

        inbox = None if call_id is None else self._inboxes.get(coerce_request_id(call_id))
        if inbox:
            inbox.put_nowait(message)
        return inbox is not None


async def _answer_in(inbox: asyncio.Queue[Json | None], on_progress: ProgressFnT | None) -> Json:
    while (message := await inbox.get()) is not None:
        if "method" not in message:
            return _result_of(message)
        if on_progress:
            with suppress(ValidationError):
                report = types.ProgressNotificationParams.model_validate(message["params"])
                await on_progress(report.progress, report.total, report.message)
    raise _closed()


def _result_of(answer: Json) -> Json:
    result = answer.get("result")
    if isinstance(result, dict):
        return result
    try:
        error = types.ErrorData.model_validate(answer.get("error"))
    except ValidationError:
        error = NOT_JSON_RPC
    raise MCPError.from_error_data(error)


def _closed() -> ConnectionClosedError:
    return ConnectionClosedError(code=types.CONNECTION_CLOSED, message="Connection closed")
