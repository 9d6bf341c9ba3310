"""The `toolbias` command."""

import sys
from collections.abc import Sequence
from importlib import import_module

from cyclopts import App

from toolbench.cli.shell import run_app
from toolbench.core.store import package_version

# Each is a function in the module of its name under commands/.
COMMANDS = (
    "audit",
    "explain",
    "mitigate",
    "merge",
    "serve",
    "sweep",
    "agent",
    "confusion",
    "train",
    "cost",
    "report",
    "reproduce",
)


def make_app(commands: Sequence[str] = COMMANDS) -> App:
    app = App(name="toolbias", help="Measure which tools a language model favours, and why.", version=package_version)
    for name in commands:
        module = import_module(f"toolbench.cli.commands.{name}")
        app.command(getattr(module, name))
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Only the command that is asked for is imported, so that a client does not wait for the gateway to start."""
    words = sys.argv[1:] if arguments is None else arguments
    asked_for = [name for name in COMMANDS if name in words[:1]]
    return run_app(make_app(asked_for or COMMANDS), arguments)
