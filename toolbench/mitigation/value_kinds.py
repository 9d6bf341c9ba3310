"""Kinds of value, such as email addresses, that a query can give and a tool can take."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from toolbench.core.text import name_words
from toolbench.core.types import Tool
from toolbench.formats.tools.endpoint import Endpoint


@dataclass(frozen=True)
class _ValueKind:
    words: str  # that stand for one in a query
    value: str  # a pattern for how one looks
    parameter: str  # a pattern for how a parameter that takes it is named
    is_often_returned: bool = False  # so a description that names it does not show an input


_KINDS = [
    _ValueKind("an email address", r"[\w.+-]{1,64}@[\w@.-]*\w", r"\be ?mail\b"),
    _ValueKind("a URL", r"https?://\S+", r"\b(url|link)\b", is_often_returned=True),
    _ValueKind("an IP address", r"\b\d{1,3}(\.\d{1,3}){3}\b|\b[0-9a-f]{1,4}(:[0-9a-f]{0,4}){3,7}", r"\bip(v4|v6)?\b"),
    _ValueKind(
        "given coordinates",
        r"-?\b\d{1,3}\.\d+\D{1,30}?-?\d{1,3}\.\d+",
        r"\b(lat|latitude|latlng|coordinates?)\b",
        is_often_returned=True,
    ),
    _ValueKind("a domain name", r"\b[a-z][\w-]{0,62}(\.[a-z]{2,12})+\b", r"\bdomain\b"),
]
_QUOTED = re.compile(r"""["“«].{3,}?["”»]|(?<!\w)['‘].{8,}['’](?!\w)""")

KindFlags = list[bool]
"""One for each kind of value."""


class ReadQuery(NamedTuple):
    without_values: str  # they are put in words, since they say nothing of the job
    gives: KindFlags


def read_query(query: str) -> ReadQuery:
    gives = []
    for kind in _KINDS:
        query, replaced = re.subn(kind.value, kind.words, query, flags=re.IGNORECASE)
        gives.append(replaced > 0)
    return ReadQuery(_QUOTED.sub("this text", query), gives)


def kinds_named(tool: Tool) -> KindFlags:
    """What its main inputs take, by their names alone."""
    names = _plain_words(_main_inputs(tool))
    return [bool(re.search(kind.parameter, names)) for kind in _KINDS]


def kinds_described(tool: Tool, summary: Iterable[str]) -> KindFlags:
    """What its main inputs take, by their descriptions and the tool's `summary` too."""
    inputs = _plain_words(f"{name} {description}" for name, description in _main_inputs(tool).items())
    with_summary = f"{inputs} {_plain_words(summary)}"

    takes = []
    for kind in _KINDS:
        text = inputs if kind.is_often_returned else with_summary
        takes.append(bool(re.search(kind.parameter, text)))
    return takes


def _main_inputs(tool: Tool) -> dict[str, object]:
    """Their descriptions, by name."""
    endpoint = Endpoint("", tool.name, definition={"parameters": tool.parameters})
    return {name: schema.get("description", "") for name, schema in endpoint.main_inputs().items()}


def _plain_words(texts: Iterable[str]) -> str:
    words = name_words(" ".join(texts))
    return " ".join(words)
