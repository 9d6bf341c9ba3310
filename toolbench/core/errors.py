"""Errors that a user is expected to meet, each shown as one line."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(Exception):
    """A file, flag or environment variable cannot be used. The message names it and the cause."""


class IncompleteError(Exception):
    """Work stopped part of the way. What is done is kept, and repeating the command resumes it."""


@contextmanager
def needs_extra(extra: str, purpose: str, otherwise: str = "") -> Iterator[None]:
    """Turn a failed import of an optional dependency into advice."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"{purpose} needs the '{extra}' extra ({error.name} is missing): "
            f"in a clone of toolbias, run pip install '.[{extra}]', or put [{extra}] after the wheel's name{otherwise}"
        ) from error


@contextmanager
def flag_called(name: str) -> Iterator[None]:
    """For a second model, whose address has a flag of another name."""
    try:
        yield
    except InputError as error:
        raise InputError(str(error).replace("--base-url", name)) from error
