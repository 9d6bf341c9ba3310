"""Keeping users' keys out of whatever is stored or shown."""

import re
from collections.abc import Iterable
from functools import lru_cache
from html import escape
from urllib.parse import quote

from toolbench.core.errors import InputError


def check_key(key: str, name: str) -> None:
    """An HTTP library would refuse it too, but with the key in its message."""
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{name} holds a character that no key has; copy it again")


def redacted(text: str, secrets: Iterable[str], shortest: int = 4) -> str:
    """Also where a server gives a secret back with the escapes of a URL, of JSON or of HTML."""
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= shortest:
            text = _in_any_spelling(secret).sub("[key]", text)
    return text


@lru_cache(maxsize=64)
def _in_any_spelling(secret: str) -> re.Pattern[str]:
    return re.compile("".join(map(_spellings, secret)))


def _spellings(char: str) -> str:
    if char.isascii() and char.isalnum():
        return char

    forms = [quote(char, safe="", errors="replace"), f"\\u{ord(char):04x}", f"\\{char}", escape(char), char]
    if char in " +":  # a query string has one for the other
        forms += [" ", "+", "%20", "%2B"]
    return f"(?i:{'|'.join(map(re.escape, dict.fromkeys(forms)))})"
