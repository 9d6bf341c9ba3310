"""Which flags were given, and refusing those that would have no effect."""

from collections.abc import Collection, Sequence
from dataclasses import fields
from typing import Any, TypeVar

from toolbench.core.errors import InputError
from toolbench.core.types import Json

T = TypeVar("T")


def either(several: Sequence[T], one: T | None, flag: str) -> Sequence[T | None]:
    if several and one is not None:
        raise InputError(f"give --{flag} or --{flag}s, not both")
    return several or [one]


def refuse_given(reason: str, *groups: Any, but: Collection[str] = ()) -> None:
    """No flag is ignored in silence."""
    refuse_flags(reason, **{name: True for flags in groups for name in given(flags) if name not in but})


def refuse_flags(reason: str, **values: object) -> None:
    """Refuse the first that is not None."""
    for name in (name for name, value in values.items() if value is not None):
        raise InputError(f"--{name.replace('_', '-')} {reason}")


def given(flags: Any) -> Json:
    """Those of a group that differ from their defaults."""
    return {f.name: getattr(flags, f.name) for f in fields(flags) if getattr(flags, f.name) != f.default}


def as_arguments(flags: Any) -> list[str]:
    """The command line that gives this group."""
    values = {name.replace("_", "-"): value for name, value in given(flags).items()}
    return [
        f"--{name}" if value is True else f"--no-{name}" if value is False else f"--{name}={value}"
        for name, value in values.items()
    ]
