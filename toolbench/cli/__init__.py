"""The `toolbias` command."""

from collections.abc import Sequence

from cyclopts import App

from toolbench.cli.commands.agent import agent
from toolbench.cli.commands.audit import audit
from toolbench.cli.commands.confusion import confusion
from toolbench.cli.commands.cost import cost
from toolbench.cli.commands.explain import explain
from toolbench.cli.commands.mitigate import mitigate
from toolbench.cli.commands.report import report
from toolbench.cli.commands.reproduce import reproduce
from toolbench.cli.commands.sweep import sweep
from toolbench.cli.commands.train import train
from toolbench.cli.shell import run_app
from toolbench.core.store import package_version

COMMANDS = (audit, explain, mitigate, sweep, agent, confusion, train, cost, report, reproduce)

app = App(name="toolbias", help="Measure which tools a language model favours, and why.", version=package_version)
for command in COMMANDS:
    app.command(command)


def main(arguments: Sequence[str] | None = None) -> int:
    return run_app(app, arguments)
