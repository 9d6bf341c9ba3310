"""Keeping one command from overwriting another's report."""

from pathlib import Path

from toolbench.core.errors import InputError
from toolbench.core.store import is_run, kind_of_series


def refuse_run_folder(folder: Path, *own_kinds: str) -> None:
    """Nor may a folder of several runs lose its report to one of another kind."""
    if is_run(folder):
        raise InputError(f"{folder} holds a run, whose own report would be lost; choose another --out")

    kind = kind_of_series(folder)
    if kind and kind not in own_kinds:
        raise InputError(f"{folder} holds other runs and their '{kind}' report; choose another --out")
