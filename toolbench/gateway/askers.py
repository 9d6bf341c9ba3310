"""The requests that a server has in hand, and so the client that its own questions and log lines are meant for."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import anyio
import mcp_types as types
from mcp.shared.exceptions import MCPError

from toolbench.core.types import Json
from toolbench.gateway.caller import Caller


@dataclass(eq=False)
class PendingRequest:
    """Its time limit starts again at each sign of progress, and does not run while the client is being asked."""

    caller: Caller
    timeout: float  # seconds
    limit: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    was_read: bool = False  # whether the server has answered an earlier round of it
    _open_questions: int = 0

    def restart_clock(self) -> None:
        self.limit.deadline = math.inf if self._open_questions else anyio.current_time() + self.timeout

    async def progress(self, progress: float, total: float | None, message: str | None) -> None:
        self.restart_clock()
        await self.caller.channel.progress(progress, total, message)

    async def ask(self, method: str, params: Json) -> Json:
        self._open_questions += 1
        self.restart_clock()
        try:
            return await self.caller.ask(method, params)
        finally:
            self._open_questions -= 1
            self.restart_clock()


class Askers:
    """An older server does not say which request a question belongs to. No client may see another's."""

    def __init__(self) -> None:
        self.pending: list[PendingRequest] = []
        self.only_client: Caller | None = None  # on stdio, once an older client has shaken hands
        self.has_one_client = False

    async def on_request(self, _: object, method: str, params: Mapping[str, Any] | None) -> Json:
        if method == "ping":
            return {}
        asked = self._request_in_hand() or self.only_client
        if asked:
            return await asked.ask(method, dict(params or {}))
        cause = "several clients have calls under way" if self.pending else "no client has a call under way"
        raise MCPError(types.INVALID_REQUEST, f"The gateway cannot tell whom to ask: {cause}")

    async def on_notify(self, method: str, params: Json) -> None:
        request = self._request_in_hand()
        caller = request.caller if request else self.only_client
        if caller and method == "notifications/message":
            await caller.log(params)
        elif caller and method == "notifications/elicitation/complete" and not caller.is_modern:
            await caller.channel.notify(method, params)

    def _request_in_hand(self) -> PendingRequest | None:
        clients = {request.caller.identity for request in self.pending}
        is_clear = len(clients) == 1 or (self.pending and self.has_one_client)
        return self.pending[-1] if is_clear else None
