"""The client behind one request, as a server that handles the request may need to reach it."""

from collections.abc import Awaitable, Callable
from typing import Any, cast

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


class Caller:
    """A modern client speaks 2026-07-28, where a server asks by ending the request. Older ones take requests."""

    def __init__(self, context: RequestContext, log_level: str = "debug") -> None:
        self.context = context  # of the latest round, where a request has several
        self.is_modern = context.protocol_version in MODERN_PROTOCOL_VERSIONS
        self.ask_by_pausing: Ask | None = None
        self.log_level = (context.meta or {}).get(types.LOG_LEVEL_META_KEY) if self.is_modern else log_level

    @property
    def identity(self) -> int:
        """The same for the requests of one older client. A modern request says nothing of who sent it."""
        return id(self if self.is_modern else self.context.session.client_params)

    @property
    def capabilities(self) -> Json:
        """Those that the gateway can pass on."""
        declared = self.context.session.client_capabilities
        if not declared or not (declared.elicitation or declared.sampling or declared.roots):
            return {}
        return declared.model_dump(by_alias=True, exclude_none=True, include=set(QUESTIONS.values()))

    @property
    def wants_progress(self) -> bool:
        return "progress_token" in (self.context.meta or {})

    async def progress(self, progress: float, total: float | None, message: str | None) -> None:
        await self.context.session.report_progress(progress, total, message)

    async def log(self, params: Json) -> None:
        level = params.get("level")
        if level in LEVELS and self.log_level in LEVELS and LEVELS.index(level) >= LEVELS.index(self.log_level):
            await self.notify("notifications/message", params)

    async def notify(self, method: str, params: Json) -> None:
        message = cast(types.ServerNotification, _RawMessage(method=method, params=params))
        await self.context.session.send_notification(message, self.context.request_id)

    async def ask(self, method: str, params: Json) -> Json:
        if QUESTIONS.get(method) not in self.capabilities:
            raise MCPError(types.METHOD_NOT_FOUND, f"The client does not support {method}")
        if self.ask_by_pausing:
            return await self.ask_by_pausing(method, params)

        request = cast(types.ServerRequest, _RawMessage(method=method, params=params))
        related = ServerMessageMetadata(related_request_id=self.context.request_id)
        answer = await self.context.session.send_request(request, RootModel[Json], metadata=related)
        return answer.root
