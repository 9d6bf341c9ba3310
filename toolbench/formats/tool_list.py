"""A request's list of tools, read flat, and written back with some of them left out or moved."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from toolbench.formats.requests import field_of, name_of

_MARKER = "cache_control"


class ListedTool(NamedTuple):
    name: str | None  # after its namespace and a dot, if it is in one. None for a provider's built-in tool
    definition: Any
    entry: int  # the place in the request's list of the tool, or of its namespace
    inner: int | None = None  # its place in its namespace


def flattened(entries: Sequence[Any]) -> list[ListedTool]:
    tools = []
    for place, entry in enumerate(entries):
        if not _is_namespace(entry):
            tools.append(ListedTool(name_of(entry), entry, place))
            continue
        for inner, member in enumerate(entry["tools"]):
            tools.append(ListedTool(f"{entry['name']}.{name_of(member)}", member, place, inner))
    return tools


def rebuilt(entries: Sequence[Any], tools: Sequence[ListedTool]) -> list[Any]:
    """The list with only `tools`, each at its `entry`. A namespace that is left empty goes."""
    at_place: dict[int, list[Any]] = {}
    nested: dict[int, list[Any]] = {}
    for tool in sorted(tools, key=lambda tool: tool.inner or 0):
        target = at_place if tool.inner is None else nested
        target.setdefault(tool.entry, []).append(tool.definition)
    for place, members in nested.items():
        at_place.setdefault(place, []).append({**entries[place], "tools": members})

    # A cache marker ends a prefix of the list, so it belongs to its place and not to its tool.
    result: list[Any] = []
    for place, entry in enumerate(entries):
        result += [tool if tool is entry else _unmarked(tool) for tool in at_place.get(place, ())]
        if marker := field_of(entry, _MARKER):
            _mark_last(result, marker)
    return result


def _is_namespace(entry: Any) -> bool:
    return (
        field_of(entry, "type") == "namespace" and isinstance(entry, Mapping) and isinstance(entry["tools"], Sequence)
    )


def _unmarked(tool: Any) -> Any:
    if not isinstance(tool, Mapping) or _MARKER not in tool:
        return tool
    return {key: value for key, value in tool.items() if key != _MARKER}


def _mark_last(tools: list[Any], marker: Any) -> None:
    for place in reversed(range(len(tools))):
        tool = tools[place]
        if field_of(tool, _MARKER):
            return
        if isinstance(tool, Mapping) and not tool.get("defer_loading"):  # a deferred tool may carry none
            tools[place] = {**tool, _MARKER: marker}
            return
