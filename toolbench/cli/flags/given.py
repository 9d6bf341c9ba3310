"""Which flags were given, and refusing those that would have no effect."""

from collections.abc import Collection, Sequence
from dataclasses import fields
from typing import Any, TypeVar

from toolbench.core.errors import InputError, flag
from toolbench.core.types import Json

T = TypeVar("T")

NO_FLAG = {"is_flag": False}  # the metadata of a field that the program sets


def either(several: Sequence[T], one: T | None, name: str) -> Sequence[T | None]:
    """The values of --NAMEs, or else that of --NAME alone."""
    if several and one is not None:
        raise InputError(f"give --{name} or --{name}s, not both")
    return several or [one]


def refuse_given(reason: str, *groups: Any, but: Collection[str] = ()) -> None:
    """No flag is ignored in silence."""
    for flags in groups:
        for name in given(flags):
            if name not in but:
                raise InputError(f"{flag(name)} {reason}")


def refuse_flags(reason: str, **values: object) -> None:
    """Refuse the first that is not None."""
    for name, value in values.items():
        if value is not None:
            raise InputError(f"{flag(name)} {reason}")


def given(flags: Any) -> Json:
    """Those of a group that differ from their defaults."""
    changed = {}
    for field in fields(flags):
        value = getattr(flags, field.name)
        if value != field.default and field.metadata != NO_FLAG:
            changed[field.name] = value
    return changed


def as_arguments(flags: Any) -> list[str]:
    """The command line that gives this group."""
    return [_as_argument(name, value) for name, value in given(flags).items()]


def _as_argument(name: str, value: object) -> str:
    if value is True:
        return flag(name)
    if value is False:
        return flag(f"no_{name}")
    return f"{flag(name)}={value}"
