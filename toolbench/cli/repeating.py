"""Telling whether a command repeats one of the first release."""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any, ParamSpec

from toolbench.cli.defaults import CURRENT, FIRST, RUNS, Defaults, FolderSearch, NotRepeated, defaults_of
from toolbench.cli.flags.gate import GateFlags
from toolbench.cli.flags.model import ModelFlags
from toolbench.core.errors import InputError
from toolbench.core.store import has_first_defaults

P = ParamSpec("P")


def keeps_defaults(command: Callable[P, int]) -> Callable[P, int]:
    """Give a command's `model_flags` the defaults of its folder, which it must get from `Defaults.folder`.

    Without --out, the folder is named after the settings. So if runs/ holds old folders, the command first goes as
    far as that name under the old defaults, and starts again with the new ones if there is no such folder.
    """

    @wraps(command)
    def kept(*arguments: P.args, **flags: P.kwargs) -> int:
        given: dict[str, Any] = flags

        def run(defaults: Defaults) -> int:
            given["model_flags"] = replace(given.get("model_flags", ModelFlags()), defaults=defaults)
            return command(*arguments, **flags)

        baseline = given.get("baseline") or given.get("gate_flags", GateFlags()).baseline
        known = defaults_of(given.get("out"), baseline)
        if known is FIRST or given.get("out") or not has_first_defaults(RUNS):
            return run(known)

        search = FolderSearch()
        try:
            return run(replace(FIRST, search=search))
        except (NotRepeated, InputError):
            if search.has_found:
                raise
        return run(CURRENT)

    return kept
