"""Keeping users' keys out of whatever is stored or shown."""

from collections.abc import Iterable

from toolbench.core.errors import InputError


def check_key(key: str, name: str) -> None:
    """An HTTP library would refuse it too, but with the key in its message."""
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{name} holds a character that no key has; copy it again")


def redacted(text: str, secrets: Iterable[str], shortest: int = 4) -> str:
    for secret in secrets:
        if len(secret) >= shortest:
            text = text.replace(secret, "[key]")
    return text
