"""The four lists that a server has."""

import logging
from dataclasses import dataclass

from mcp.shared.subscriptions import PromptsListChanged, ResourcesListChanged, ServerEvent, ToolsListChanged
from mcp_types.methods import validate_server_result
from mcp_types.version import LATEST_HANDSHAKE_VERSION
from pydantic import ValidationError

from toolbench.core.types import Json
from toolbench.formats.tool_schema import map_at

_LOG = logging.getLogger("toolbench.gateway")


@dataclass(frozen=True)
class ListKind:
    method: str
    key: str  # of the items in a page
    capability: str
    id_key: str  # what an item is asked for by
    change: ServerEvent


TOOLS = ListKind("tools/list", "tools", "tools", "name", ToolsListChanged())
PROMPTS = ListKind("prompts/list", "prompts", "prompts", "name", PromptsListChanged())
RESOURCES = ListKind("resources/list", "resources", "resources", "uri", ResourcesListChanged())
TEMPLATES = ListKind(
    "resources/templates/list", "resourceTemplates", "resources", "uriTemplate", ResourcesListChanged()
)
LIST_KINDS = (TOOLS, PROMPTS, RESOURCES, TEMPLATES)


def by_id(kind: ListKind, items: list[Json], server: str) -> dict[str, Json]:
    """An item that MCP does not allow is left out, since it would make a client refuse every server's list."""
    usable: dict[str, Json] = {}
    for item in items:
        if kind is TOOLS:
            item = {**item, "inputSchema": {**map_at(item, "inputSchema"), "type": "object"}}
            item.pop("execution", None)  # tasks are not passed on
        try:
            validate_server_result(kind.method, LATEST_HANDSHAKE_VERSION, {kind.key: [for_older_client(item)]})
        except ValidationError:
            _LOG.warning("%s: %r in its %s is not valid MCP, so it is left out", server, item.get("name"), kind.method)
        else:
            usable.setdefault(item[kind.id_key], item)
    return usable


def for_older_client(item: Json) -> Json:
    """Before 2026-07-28 a tool's structured result had to be an object."""
    if "outputSchema" not in item or map_at(item, "outputSchema").get("type") == "object":
        return item
    return {key: value for key, value in item.items() if key != "outputSchema"}
