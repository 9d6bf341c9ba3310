"""Running the gateway until its client leaves or it is told to stop."""

import asyncio
import logging
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import anyio

from toolbench.core.text import printable
from toolbench.gateway.config import GatewayConfig
from toolbench.gateway.hub import Hub
from toolbench.gateway.pipes import client_streams
from toolbench.gateway.server import GatewayServer
from toolbench.gateway.web import WebAddress, web_server

_LOG = logging.getLogger("toolbench.gateway")


def run_gateway(config: GatewayConfig, address: WebAddress | None, start_timeout: float) -> None:
    """On stdio if there is no address."""
    serving = _serve_web(config, address, start_timeout) if address else _serve_stdio(config, start_timeout)
    with _one_line_logging():
        asyncio.run(serving)


async def _serve_stdio(config: GatewayConfig, start_timeout: float) -> None:
    hub = Hub(config)
    with anyio.CancelScope() as everything:
        _on_stop_signal(everything.cancel)
        async with hub.running(start_timeout):
            _announce(config, "on stdio")
            server = GatewayServer(hub, has_one_client=True)
            async with client_streams() as (incoming, outgoing):
                await server.serve_streams(incoming, outgoing)


async def _serve_web(config: GatewayConfig, address: WebAddress, start_timeout: float) -> None:
    hub = Hub(config)
    with address.listen() as listener, anyio.CancelScope() as everything:
        _on_stop_signal(everything.cancel)
        async with hub.running(start_timeout):
            web = web_server(GatewayServer(hub, has_one_client=False), address)
            _on_stop_signal(lambda: web.handle_exit(signal.SIGTERM, None))  # calls under way get a moment to finish
            _announce(config, f"at http://{address.name}:{listener.getsockname()[1]}/mcp")
            await web.serve([listener])


def _on_stop_signal(stop: Callable[[], None]) -> None:
    with suppress(NotImplementedError):  # Windows has only the interrupt, which asyncio turns into a cancellation
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop)


def _announce(config: GatewayConfig, where: str) -> None:
    for note in config.notes:
        _LOG.warning("%s", note)
    _LOG.info("Serving %s %s", config.path, where)


class _OneLine(logging.Formatter):
    """A library's messages and tracebacks may quote keys, arguments or results, so only their source is told."""

    def format(self, record: logging.LogRecord) -> str:
        if record.name.startswith("toolbench"):
            return f"toolbias: {printable(record.getMessage())}"
        kind = record.exc_info[0].__name__ if record.exc_info and record.exc_info[0] else "an error"
        return f"toolbias: {record.name} met {kind} in {record.funcName}"


@contextmanager
def _one_line_logging() -> Iterator[None]:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_OneLine())
    handler.addFilter(lambda record: record.name.startswith("toolbench") or record.levelno >= logging.ERROR)
    logging.getLogger().addHandler(handler)
    _LOG.setLevel(logging.INFO)
    try:
        yield
    finally:
        logging.getLogger().removeHandler(handler)
