"""The tools that logged requests offered, of every kind that the wire formats have."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from toolbench.core.types import Call, Json
from toolbench.formats import requests
from toolbench.formats.logs.entry import at, decoded, first_of
from toolbench.formats.tools.definition import read_definition
from toolbench.formats.tools.endpoint import Endpoint
from toolbench.formats.wire.blocks import is_tool_search

_LISTING_ITEMS = ("mcp_list_tools", "mcp_tool_listing", "tool_search_output", "additional_tools")
_VERSION = re.compile(r"(_use)?(_preview)?(_\d[\d_]+)?$")  # web_search_preview is called as web_search


class LoggedTool(NamedTuple):
    namespace: str
    name: str  # empty for an MCP server whose tools are not listed
    definition: Json | None = None  # None for a provider's own tool, and empty for one that is only named

    @property
    def full_name(self) -> str:
        return f"{self.namespace}.{self.name}" if self.namespace else self.name


class LoggedOffer(NamedTuple):
    names: dict[str, str]  # each tool's own name, by its full name, in the order offered
    servers: frozenset[str] = frozenset()  # whose tools may not all be listed

    def full_name_of(self, call: Call) -> str:
        """Loggers drop a call's namespace, and some servers add one."""
        written = LoggedTool(call.namespace, call.name).full_name
        if written in self.names or call.namespace in self.servers:
            return written

        namesakes = [full_name for full_name, name in self.names.items() if name == call.name]
        is_same = len(namesakes) == 1 and (not call.namespace or namesakes == [call.name])
        return namesakes[0] if is_same else written


class ToolBook:
    """Every tool of a log, by its full name. Only a definition that differs from the last one is read."""

    def __init__(self) -> None:
        self.endpoints: dict[str, Endpoint] = {}  # the latest definition of each
        self.edited: set[str] = set()
        self.built_in: set[str] = set()
        self.unread_keys: dict[str, str] = {}  # of each definition that has any, the first
        self._as_logged: dict[str, Json] = {}

    def read(self, request: Json, response: Json) -> LoggedOffer | None:
        """None if the request lists no tools. Raises ValueError, or the like, if one cannot be read."""
        listed = [tool for entry in _entries(request, response) for tool in _flattened(entry)]
        if not listed:
            return None

        names = {}
        for tool in _at_their_servers(listed):
            if tool.name:
                names[tool.full_name] = tool.name
                self._note(tool)

        servers = frozenset(tool.namespace for tool in listed if not tool.name)
        return LoggedOffer(_allowed(names, request), servers)

    def note_called(self, call: Call) -> None:
        """A tool that is known only from calls to it."""
        full_name = LoggedTool(call.namespace, call.name).full_name
        if full_name not in self.endpoints:
            self.endpoints[full_name] = undefined_endpoint(full_name, call.name)

    def is_defined(self, full_name: str) -> bool:
        return full_name in self._as_logged

    def _note(self, tool: LoggedTool) -> None:
        full_name = tool.full_name
        if not tool.definition:
            if tool.definition is None:
                self.built_in.add(full_name)
            if full_name not in self.endpoints:
                self.endpoints[full_name] = undefined_endpoint(full_name, tool.name)
            return
        if self._as_logged.get(full_name) == tool.definition:
            return

        name, description, parameters, unread = read_definition(tool.definition)
        endpoint = Endpoint(tool.namespace, name, description, {"parameters": parameters}, id=full_name)
        if self.is_defined(full_name) and endpoint.tool != self.endpoints[full_name].tool:
            self.edited.add(full_name)
        if unread:
            self.unread_keys[full_name] = unread[0]
        self.endpoints[full_name] = endpoint
        self._as_logged[full_name] = tool.definition


def undefined_endpoint(full_name: str, name: str) -> Endpoint:
    return Endpoint("", name, definition={"parameters": {"type": "object", "properties": {}}}, id=full_name)


