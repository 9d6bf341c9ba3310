"""toolbias serve"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from cyclopts.validators import Number

from toolbench.cli.flags.given import refuse_flags
from toolbench.cli.flags.tools import Repeated
from toolbench.cli.flags.values import Positive
from toolbench.core.errors import InputError, needs_extra
from toolbench.gateway.config import load_config

Port = Annotated[int, Parameter(validator=Number(gte=0, lte=65535))]


def serve(
    file: Path,
    /,
    *,
    port: Port | None = None,
    host: str | None = None,
    allow_host: Repeated = (),
    allow_origin: Repeated = (),
    counts: str | None = None,
    log: Path | None = None,
    start_timeout: Positive = 20,
) -> None:
    """Be an MCP server in front of yours, with one tool for each group of equivalents. No model is needed.

    Parameters
    ----------
    file
        The gateway file, as toolbias merge drafts it.
    port
        Serve Streamable HTTP on this port, at /mcp, in place of stdio. 0 takes a free one.
    host
        The address to listen on. 127.0.0.1 if not given. Any but loopback needs a bearer token in the variable
        TOOLBIAS_GATEWAY_TOKEN.
    allow_host
        A name that clients reach the gateway by, as their Host header has it. May be repeated.
    allow_origin
        The origin of a web page that may call the gateway, such as https://app.example. May be repeated.
    counts
        An SQLite file or a redis:// URL, in place of the file's own `counts`.
    log
        The log of calls, in place of the file's own `log`.
    start_timeout
        Seconds to wait for the servers. One that takes longer joins when it is ready.
    """
    if port is None:
        web_flags = {"host": host, "allow_host": allow_host or None, "allow_origin": allow_origin or None}
        refuse_flags("is for HTTP, which needs --port", **web_flags)
    if log and not log.parent.is_dir():
        raise InputError(f"--log {log}: its folder does not exist")
    config = load_config(file, counts, log)

    with needs_extra("mcp", "The gateway"):
        from toolbench.gateway.serving import run_gateway
        from toolbench.gateway.web import WebAddress

    address = None if port is None else WebAddress(host or "127.0.0.1", port, allow_host, allow_origin)
    run_gateway(config, address, start_timeout)
