"""Finding the tools in a file, whichever way it holds them. docs/own-tools.md lists the formats."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from toolbench.core.errors import InputError
from toolbench.core.files import distinct_paths, read_data, validate
from toolbench.core.progress import progress_bar
from toolbench.core.types import Json
from toolbench.formats.tool_schema import object_schema
from toolbench.formats.toolbench.api import Api, ListedApi
from toolbench.formats.tools.endpoint import Endpoint, creation_in, definition_in, identified
from toolbench.formats.tools.openapi import operations

_SCHEMA_KEYS = ("inputSchema", "input_schema", "parameters", "parametersJsonSchema")
_LIST_KEYS = ("tools", "functions", "functionDeclarations", "function_declarations", "function", "content", "result")
_SERVER_KEYS = ("server_info", "serverInfo", "info")
_SUFFIXES = (".json", ".jsonl", ".yaml", ".yml")


@dataclass
class Catalogue:
    """Endpoints in the order in which they were listed. A definition that is listed again counts once."""

    notes: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)  # in a folder, where one bad file need not stop the rest
    _found: dict[str, Endpoint] = field(default_factory=dict)
    _sources: Counter[str] = field(default_factory=Counter)

    @property
    def endpoints(self) -> list[Endpoint]:
        return identified(self._found.values())

    def read(self, path: Path) -> None:
        if not path.is_dir():
            self.add(read_data(path), path, path.stem)
            return
        files = sorted(
            file
            for file in path.rglob("*")
            if file.suffix.lower() in _SUFFIXES and not any(part[0] == "." for part in file.relative_to(path).parts)
        )
        if not files:
            raise InputError(f"{path}: the folder holds no JSON or YAML file")
        with progress_bar(len(files), "Reading", "file", delay=1) as bar:
            for file in files:
                try:
                    self.add(read_data(file), file, file.stem, file.resolve().parent.name)
                except InputError as error:
                    self.unreadable.append(str(error))
                bar.update()

    def add(self, value: object, origin: object, name: str, category: str | None = None) -> None:
        """The tools in a parsed file. `name` stands for their provider unless the file names one."""
        finder = _Finder(origin, category)
        found = list(finder.walk(value, Endpoint(name, ""), ""))
        if not found:
            raise InputError(f"{origin}: holds no tools, in any format that toolbias reads")
        if finder.partial:
            finder.notes.append(f"{origin} is only part of a listing: it ends with a cursor to a further page.")
        self.notes += dict.fromkeys(finder.notes)
        # Two servers may go by one name. ToolBench's providers are the same wherever they are listed.
        servers = dict.fromkeys(entry.provider for entry in found if "parameters" in entry.definition)
        self._sources.update(servers.keys())
        for entry in found:
            if entry.provider in servers and self._sources[entry.provider] > 1:
                entry = replace(entry, provider=f"{entry.provider}-{self._sources[entry.provider]}")
            self._found.setdefault(json.dumps(vars(entry), sort_keys=True), entry)


def read_catalogue(paths: Iterable[Path], warn: Callable[[str], None]) -> Catalogue:
    """The tools of files and folders. `warn` is told of each file in a folder that had to be skipped."""
    catalogue = Catalogue()
    for path in distinct_paths(paths):
        catalogue.read(path)
    for problem in catalogue.unreadable:
        warn(f"skipped {problem}")
    if catalogue.unreadable and not catalogue.endpoints:
        raise InputError(catalogue.unreadable[0])
    return catalogue


class _Finder:
    def __init__(self, origin: object, category: str | None) -> None:
        self._origin, self._category = origin, category
        self.notes: list[str] = []
        self.partial = False

    def walk(self, value: object, source: Endpoint, place: str, listed: bool = False) -> Iterator[Endpoint]:
        """`source` holds what is known of the provider so far. `listed` says that a tool is expected here."""
        if isinstance(value, list):
            listed = listed or any(map(_is_tool, value))  # then a faulty neighbour is refused, not passed over
            for index, item in enumerate(value):
                yield from self.walk(item, source, f"{place}[{index}]", listed)
        elif not isinstance(value, dict):
            if listed:
                raise self._refusal(place, "should be a tool's definition, which is an object")
        elif "openapi" in value or "swagger" in value:
            try:
                tools = list(operations(value))
            except ValueError as error:
                raise self._refusal(place, str(error)) from error
            yield from self.walk(tools, _source(value, source), place, listed=True)
        elif "api_list" in value:
            yield from self._toolbench(value, source, place)
        elif keys := [
            key for key in _LIST_KEYS if isinstance(value.get(key), list | dict) and _holds_tools(value, key)
        ]:
            if "tools" in keys:
                self.partial = value.get("nextCursor", value.get("next_cursor")) is not None
            for key in keys:
                inner = f"{place}.{key}".lstrip(".")
                yield from self.walk(_as_list(value[key], key), _source(value, source), inner, key != "result")
        elif listed and value.get("type", "function") not in ("function", "custom") and not _schemas(value):
            self.notes.append(
                f"{self._origin}: the built-in tool '{value['type']}' has no definition, so it is left out."
            )
        elif listed or _schemas(value):
            yield self._tool(value, source, place)
        elif isinstance(failure := value.get("error"), dict):
            raise self._refusal(place, f"holds a server's error, not its tools: {failure.get('message')}")

    def _tool(self, value: Json, source: Endpoint, place: str) -> Endpoint:
        name, description = value.get("name"), value.get("description") or ""
        if not isinstance(name, str) or not name.strip():
            raise self._refusal(place, "a tool needs a name")
        if not isinstance(description, str):
            raise self._refusal(place, f"the description of {name} should be text")
        try:
            schema = object_schema(next(filter(None, _schemas(value)), None))
        except ValueError as error:
            raise self._refusal(place, f"the parameters of {name} {error}") from error
        return replace(
            source, name=name, description=description, definition={"parameters": schema, **creation_in(value)}
        )

    def _toolbench(self, value: Json, source: Endpoint, place: str) -> Iterator[Endpoint]:
        where = f"{self._origin}: {place}.api_list".replace(": .", ": ")
        if "query" in value:
            self.notes.append(f"{self._origin} was read as a list of tools. Its queries were not used.")
            for listed, record in zip(
                validate(list[ListedApi], value["api_list"], where), value["api_list"], strict=True
            ):
                yield listed_endpoint(listed, record)
            return
        provider = str(value.get("tool_name") or value.get("name") or source.provider).strip()
        blurb = str(value.get("tool_description") or "").strip()
        category = str(value.get("category_name") or self._category or "")
        for api, record in zip(validate(list[Api], value["api_list"], where), value["api_list"], strict=True):
            definition = {"required_parameters": [], "optional_parameters": [], **definition_in(record)}
            definition |= creation_in(record, value)
            definition.pop("parameters", None)
            yield Endpoint(provider, api.name.strip(), (api.description or "").strip(), definition, blurb, category)

    def _refusal(self, place: str, cause: str) -> InputError:
        return InputError(f"{self._origin}: {place + ': ' if place else ''}{cause}")


def listed_endpoint(api: ListedApi, record: Json) -> Endpoint:
    """An entry of a ToolBench query's `api_list`."""
    return Endpoint(api.tool_name, api.name, api.description or "", definition_in(record), category=api.category_name)


