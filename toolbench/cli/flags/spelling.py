"""The library's errors name arguments. Each is shown as the flag of the same name, unless a command says otherwise."""

from collections.abc import Iterator
from contextlib import contextmanager

from toolbench.core.errors import InputError


@contextmanager
def arguments_from(**flags: str) -> Iterator[None]:
    """In this block these arguments come from these flags, as a judge's `base_url` comes from --judge-url."""
    try:
        yield
    except InputError as error:
        raise InputError(error.with_flags(**flags)) from error
