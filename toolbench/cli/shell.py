"""What every command shares: exit codes, and expected errors as one line."""

import io
import signal
import sys
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from cyclopts import App, CycloptsError

from toolbench.cli.dry_run import show_forecast
from toolbench.core.errors import IncompleteError, InputError
from toolbench.core.text import count, printable
from toolbench.runner.cached_model import DryRun

if TYPE_CHECKING:
    from toolbench.report.document import Document

DONE = 0
GATE_FAILED = 1
BAD_INPUT = 2
INCOMPLETE = 3


def call(app: App, arguments: Sequence[str] | None) -> int:
    command, bound, _ = app.parse_args(arguments, print_error=False, exit_on_error=False)
    return int(command(*bound.args, **bound.kwargs) or DONE)


def run_app(app: App, arguments: Sequence[str] | None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal that has no δ
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return call(app, arguments)
    except InputError as error:
        complain(error.with_flags())
        return BAD_INPUT
    except CycloptsError as error:
        complain(str(error))
        return BAD_INPUT
    except DryRun as planned:
        show_forecast(planned.forecast, ["This is the first round. Later ones depend on its replies."])
        return DONE
    except IncompleteError as error:
        return stop_incomplete(str(error), 0)
    except OSError as error:
        complain(f"{error.filename or 'cannot write'}: {error.strerror or error}")
        return INCOMPLETE
    except KeyboardInterrupt:
        complain("interrupted; repeat the command to resume")
        return INCOMPLETE


def publish(folder: Path, report: Mapping[str, object], document: "Document", figures: bool) -> None:
    # These bring in numpy and scipy, which the gateway starts without.
    from toolbench.report import write_report
    from toolbench.report.terminal import render_text

    write_report(folder, report, document, figures)
    print(render_text(document), end="\n\n")
    say(f"Report: {folder / 'report.html'}")


def finish(failed: int) -> int:
    return stop_incomplete(None, failed) if failed else DONE


def stop_incomplete(stopped: str | None, failed: int) -> int:
    cause = stopped or f"{count(failed, 'trial')} failed, as the warnings say"
    complain(f"the run is incomplete: {cause}. What is done is kept; repeat the command to resume")
    return INCOMPLETE


def say(line: str) -> None:
    print(printable(line), flush=True)


def complain(message: str) -> None:
    print(f"toolbias: {printable(message)}", file=sys.stderr)
