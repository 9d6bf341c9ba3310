"""A Python file that the user names. It is a program, and is run as one."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

from toolbench.core.errors import InputError


def run_source(source: str, file: str, module_name: str) -> ModuleType:
    module = ModuleType(module_name)
    module.__file__ = file
    sys.modules[module_name] = module
    with blaming(file):
        exec(compile(source, file, "exec"), vars(module))
    return module


@contextmanager
def blaming(file: str) -> Iterator[None]:
    """A mistake in the user's file, as one line. If `file` is no Python file, the mistake is ours, and is left."""
    try:
        yield
    except (Exception, SystemExit) as error:
        if not file.endswith(".py"):
            raise
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == file]
        place = f"{file}, line {lines[-1]}" if lines else file
        raise InputError(f"{place}: {type(error).__name__}: {error}") from error
