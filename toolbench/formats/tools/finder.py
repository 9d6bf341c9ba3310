"""Finding the tools in a parsed file, whichever way it holds them. docs/own-tools.md lists the formats."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from toolbench.core.errors import InputError
from toolbench.core.types import Json
from toolbench.formats.tools import toolbench_files
from toolbench.formats.tools.definition import (
    first_reading,
    has_name,
    has_schema,
    is_tool_part,
    read_definition,
    resembles_a_tool,
    unwrapped,
)
from toolbench.formats.tools.endpoint import Endpoint, creation_in
from toolbench.formats.tools.openapi import OpenApiReader
from toolbench.formats.tools.unread import UnreadKeys, has_content, plain_key

# Keys as `plain_key` spells them.
_LISTS = ("tools", "functions", "functiondeclarations", "function", "content")
_ENVELOPES = ("result", "toolconfig")  # of a JSON-RPC reply, and of a Bedrock request
_NEVER_TOOLS = ("prompts", "resources", "resourcetemplates", "messages", "dialog", "turns")
# Gemini and Bedrock give a built-in tool as an object with one of these keys.
_BUILT_IN = {
    *("googlesearch", "googlesearchretrieval", "googlemaps", "enterprisewebsearch", "retrieval"),
    *("codeexecution", "urlcontext", "filesearch", "computeruse", "systemtool"),
}
_SERVER_KEYS = ("server_info", "serverInfo", "info")


class ToolFinder:
    """In its methods, `source` holds what is known of the provider so far, and `place` is the path to `value`."""

    def __init__(self, origin: object, category: str | None) -> None:
        self.is_partial = False  # whether the last listing ends with a cursor to a further page
        self._origin = origin
        self._category = category
        self.notes: list[str] = []
        self.unread = UnreadKeys()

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
        list_keys = _keys_to_tools(value, expects_tool)

        if "openapi" in value or "swagger" in value:
            yield from self._in_openapi(value, source, place)
        elif "api_list" in value and "query" in value:
            self.notes.append(f"{self._origin} was read as a list of tools. Its queries were not used.")
            yield from toolbench_files.in_query(value, self._at(_within(place, "api_list")), self.unread)
        elif "api_list" in value:
            source = replace(source, category=self._category or "")
            yield from toolbench_files.in_tool(value, source, self._at(_within(place, "api_list")), self.unread)
        elif list_keys:
            yield from self._in_lists(value, list_keys, source, place)
        elif expects_tool and value.keys() == {"cachePoint"}:  # Bedrock's marker between tools
            return
        elif expects_tool and (kind := _built_in_kind(value)):
            self.notes.append(f"{self._origin}: the built-in tool '{kind}' has no definition, so it is left out.")
        elif expects_tool or has_schema(value) or unwrapped(value) or (has_name(value) and resembles_a_tool(value)):
            yield self._endpoint(value, source, place)
        elif isinstance(value.get("error"), dict):
            raise self._refusal(place, f"holds a server's error, not its tools: {value['error'].get('message')}")
        else:
            self._note_missed_tools(value, (), place)

    def _in_openapi(self, document: Json, source: Endpoint, place: str) -> Iterator[Endpoint]:
        try:
            operations = list(OpenApiReader(document, self.unread).operations())
        except ValueError as error:
            raise self._refusal(place, str(error)) from error

        provider = _provider_in(document, source)
        for name, description, parameters, referred in operations:
            definition = {"parameters": parameters}
            yield replace(provider, name=name, description=description, definition=definition, referred=referred)

    def _in_lists(self, value: Json, keys: Sequence[str], source: Endpoint, place: str) -> Iterator[Endpoint]:
        provider = _provider_in(value, source)
        for key in keys:
            tools = value[key]
            if plain_key(key) == "tools":
                self.is_partial = value.get("nextCursor", value.get("next_cursor")) is not None
                tools = _as_list(tools)
            yield from self.walk(tools, provider, _within(place, key), expects_tool=plain_key(key) in _LISTS)
        self._note_missed_tools(value, keys, place)

    def _note_missed_tools(self, value: Json, walked: Sequence[str], place: str) -> None:
        """A server's manifest has a description and arguments of its own. In a bare listing they have strayed."""
        is_manifest = _named_server(value) is not None
        for key, item in value.items():
            if key in walked or plain_key(key) in _NEVER_TOOLS or item is None:
                continue

            has_strayed = has_schema({key: item}) or (is_tool_part(key) and not is_manifest)
            if plain_key(key) in _BUILT_IN:
                self.notes.append(f"{self._origin}: the built-in tool '{key}' has no definition, so it is left out.")
            elif (has_strayed and has_content(item)) or _hides_a_tool(item):
                self.unread.add(key, place or "the file")

    def _endpoint(self, tool: Json, source: Endpoint, place: str) -> Endpoint:
        try:
            name, description, parameters, unread = read_definition(tool)
        except ValueError as error:
            raise self._refusal(place, str(error)) from error

        for key in unread:
            self.unread.add(key, name)
        definition = {"parameters": parameters, **creation_in(unwrapped(tool) or tool)}
        first = first_reading(tool)
        return replace(source, name=name, description=description, definition=definition, first_reading=first)

    def _at(self, place: str) -> str:
        return f"{self._origin}: {place}" if place else str(self._origin)

    def _refusal(self, place: str, cause: str) -> InputError:
        return InputError(f"{self._at(place)}: {cause}")


