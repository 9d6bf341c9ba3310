"""YAML as the JSON value that it spells.

The value is built from the parser's events. So depth and aliases are bounded before they cost anything, no tag
constructs an object, and scalars follow YAML 1.2, as OpenAPI requires: `no`, `on` and `2024-01-01` stay text.
"""

import math
import re
from collections.abc import Iterator
from typing import Any

import yaml

MAX_ALIASED = 10_000_000  # characters that aliases may add

_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,99})")
_DECIMAL = re.compile(r"[-+]?(\.[0-9]+|[0-9]+\.[0-9]*|[0-9]+(?=[eE]))([eE][-+]?[0-9]+)?")


def parse_yaml(text: str, max_depth: int) -> list[Any]:
    """The value of each document. Raises ValueError, or RecursionError past `max_depth`."""
    events = yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    builder = _Builder(events, max_depth)
    try:
        return [builder.value(event, 0) for event in events if isinstance(event, yaml.NodeEvent)]
    except yaml.MarkedYAMLError as error:
        place = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ValueError(f"not valid YAML{place}: {error.problem}") from error
    except yaml.YAMLError as error:
        raise ValueError(f"not valid YAML: {str(error).splitlines()[0]}") from error


class _Builder:
    def __init__(self, events: Iterator[yaml.Event], max_depth: int) -> None:
        self._events, self._max_depth = events, max_depth
        self._anchors: dict[str | None, tuple[Any, int]] = {}
        self._size = self._aliased = 0

    def value(self, event: yaml.NodeEvent, depth: int) -> Any:
        if depth > self._max_depth:
            raise RecursionError
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event.anchor)
        start, value = self._size, None
        self._size += 4  # about what the marks around it take in JSON
        if isinstance(event, yaml.ScalarEvent):
            self._size += len(event.value)
            value = event.value if event.style or (event.tag or "").endswith(":str") else _plain(event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.value(item, depth + 1) for item in self._children()]
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - start
        return value

    def _children(self) -> Iterator[yaml.NodeEvent]:
        while isinstance(event := next(self._events), yaml.NodeEvent):
            yield event

    def _mapping(self, depth: int) -> dict[str, Any]:
        own, merged, children = dict[str, Any](), dict[str, Any](), self._children()
        for event in children:
            key, value = self.value(event, depth), self.value(next(children), depth)
            if isinstance(key, list | dict):
                raise ValueError("a YAML key is a list or a mapping, which JSON cannot hold")
            key = event.value if isinstance(event, yaml.ScalarEvent) else str(key)
            bases = value if isinstance(value, list) else [value]
            if key == "<<" and all(isinstance(base, dict) for base in bases):
                for base in reversed(bases):
                    merged |= base
            elif own.setdefault(key, value) != value:
                raise ValueError(f"the key '{key}' appears twice in one object, with different values")
        return merged | own

    def _alias(self, anchor: str | None) -> Any:
        if anchor not in self._anchors:
            raise ValueError(f"the YAML alias *{anchor} has no anchor before it, or lies inside its own anchor")
        value, size = self._anchors[anchor]
        self._size, self._aliased = self._size + size, self._aliased + size
        if self._aliased > MAX_ALIASED:
            raise ValueError(f"its YAML aliases expand to more than the limit of {MAX_ALIASED:,} characters")
        return value


def _plain(text: str) -> Any:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _DECIMAL.fullmatch(text) and math.isfinite(float(text)) else text
