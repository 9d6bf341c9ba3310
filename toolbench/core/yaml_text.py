"""YAML as the JSON value that it spells.

PyYAML's safe loader follows YAML 1.1, in which `no` is false and `2024-01-01` is a date. OpenAPI requires 1.2, so this
builds on its base loader, for which every scalar is text and no tag constructs an object.
"""

import math
import re
from collections.abc import Hashable
from typing import Any

import yaml
from yaml.composer import Composer

MAX_ALIASED = 10_000_000  # characters that aliases may add

_UNQUOTED = "tag:toolbias,unquoted"
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,99})")
_DECIMAL = re.compile(r"[-+]?(\.[0-9]+|[0-9]+\.[0-9]*|[0-9]+(?=[eE]))([eE][-+]?[0-9]+)?")
_MARKS = 4  # about the characters that JSON puts around a value


def parse_yaml(text: str) -> list[Any]:
    """The value of each document. Raises ValueError, or RecursionError if it is nested very deeply."""
    try:
        return list(yaml.load_all(text, _JsonLoader))
    except yaml.MarkedYAMLError as error:
        place = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ValueError(f"not valid YAML{place}: {error.problem}") from error
    except yaml.YAMLError as error:
        raise ValueError(f"not valid YAML: {str(error).splitlines()[0]}") from error


class _JsonLoader(Composer, yaml.CBaseLoader):
    """It parses in C. It composes in Python, since the composer in C crashes the process on deep nesting."""

    def __init__(self, text: str) -> None:
        yaml.CBaseLoader.__init__(self, text)
        Composer.__init__(self)
        self._size = 0
        self._aliased = 0
        self._anchor_sizes: dict[str, int] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        """Refuses a file whose aliases would expand without bound, before they do."""
        event: Any = self.peek_event()
        size_before = self._size
        if isinstance(event, yaml.AliasEvent):
            self._count_alias(str(event.anchor))
            return super().compose_node(parent, index)

        self.anchors.pop(event.anchor, None)  # YAML lets an anchor be defined again, and PyYAML does not
        self._size += _MARKS + len(getattr(event, "value", ""))
        node = super().compose_node(parent, index)
        self._anchor_sizes[event.anchor] = self._size - size_before
        return node

    def construct_scalar(self, node: Any) -> Any:
        if node.style or node.tag.endswith(":str"):
            return node.value
        return _unquoted(node.value)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        own: dict[Hashable, Any] = {}
        merged: dict[Hashable, Any] = {}
        for key_node, value_node in node.value:
            if not isinstance(key_node, yaml.ScalarNode):
                raise ValueError("a YAML key is a list or a mapping, which JSON cannot hold")
            key = key_node.value
            value = self.construct_object(value_node)
            bases = value if isinstance(value, list) else [value]
            if key == "<<" and all(isinstance(base, dict) for base in bases):
                for base in reversed(bases):
                    merged |= base
            elif own.setdefault(key, value) != value:
                raise ValueError(f"the key '{key}' appears twice in one object, with different values")
        return merged | own

    def _count_alias(self, anchor: str) -> None:
        if anchor not in self._anchor_sizes:
            raise ValueError(f"the YAML alias *{anchor} has no anchor before it, or lies inside its own anchor")
        self._size += self._anchor_sizes[anchor]
        self._aliased += self._anchor_sizes[anchor]
        if self._aliased > MAX_ALIASED:
            raise ValueError(f"its YAML aliases expand to more than the limit of {MAX_ALIASED:,} characters")


_JsonLoader.add_implicit_resolver(_UNQUOTED, re.compile(""), None)


def _unquoted(text: str) -> Any:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text)
    if _DECIMAL.fullmatch(text) and math.isfinite(float(text)):
        return float(text)
    return text