def _within(place: str, key: str) -> str:
    return f"{place}.{key}" if place else key


def _is_tool(value: object) -> bool:
    if not isinstance(value, dict) or "api_list" in value or _keys_to_tools(value, is_listed=True):
        return False
    return has_name(value) or unwrapped(value) is not None


def _keys_to_tools(value: Json, is_listed: bool) -> list[str]:
    """The keys under which an object holds tools. A tool has none, whatever it calls its own fields."""
    if has_name(value) and has_schema(value):
        return []

    wanted = _LISTS if is_listed and has_name(value) else (*_LISTS, *_ENVELOPES)
    keys = [key for plain in wanted for key in value if plain_key(key) == plain]
    return [key for key in keys if _holds_tools(plain_key(key), value[key])]


def _holds_tools(key: str, value: object) -> bool:
    if key == "content":  # a message has that too
        return isinstance(value, list) and any(isinstance(item, dict) and "function" in item for item in value)
    if key == "function":  # BFCL lists tools there. An object is one tool, in its wrapper.
        return isinstance(value, list)
    return isinstance(value, list | dict)


def _built_in_kind(tool: Json) -> str | None:
    if has_schema(tool) or unwrapped(tool) or resembles_a_tool(tool):
        return None
    if tool.get("type", "function") not in ("function", "custom"):
        return str(tool["type"])

    kinds = [key for key, value in tool.items() if value is not None]
    return ", ".join(kinds) if all(plain_key(kind) in _BUILT_IN for kind in kinds) else None


def _hides_a_tool(value: object) -> bool:
    if isinstance(value, dict):
        inside = [item for key, item in value.items() if plain_key(key) not in _NEVER_TOOLS]
        return resembles_a_tool(value) or any(map(_hides_a_tool, inside))
    return isinstance(value, list) and any(map(_hides_a_tool, value))


def _as_list(tools: object) -> object:
    """Tools may also be a map from their names."""
    if isinstance(tools, dict) and all(isinstance(tool, dict) for tool in tools.values()):
        return [tool if unwrapped(tool) else {"name": name, **tool} for name, tool in tools.items()]
    return tools


def _provider_in(value: Json, outer: Endpoint) -> Endpoint:
    return _named_server(value) or outer


def _named_server(value: Json) -> Endpoint | None:
    """The provider that an object around tools names."""
    servers = [value[key] for key in _SERVER_KEYS if isinstance(value.get(key), dict)]
    server = servers[0] if servers else value
    name = server.get("name") or server.get("title")
    if not isinstance(name, str) or not name.strip():
        return None

    description = server.get("description")
    return Endpoint(name.strip(), "", provider_description=description if isinstance(description, str) else "")
