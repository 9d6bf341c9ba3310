"""Lets an older server, which asks its questions in mid-call, serve a modern client, which takes no requests.

The call goes on in a task of its own. The client gets the questions as a result, and its follow-up finds the task.
"""

import asyncio
import secrets
from collections.abc import Coroutine
from itertools import count
from typing import Any

import mcp_types as types
from mcp.shared.exceptions import MCPError

from toolbench.core.types import Json
from toolbench.formats.tool_schema import map_at
from toolbench.gateway.caller import Caller

LONGEST_WAIT = 600.0  # seconds for a follow-up
MOST_PAUSED = 1000

_STATE_PREFIX = "toolbias.paused:"


class _PausableCall:
    def __init__(self, caller: Caller, work: Coroutine[Any, Any, Json]) -> None:
        self.caller = caller
        self.questions: dict[str, Json] = {}  # those that are open
        self.answers: dict[str, asyncio.Future[Json]] = {}
        self.has_news = asyncio.Event()
        self._keys = count(1)

        caller.ask_by_pausing = self._ask
        self.task = asyncio.create_task(work)
        self.task.add_done_callback(lambda _: self.has_news.set())

    async def _ask(self, method: str, params: Json) -> Json:
        key = str(next(self._keys))
        self.questions[key] = {"method": method, "params": params}
        self.answers[key] = asyncio.get_running_loop().create_future()
        self.has_news.set()
        try:
            return await self.answers[key]
        finally:
            self.questions.pop(key, None)
            del self.answers[key]


class PausedCalls:
    def __init__(self) -> None:
        self._by_state: dict[str, tuple[_PausableCall, asyncio.TimerHandle]] = {}

    @staticmethod
    def is_follow_up(params: Json) -> bool:
        return str(params.get("requestState")).startswith(_STATE_PREFIX)

    async def run(self, caller: Caller, work: Coroutine[Any, Any, Json]) -> Json:
        return await self._next_result(_PausableCall(caller, work))

    async def resume(self, caller: Caller, params: Json) -> Json:
        if params["requestState"] not in self._by_state:
            raise MCPError(types.INVALID_PARAMS, "The call that asked for this input is over, or in another gateway")
        call, expiry = self._by_state.pop(params["requestState"])
        expiry.cancel()

        call.caller.channel = caller.channel
        for key, answer in map_at(params, "inputResponses").items():
            if call.questions.pop(key, None):
                call.answers[key].set_result(answer)
        return await self._next_result(call)

    async def _next_result(self, call: _PausableCall) -> Json:
        try:
            while not (call.task.done() or call.questions):
                call.has_news.clear()
                await call.has_news.wait()
        except asyncio.CancelledError:
            call.task.cancel()
            raise
        if not call.questions:
            return call.task.result()

        if len(self._by_state) >= MOST_PAUSED:
            self._abandon(next(iter(self._by_state)))
        state = _STATE_PREFIX + secrets.token_urlsafe()
        self._by_state[state] = call, asyncio.get_running_loop().call_later(LONGEST_WAIT, self._abandon, state)
        return {"resultType": "input_required", "inputRequests": dict(call.questions), "requestState": state}

    def _abandon(self, state: str) -> None:
        call, expiry = self._by_state.pop(state)
        expiry.cancel()
        call.task.cancel()
