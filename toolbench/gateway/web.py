"""Serving over Streamable HTTP, and who may connect."""

import hmac
import ipaddress
import os
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import uvicorn
from mcp.server.transport_security import TransportSecuritySettings
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from toolbench.core.errors import Argument, InputError
from toolbench.gateway.server import GatewayServer

TOKEN_VARIABLE = "TOOLBIAS_GATEWAY_TOKEN"
LARGEST_REQUEST = 4 * 2**20  # bytes

_LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")


@dataclass(frozen=True)
class WebAddress:
    host: str
    port: int
    allowed_hosts: Sequence[str] = ()  # the names that clients reach it by, besides loopback's and its own address
    allowed_origins: Sequence[str] = ()
    token: str = field(default_factory=lambda: os.environ.get(TOKEN_VARIABLE, ""), repr=False)

    def __post_init__(self) -> None:
        if not self.token and not _is_loopback(self.host):
            cause = f" lets other machines connect, so set {TOKEN_VARIABLE} to the bearer token that they must send"
            raise InputError(Argument("host", self.host), cause)

    @property
    def name(self) -> str:
        return f"[{self.host}]" if ":" in self.host else self.host

    def security(self) -> TransportSecuritySettings:
        names = [*_LOOPBACK_NAMES, self.name, *self.allowed_hosts]
        origins = [f"http://{name}:*" for name in _LOOPBACK_NAMES]
        return TransportSecuritySettings(
            allowed_hosts=[*names, *(f"{name}:*" for name in names)],
            allowed_origins=[*origins, *self.allowed_origins],
        )

    def listen(self) -> socket.socket:
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            listener = socket.create_server((self.host, self.port), family=family)
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise InputError(f"cannot listen on {self.name}:{self.port}: {cause}") from error
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply waits 40 ms for an ACK
        return listener


class _QuietServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The gateway handles them, since it has its own servers to stop."""
        yield


def web_server(server: GatewayServer, address: WebAddress) -> uvicorn.Server:
    app: ASGIApp = server.streamable_http_app(
        transport_security=address.security(), max_request_body_size=LARGEST_REQUEST
    )
    if address.token:
        app = _behind_token(app, address.token)
    return _QuietServer(uvicorn.Config(app, log_config=None, access_log=False, ws="none", timeout_graceful_shutdown=3))


def _behind_token(app: ASGIApp, token: str) -> ASGIApp:
    refusal = Response("A bearer token is needed", 401, {"WWW-Authenticate": "Bearer"})

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        is_allowed = scope["type"] == "lifespan" or _has_token(Headers(scope=scope), token)
        await (app if is_allowed else refusal)(scope, receive, send)

    return guarded


def _has_token(headers: Headers, token: str) -> bool:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and hmac.compare_digest(given.encode("latin-1"), token.encode())


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