def _is_tool(value: object) -> bool:
    is_named = isinstance(value, dict) and "name" in value and not value.keys() & {*_LIST_KEYS, "api_list"}
    return is_named or (isinstance(value, dict) and isinstance(value.get("function"), dict))


def _schemas(value: Json) -> list[Any]:
    return [value[key] for key in _SCHEMA_KEYS if key in value]


def _holds_tools(value: Json, key: str) -> bool:
    """A message has `content` too, so that counts only when it holds functions."""
    return key != "content" or any(isinstance(item, dict) and "function" in item for item in value[key])


def _as_list(tools: Any, key: str) -> Any:
    """Tools may also be a map from their names."""
    is_map = key == "tools" and isinstance(tools, dict) and all(isinstance(tool, dict) for tool in tools.values())
    return [{"name": name, **tool} for name, tool in tools.items()] if is_map else tools


def _source(value: Json, outer: Endpoint) -> Endpoint:
    if isinstance(value.get("function"), dict):
        return outer
    server = next((value[key] for key in _SERVER_KEYS if isinstance(value.get(key), dict)), value)
    name, description = server.get("name") or server.get("title"), server.get("description")
    if not isinstance(name, str) or not name.strip():
        return outer
    return Endpoint(name.strip(), "", provider_description=description if isinstance(description, str) else "")
