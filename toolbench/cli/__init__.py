"""The `toolbias` command."""

from collections.abc import Sequence

from cyclopts import App

from toolbench.cli.agent import agent
from toolbench.cli.audit import audit
from toolbench.cli.confusion import confusion
from toolbench.cli.cost import cost
from toolbench.cli.explain import explain
from toolbench.cli.mitigate import mitigate
from toolbench.cli.report import report
from toolbench.cli.reproduce import reproduce
from toolbench.cli.shell import run_app
from toolbench.cli.sweep import sweep
from toolbench.cli.train import train
from toolbench.core.store import package_version

app = App(name="toolbias", help="Measure which tools a language model favours, and why.", version=package_version)
for command in (audit, explain, mitigate, sweep, agent, confusion, train, cost, report, reproduce):
    app.command(command)


def main(arguments: Sequence[str] | None = None) -> int:
    return run_app(app, arguments)
