"""The client behind one request, as a server that handles the request may need to reach it."""

from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import Any, Protocol, cast

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.shared.exceptions import MCPError
from mcp.shared.message import ServerMessageMetadata
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import BaseModel, RootModel

from toolbench.core.types import Json

QUESTIONS = {"elicitation/create": "elicitation", "sampling/createMessage": "sampling", "roots/list": "roots"}
"""What a server may ask of a client, and the capability that the client needs for it."""

LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")

Ask = Callable[[str, Json], Awaitable[Json]]
RequestContext = ServerRequestContext[Any, Any]


class _RawMessage(BaseModel):
    """The SDK's own types would drop what they do not know."""

    method: str
    params: Json


class BackChannel(Protocol):
    """The way to a client while one of its requests is open."""

    @property
    def wants_progress(self) -> bool: ...

    async def progress(self, progress: float, total: float | None, message: str | None) -> None: ...

    async def notify(self, method: str, params: Json) -> None: ...

    async def ask(self, method: str, params: Json) -> Json: ...


class SessionChannel:
    """Through the SDK. With no `request_id`, what is sent belongs to the connection."""

    def __init__(self, context: RequestContext, request_id: types.RequestId | None) -> None:
        self.wants_progress = "progress_token" in (context.meta or {})
        self._session = context.session
        self._request_id = request_id

    async def progress(self, progress: float, total: float | None, message: str | None) -> None:
        await self._session.report_progress(progress, total, message)

    async def notify(self, method: str, params: Json) -> None:
        message = cast(types.ServerNotification, _RawMessage(method=method, params=params))
        await self._session.send_notification(message, self._request_id)

    async def ask(self, method: str, params: Json) -> Json:
        request = cast(types.ServerRequest, _RawMessage(method=method, params=params))
        related = ServerMessageMetadata(related_request_id=self._request_id)
        answer = await self._session.send_request(request, RootModel[Json], metadata=related)
        return answer.root


class Caller:
    """A modern client speaks 2026-07-28, where a server asks by ending the request. Older ones take requests."""

    def __init__(self, context: RequestContext, channel: BackChannel | None = None) -> None:
        self.channel = channel or SessionChannel(context, context.request_id)  # of the latest round of the request
        self._session = context.session
        self.is_modern = context.protocol_version in MODERN_PROTOCOL_VERSIONS
        self.ask_by_pausing: Ask | None = None
        self.log_level = (context.meta or {}).get(types.LOG_LEVEL_META_KEY) if self.is_modern else "debug"

    @property
    def identity(self) -> int:
        """The same for the requests of one older client. A modern request says nothing of who sent it."""
        return id(self if self.is_modern else self._session.client_params)

    @cached_property
    def capabilities(self) -> Json:
        """Those that the gateway can pass on."""
        declared = self._session.client_capabilities
        if not declared or not (declared.elicitation or declared.sampling or declared.roots):
            return {}
        return declared.model_dump(by_alias=True, exclude_none=True, include=set(QUESTIONS.values()))

    async def log(self, params: Json) -> None:
        level = params.get("level")
        if level in LEVELS and self.log_level in LEVELS and LEVELS.index(level) >= LEVELS.index(self.log_level):
            await self.channel.notify("notifications/message", params)

    async def ask(self, method: str, params: Json) -> Json:
        if QUESTIONS.get(method) not in self.capabilities:
            raise MCPError(types.METHOD_NOT_FOUND, f"The client does not support {method}")
        ask = self.ask_by_pausing or self.channel.ask
        return await ask(method, params)
