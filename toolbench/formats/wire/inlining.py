"""Flattening a JSON Schema: its references replaced by their targets, and its branches merged into one."""

from collections.abc import Sequence
from typing import Any

from toolbench.core.types import Json
from toolbench.formats.tool_schema import list_at, map_at

Trail = tuple[str, ...]
"""The references that were followed on the way to a node."""

ROOT: Trail = ("#",)

_MOST_INLINED = 1000  # references can multiply exponentially
_LONGEST_TRAIL = 20


class Inliner:
    """For the nodes of one schema. Each method gives a new node, and the trail that leads on from it."""

    def __init__(self, root: Json) -> None:
        self._root = root
        self._inlined = 0

    def merge(self, node: Json, trail: Trail, combinators: Sequence[str]) -> tuple[Json, Trail]:
        """One schema with the properties of all the branches of these combinators."""
        node, trail = self._follow(node, trail)
        merged = _without(node, *combinators)
        whole_trail = trail

        for combinator in combinators:
            branches = []
            for entry in list_at(node, combinator):
                if isinstance(entry, dict):
                    branch, branch_trail = self.merge(entry, trail, combinators)
                    whole_trail += branch_trail[len(trail) :]
                    branches.append(branch)
            merged = _with_branches(merged, branches, combinator)
        return merged, whole_trail

    def _follow(self, node: Json, trail: Trail) -> tuple[Json, Trail]:
        """`node` with its reference replaced by the target. One that cannot be inlined becomes any object."""
        while isinstance(node.get("$ref"), str):
            reference = node["$ref"]
            self._inlined += 1
            is_cycle = reference in trail
            is_too_much = self._inlined > _MOST_INLINED or len(trail) > _LONGEST_TRAIL
            target = None if is_cycle or is_too_much else self._find(reference)

            node = (target or {"type": "object"}) | _without(node, "$ref")
            trail += (reference,)
        return node, trail

    def _find(self, reference: str) -> Json | None:
        """What a JSON Pointer into this schema points at."""
        if not reference.startswith("#"):
            return None

        node = self._root
        for step in reference.split("/")[1:]:
            key = step.replace("~1", "/").replace("~0", "~")
            node = map_at(node, key)
        return node


def _with_branches(node: Json, branches: Sequence[Json], combinator: str) -> Json:
    """Where they differ, the node wins over its branches, and an earlier branch over a later one."""
    merged = dict(node)
    for branch in branches:
        properties = map_at(branch, "properties") | map_at(merged, "properties")
        if properties:
            merged["properties"] = properties
        merged = _without(branch, "required") | merged

    if required := _required_by(branches, combinator):
        names = [str(name) for name in list_at(merged, "required") + required]
        merged["required"] = list(dict.fromkeys(names))
    return merged


def _required_by(branches: Sequence[Json], combinator: str) -> list[Any]:
    """Of alternatives, only what each requires is required."""
    needs = [list_at(branch, "required") for branch in branches]
    names = [name for need in needs for name in need]
    if combinator != "allOf":
        for need in needs:
            names = [name for name in names if name in need]
    return names


def _without(node: Json, *keywords: str) -> Json:
    return {keyword: value for keyword, value in node.items() if keyword not in keywords}
