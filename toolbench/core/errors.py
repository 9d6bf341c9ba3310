"""Errors that a user is expected to meet, each shown as one line."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

Remedy = Literal["retry", "slow_down", "skip", "stop"]


@dataclass(frozen=True)
class Argument:
    """A setting that a message names: an argument to a program, and a flag on the command line."""

    name: str
    value: object = None

    def __str__(self) -> str:
        return self.name if self.value is None else f"{self.name}={self.value}"

    def as_flag(self, called: str | None = None) -> str:
        name = called or flag(self.name)
        return name if self.value is None else f"{name} {self.value}"


def flag(argument: str) -> str:
    """The flag that sets an argument. Advice in a report names flags, since it is about the command to run next."""
    return "--" + argument.replace("_", "-")


class InputError(Exception):
    """A file, argument or environment variable cannot be used. The message names it and the cause."""

    def __init__(self, *parts: str | Argument) -> None:
        super().__init__(*parts)
        self.parts = parts

    def __str__(self) -> str:
        return "".join(map(str, self.parts))

    def with_flags(self, **called: str) -> str:
        """The message for the command line. `called` has the flags that are not named after their arguments."""
        words = [part.as_flag(called.get(part.name)) if isinstance(part, Argument) else part for part in self.parts]
        return "".join(words)


def refuse_below(least: int, **arguments: int | None) -> None:
    """For a public function's counts. The command line checks its own."""
    for name, value in arguments.items():
        if value is not None and value < least:
            raise InputError(Argument(name, value), f": should be at least {least}")


class IncompleteError(Exception):
    """Work stopped part of the way. What is done is kept, and repeating the command resumes it."""


class DeferredError(IncompleteError):
    """A run waits for a provider's batch. Work that does not depend on it can go on."""


class RequestError(Exception):
    """A request got no answer. `remedy` is what the runner should do about it."""

    status: int | None = None  # of the HTTP response, if one came

    def __init__(self, message: str, remedy: Remedy, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.remedy = remedy
        self.retry_after = retry_after


class ReplyTimeoutError(RequestError):
    """The request went out and its reply did not come in time, so the provider may still charge for it."""


@contextmanager
def needs_extra(extra: str, purpose: str | Argument, *otherwise: str | Argument) -> Iterator[None]:
    """Turn a failed import of an optional dependency into advice."""
    try:
        yield
    except ModuleNotFoundError as error:
        cause = f" needs the '{extra}' extra ({error.name} is missing): "
        advice = f"in a clone of toolbias, run pip install '.[{extra}]', or put [{extra}] after the wheel's name"
        raise InputError(purpose, cause, advice, *otherwise) from error
