"""Finding the tools in a parsed file, whichever way it holds them. docs/own-tools.md lists the formats."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from toolbench.core.errors import InputError
from toolbench.core.files import validate
from toolbench.core.types import Json
from toolbench.formats.tool_schema import object_schema
from toolbench.formats.toolbench.api import Api, ListedApi
from toolbench.formats.tools.endpoint import Endpoint, creation_in, definition_in, listed_endpoint
from toolbench.formats.tools.openapi import operations

_SCHEMA_KEYS = ("inputSchema", "input_schema", "parameters", "parametersJsonSchema")
_LIST_KEYS = ("tools", "functions", "functionDeclarations", "function_declarations", "function", "content", "result")
_SERVER_KEYS = ("server_info", "serverInfo", "info")


class ToolFinder:
    """In its methods, `source` holds what is known of the provider so far, and `place` is the path to `value`."""

    def __init__(self, origin: object, category: str | None) -> None:
        self.notes: list[str] = []
        self.is_partial = False  # whether the last listing ends with a cursor to a further page
        self._origin = origin
        self._category = category

    def walk(self, value: object, source: Endpoint, place: str = "", expects_tool: bool = False) -> Iterator[Endpoint]:
        if isinstance(value, list):
            expects_tool = expects_tool or any(map(_is_tool, value))  # a faulty neighbour is refused, not passed over
            for index, item in enumerate(value):
                yield from self.walk(item, source, f"{place}[{index}]", expects_tool)
        elif isinstance(value, dict):
            yield from self._in_object(value, source, place, expects_tool)
        elif expects_tool:
            raise self._refusal(place, "should be a tool's definition, which is an object")

    def _in_object(self, value: Json, source: Endpoint, place: str, expects_tool: bool) -> Iterator[Endpoint]:
        list_keys = [key for key in _LIST_KEYS if _holds_tools(value, key)]

        if "openapi" in value or "swagger" in value:
            yield from self._in_openapi(value, source, place)
        elif "api_list" in value and "query" in value:
            yield from self._in_toolbench_query(value, place)
        elif "api_list" in value:
            yield from self._in_toolbench_tool(value, source, place)
        elif list_keys:
            yield from self._in_lists(value, list_keys, source, place)
        elif expects_tool and _is_built_in(value):
            kind = value["type"]
            self.notes.append(f"{self._origin}: the built-in tool '{kind}' has no definition, so it is left out.")
        elif expects_tool or _schemas(value):
            yield self._endpoint(value, source, place)
        elif isinstance(value.get("error"), dict):
            raise self._refusal(place, f"holds a server's error, not its tools: {value['error'].get('message')}")

    def _in_openapi(self, document: Json, source: Endpoint, place: str) -> Iterator[Endpoint]:
        try:
            tools = list(operations(document))
        except ValueError as error:
            raise self._refusal(place, str(error)) from error
        yield from self.walk(tools, _provider_in(document, source), place, expects_tool=True)

    def _in_lists(self, value: Json, keys: Sequence[str], source: Endpoint, place: str) -> Iterator[Endpoint]:
        if "tools" in keys:
            cursor = value.get("nextCursor", value.get("next_cursor"))
            self.is_partial = cursor is not None

        provider = _provider_in(value, source)
        for key in keys:
            tools = _as_list(value[key]) if key == "tools" else value[key]
            yield from self.walk(tools, provider, _within(place, key), expects_tool=key != "result")

    def _in_toolbench_query(self, value: Json, place: str) -> Iterator[Endpoint]:
        self.notes.append(f"{self._origin} was read as a list of tools. Its queries were not used.")
        records = value["api_list"]
        apis = validate(list[ListedApi], records, self._at(_within(place, "api_list")))
        yield from map(listed_endpoint, apis, records)

    def _in_toolbench_tool(self, value: Json, source: Endpoint, place: str) -> Iterator[Endpoint]:
        provider = str(value.get("tool_name") or value.get("name") or source.provider).strip()
        blurb = str(value.get("tool_description") or "").strip()
        category = str(value.get("category_name") or self._category or "")

        records = value["api_list"]
        apis = validate(list[Api], records, self._at(_within(place, "api_list")))
        for api, record in zip(apis, records, strict=True):
            definition = {"required_parameters": [], "optional_parameters": [], **definition_in(record)}
            definition |= creation_in(record, value)
            definition.pop("parameters", None)

            description = (api.description or "").strip()
            yield Endpoint(provider, api.name.strip(), description, definition, blurb, category)

    def _endpoint(self, tool: Json, source: Endpoint, place: str) -> Endpoint:
        name = tool.get("name")
        if not isinstance(name, str) or not name.strip():
            raise self._refusal(place, "a tool needs a name")

        description = tool.get("description") or ""
        if not isinstance(description, str):
            raise self._refusal(place, f"the description of {name} should be text")

        given_schema = next((schema for schema in _schemas(tool) if schema), None)
        try:
            definition = {"parameters": object_schema(given_schema), **creation_in(tool)}
        except ValueError as error:
            raise self._refusal(place, f"the parameters of {name} {error}") from error
        return replace(source, name=name, description=description, definition=definition)

    def _at(self, place: str) -> str:
        return f"{self._origin}: {place}" if place else str(self._origin)

    def _refusal(self, place: str, cause: str) -> InputError:
        return InputError(f"{self._at(place)}: {cause}")


def _within(place: str, key: str) -> str:
    return f"{place}.{key}" if place else key


def _is_tool(value: object) -> bool:
    if not isinstance(value, dict):
        return False
    holds_others = any(key in value for key in (*_LIST_KEYS, "api_list"))
    return _wraps_a_function(value) or ("name" in value and not holds_others)


def _wraps_a_function(value: Json) -> bool:
    """As a tool does in Chat Completions."""
    return isinstance(value.get("function"), dict)


def _is_built_in(tool: Json) -> bool:
    return tool.get("type", "function") not in ("function", "custom") and not _schemas(tool)


def _schemas(value: Json) -> list[Any]:
    return [value[key] for key in _SCHEMA_KEYS if key in value]


def _holds_tools(value: Json, key: str) -> bool:
    if not isinstance(value.get(key), list | dict):
        return False
    if key == "content":  # a message has that too
        return any(isinstance(item, dict) and "function" in item for item in value[key])
    return True


def _as_list(tools: object) -> object:
    """Tools may also be a map from their names."""
    if isinstance(tools, dict) and all(isinstance(tool, dict) for tool in tools.values()):
        return [{"name": name, **tool} for name, tool in tools.items()]
    return tools


def _provider_in(value: Json, outer: Endpoint) -> Endpoint:
    """The provider that an object around tools names, or else the one that was known."""
    if _wraps_a_function(value):
        return outer

    servers = [value[key] for key in _SERVER_KEYS if isinstance(value.get(key), dict)]
    server = servers[0] if servers else value
    name = server.get("name") or server.get("title")
    if not isinstance(name, str) or not name.strip():
        return outer

    description = server.get("description")
    return Endpoint(name.strip(), "", provider_description=description if isinstance(description, str) else "")
