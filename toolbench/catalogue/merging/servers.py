"""What a gateway file needs to know of the servers that the tools came from."""

import json
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from toolbench.core.errors import InputError
from toolbench.core.names import distinct
from toolbench.core.types import Json
from toolbench.formats.tool_schema import map_at
from toolbench.formats.tools.client_entry import ConfiguredServer, read_entry
from toolbench.formats.tools.client_file import ClientFile, is_client_file, read_settings
from toolbench.formats.tools.endpoint import Endpoint
from toolbench.formats.tools.tool_files import Catalogue

_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(:-[^}]*)?\}")
_SHORTEST_SECRET = 8


@dataclass
class HintedCatalogue(Catalogue):
    """It also keeps MCP's annotations, which no model sees, and the name that each listing's server went by."""

    names: list[str] = field(default_factory=list)  # of the listings, in order
    _hints: dict[tuple[str, str], Json] = field(default_factory=dict)  # by a tool's name and description

    def add(self, value: object, origin: object, name: str, category: str | None = None) -> None:
        super().add(value, origin, name, category)
        self.names.append(name)

        annotations = dict(_annotations_in(value))
        for endpoint in self._sources[-1]:
            own = annotations.get(endpoint.name, {})
            of_twins = self._hints.get((endpoint.name, endpoint.description), own)
            agreed = {hint: said for hint, said in own.items() if of_twins.get(hint) == said}
            self._hints[endpoint.name, endpoint.description] = agreed

    def hints_of(self, endpoint: Endpoint) -> Json:
        return self._hints.get((endpoint.name, endpoint.description), {})


def _annotations_in(value: object) -> Iterator[tuple[str, Json]]:
    if isinstance(value, dict) and isinstance(value.get("name"), str) and "annotations" in value:
        yield value["name"], map_at(value, "annotations")
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _annotations_in(inner)


def server_entries(paths: Sequence[Path], addresses: Sequence[str], catalogue: HintedCatalogue) -> dict[str, Json]:
    """For `mcpServers`: every server of the clients' files, and each one that was given by its address."""
    entries: dict[str, Json] = {}
    for path in paths:
        settings = None if path.is_dir() else read_settings(path)
        if settings and is_client_file(settings):
            file = ClientFile(settings, path)
            for name in file.entries:
                if name in entries:
                    raise InputError(f"{file.origin(name)}: an earlier file has a server of that name; rename one")
                if server := read_entry(file, name, notes=[]):
                    entries[name] = _portable(server, file.entries[name])

    if addresses:
        if any(note.endswith("offers no tools.") for note in catalogue.notes):
            raise InputError("a server offers no tools, so its name is not known; name the servers in a client's file")
        names = distinct(catalogue.names, "-")[-len(addresses) :]  # they are listed last
        entries |= zip(names, map(_entry_at, addresses), strict=True)
    return entries


def variables_in(value: object) -> dict[str, str]:
    """The environment variables that it refers to, as a client's entry would pass them on."""
    found = _VARIABLE.finditer(json.dumps(value))
    return {match[1]: f"${{{match[1]}{match[2] or ''}}}" for match in found if match[1] != "userHome"}


def _portable(server: ConfiguredServer, written: Json) -> Json:
    """The entry as it was written, if it means the same in a gateway file. Or else in the common words."""
    if server.entry.cwd and not Path(server.entry.cwd).is_absolute():
        server.entry.cwd = str(Path(server.entry.cwd).absolute())
    located = written | ({"cwd": server.entry.cwd} if server.entry.cwd else {})
    try:
        elsewhere = read_entry(ClientFile({"mcpServers": {server.name: located}}, Path()), server.name, notes=[])
    except InputError:
        elsewhere = None
    if elsewhere == server:
        return located

    entry = server.entry.model_dump(exclude_defaults=True)
    entry |= {"includeTools": server.only} if server.only is not None else {}
    hidden = server.hidden + _switched_off(server)
    entry |= {"excludeTools": hidden} if hidden else {}
    return _with_variables_restored(entry, written)


def _switched_off(server: ConfiguredServer) -> list[str]:
    """OpenCode hides tools by patterns. A name can be carried over, and a wildcard cannot."""
    prefix = f"{server.name}_"
    names = [pattern.removeprefix(prefix) for pattern, is_on in server.switches.items() if not is_on]
    hidden = [name for name in names if not server.offers(name)]
    if any(set(name) & set("*?[") for name in hidden):
        raise InputError(f"server '{server.name}': its tools are hidden by a pattern; list them in its disabledTools")
    return hidden


def _with_variables_restored(entry: Json, written: Json) -> Json:
    """A key that came from the environment stays there."""
    text = json.dumps(entry)
    for name in set(re.findall(r"\w+", json.dumps(written))):
        value = os.environ.get(name, "")
        if len(value) >= _SHORTEST_SECRET:
            text = text.replace(json.dumps(value)[1:-1], f"${{{name}}}")
    return dict(json.loads(text))


def _entry_at(address: str) -> Json:
    if re.match("https?://", address):
        return {"url": address}
    command, *arguments = shlex.split(address)
    return {"command": command, "args": arguments, "cwd": str(Path.cwd())}
