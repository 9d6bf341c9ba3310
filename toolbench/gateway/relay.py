"""Sending a client's request to one server, and knowing how far it got if it fails."""

import math
from collections.abc import Sequence
from typing import Literal

import anyio
import httpx2
import mcp_types as types
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from toolbench.core.types import Json
from toolbench.formats.tool_schema import map_at
from toolbench.gateway.askers import PendingRequest
from toolbench.gateway.caller import Caller
from toolbench.gateway.link import Link
from toolbench.gateway.upstream import Upstream

RECONNECTION_WAIT = 10.0  # seconds
MAX_ROUNDS = 100

_CAUSES = {
    "unreached": "could not be reached, so nothing was sent",
    "lost": "went away before it answered, so the call may have had its effect",
    "timeout": "did not answer in time, so the call may have had its effect",
}


class NoAnswerError(Exception):
    def __init__(self, outcome: Literal["unreached", "lost", "timeout"]) -> None:
        super().__init__(f"The server {_CAUSES[outcome]}.")
        self.outcome = outcome


def is_up(upstream: Upstream) -> bool:
    return upstream.link is not None and upstream.link.is_open


def needs_input(result: Json) -> bool:
    return result.get("resultType") == "input_required"


async def wait_for_one(upstreams: Sequence[Upstream]) -> None:
    """While none is up and one is on its way."""
    with anyio.move_on_after(RECONNECTION_WAIT):
        while not any(map(is_up, upstreams)) and any(upstream.is_connecting for upstream in upstreams):
            await anyio.sleep(0.02)


async def relay(upstream: Upstream, method: str, params: Json, caller: Caller, timeout: float = math.inf) -> Json:
    """The server's result. Its own error is raised as MCPError, and the lack of either as NoAnswerError."""
    try:
        return await _relay_once(upstream, method, params, caller, timeout)
    except SessionNotFoundError:  # the server had ended an idle session, and refused the request unread
        await wait_for_one([upstream])
    try:
        return await _relay_once(upstream, method, params, caller, timeout)
    except SessionNotFoundError:
        raise NoAnswerError("unreached") from None


async def _relay_once(upstream: Upstream, method: str, params: Json, caller: Caller, timeout: float) -> Json:
    link = upstream.link
    if link is None or not link.is_open:
        raise NoAnswerError("unreached")

    request = PendingRequest(caller, timeout)
    request.restart_clock()
    upstream.askers.pending.append(request)
    try:
        with request.limit:
            return await _rounds(link, method, params, request)
    except SessionNotFoundError:
        upstream.drop(link)
        raise
    except ConnectionClosedError as error:
        was_never_sent = isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout)
        if was_never_sent and len(upstream.askers.pending) == 1:
            upstream.drop(link)
        raise NoAnswerError("unreached" if was_never_sent and not request.was_read else "lost") from None
    finally:
        upstream.askers.pending.remove(request)

    upstream.check_pulse(link)
    raise NoAnswerError("timeout")


async def _rounds(link: Link, method: str, params: Json, request: PendingRequest) -> Json:
    """A modern client answers a modern server's questions by itself. For an older one, the gateway goes between."""
    caller = request.caller
    wants_progress = caller.channel.wants_progress or request.timeout < math.inf
    on_progress = request.progress if wants_progress else None
    follow_up: Json = {}
    for _ in range(MAX_ROUNDS):
        result = await link.send(method, params | follow_up, caller, on_progress)
        if caller.is_modern or not needs_input(result):
            return result

        request.was_read = True
        answers = {}
        for key, question in map_at(result, "inputRequests").items():
            answers[key] = await request.ask(question["method"], map_at(question, "params"))
        if not answers:  # it only wants to be asked again
            await anyio.sleep(0.1)

        follow_up = {"inputResponses": answers} if answers else {}
        if "requestState" in result:
            follow_up["requestState"] = result["requestState"]
    raise MCPError(types.INTERNAL_ERROR, f"The server asked for input more than {MAX_ROUNDS} times")