def leaves_choice(request: Json) -> bool:
    """Whether the model was free to pick among the tools, or among those that were allowed."""
    match _tool_choice(request):
        case {"auto": _} | {"any": _} | {"type": "allowed_tools"}:
            return True
        case choice:
            return choice is True or requests.is_free(choice)


def _tool_choice(request: Json) -> Any:
    return first_of(request, "tool_choice", "function_call") or at(request, "toolConfig", "toolChoice")


def _allowed(names: dict[str, str], request: Json) -> dict[str, str]:
    match _tool_choice(request):
        case {"allowed_tools": {"tools": entries}} | {"type": "allowed_tools", "tools": entries}:
            allowed = {tool.name or tool.namespace for entry in entries for tool in _flattened(entry)}
            return {full: name for full, name in names.items() if {name, full.rpartition(".")[0]} & allowed}
        case _:
            return names


def _entries(request: Json, response: Json) -> list[Any]:
    """The request's list, and then the tools that were loaded on the way."""
    tools = first_of(request, "tools", "functions") or at(request, "toolConfig", "tools") or []
    if not isinstance(tools, list):
        raise ValueError("the tools should be a list")

    servers = [{"type": "mcp", "server_label": server["name"]} for server in request.get("mcp_servers") or ()]
    loaded = []
    for items in (request.get("input"), response.get("output"), response.get("content")):
        if isinstance(items, list):
            loaded += [item for item in items if isinstance(item, dict) and item.get("type") in _LISTING_ITEMS]
    return [*tools, *servers, *loaded]


def _at_their_servers(listed: list[LoggedTool]) -> list[LoggedTool]:
    """A server's tools stand where the request has the server, though they are listed later."""
    servers: dict[str, int] = {}
    for place, tool in enumerate(listed):
        if not tool.name:
            servers.setdefault(tool.namespace, place)
    if not servers:
        return listed

    placed = sorted(enumerate(listed), key=lambda entry: servers.get(entry[1].namespace, entry[0]))
    return [tool for _, tool in placed]


def _flattened(entry: Any, namespace: str = "") -> Iterator[LoggedTool]:
    entry = decoded(entry)
    match entry:
        case {"function": {"name": str(name)}} | {"toolSpec": {"name": str(name)}} if name:
            yield LoggedTool(namespace, name, entry)
        case {"custom": {"name": str(name)} as tool} | ({"type": "custom", "name": str(name)} as tool) if name:
            yield LoggedTool(namespace, name, {key: tool[key] for key in tool if key not in ("type", "format")})
        case {"tools": list(tools)} | {"function_declarations": list(tools)} | {"functionDeclarations": list(tools)}:
            inner = first_of(entry, "name", "server_label", "mcp_server_name") or namespace
            for tool in tools:
                yield from _flattened(tool, str(inner))
        case {"type": "mcp", "server_label": str(server)} | {"type": "mcp_toolset", "mcp_server_name": str(server)}:
            yield LoggedTool(server, "")
            yield from _allowed_of_server(server, entry)
        case {"cachePoint": _}:
            pass
        case {"type": str(kind)} as tool if _is_built_in(tool):
            if not is_tool_search(kind):
                yield LoggedTool(namespace, str(tool.get("name") or _VERSION.sub("", kind, count=1)))
        case {"name": str(name)} as tool if name:
            yield LoggedTool(namespace, name, tool)
        case _:
            raise ValueError("a tool needs a name")


def _allowed_of_server(server: str, entry: Json) -> Iterator[LoggedTool]:
    names = at(entry, "allowed_tools", "tool_names") or entry.get("allowed_tools")
    if isinstance(names, list):
        for name in names:
            yield LoggedTool(server, name, {})


def _is_built_in(tool: Mapping[str, Any]) -> bool:
    is_callers = tool["type"] in ("function", "custom", "namespace")
    return not is_callers and tool.keys().isdisjoint(("description", "parameters", "input_schema", "inputSchema"))
