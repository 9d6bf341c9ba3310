"""A catalogue of the tools in files and folders."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from toolbench.core.errors import InputError
from toolbench.core.files import distinct_paths, read_data
from toolbench.core.notes import as_warning, warnings_in
from toolbench.core.progress import progress_bar
from toolbench.formats.tools.endpoint import Endpoint, identified
from toolbench.formats.tools.finder import ToolFinder

_SUFFIXES = (".json", ".jsonl", ".ndjson", ".yaml", ".yml")
_NAMELESS = "tools"  # registries give each server a folder, with a file of this name in it


@dataclass
class Catalogue:
    """Endpoints in the order in which they were listed. A definition that is listed again counts once."""

    notes: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)  # in a folder, where one bad file need not stop the rest
    _sources: list[list[Endpoint]] = field(default_factory=list)  # the tools of each file or server
    _named_for_folder: dict[int, str] = field(default_factory=dict)  # the folder's name, by the source's index

    @property
    def endpoints(self) -> list[Endpoint]:
        sources = list(self._sources)
        for index, folder in self._named_for_folder.items():
            sources[index] = [_named_for(folder, endpoint) for endpoint in sources[index]]
        return _merged(sources)

    @property
    def released_endpoints(self) -> list[Endpoint]:
        """The same, with the ids of the first release, which named no file for its folder."""
        return _merged(self._sources)

    @property
    def as_first_read(self) -> list[Endpoint]:
        """The same, without what the first release passed over. It tells which folder that release made of them."""
        return _merged([[endpoint.as_first_read() for endpoint in endpoints] for endpoints in self._sources])

    def read(self, path: Path) -> None:
        if path.is_dir():
            self._read_folder(path)
        else:
            self.add_file(read_data(path), path)

    def add_file(self, value: object, path: Path, category: str | None = None) -> None:
        self.add(value, path, path.stem, category)
        if path.stem == _NAMELESS and path.parent.name not in ("", ".."):
            self._named_for_folder[len(self._sources) - 1] = path.parent.name

    def add(self, value: object, origin: object, name: str, category: str | None = None) -> None:
        """The tools in a parsed file. `name` stands for their provider unless the file names one."""
        finder = ToolFinder(origin, category)
        found = list(finder.walk(value, Endpoint(provider=name, name="")))
        if not found:
            raise InputError(f"{origin}: holds no tools, in any format that toolbias reads")

        self.notes += dict.fromkeys(finder.notes)
        self.notes += map(as_warning, finder.unread.notes(origin))
        if finder.is_partial:
            self.notes.append(f"{origin} is only part of a listing: it ends with a cursor to a further page.")

        self._sources.append(found)

    def _read_folder(self, folder: Path) -> None:
        files = sorted(file for file in folder.rglob("*") if _may_hold_tools(file.relative_to(folder)))
        if not files:
            raise InputError(f"{folder}: the folder holds no JSON or YAML file")

        with progress_bar(len(files), "Reading", "file", delay=1) as bar:
            for file in files:
                try:
                    self.add_file(read_data(file), file, category=file.resolve().parent.name)
                except InputError as error:
                    self.unreadable.append(str(error))
                bar.update()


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


def read_definitions(paths: Iterable[Path], warn: Callable[[str], None]) -> list[Endpoint]:
    """For files that only supply other endpoints' parameters. `warn` is also told what was not understood."""
    catalogue = read_catalogue(paths, warn)
    for warning in warnings_in(catalogue.notes):
        warn(warning)
    return catalogue.endpoints


def _named_for(folder: str, endpoint: Endpoint) -> Endpoint:
    return replace(endpoint, provider=folder) if endpoint.provider == _NAMELESS and endpoint.has_schema else endpoint


def _merged(sources: Sequence[Sequence[Endpoint]]) -> list[Endpoint]:
    """A server with the name of an earlier one gets a number. ToolBench's providers are the same everywhere."""
    uses = Counter[str]()
    by_definition: dict[str, Endpoint] = {}
    for endpoints in sources:
        servers = {endpoint.provider for endpoint in endpoints if endpoint.has_schema}
        uses.update(servers)

        for endpoint in endpoints:
            number = uses[endpoint.provider]
            if endpoint.provider in servers and number > 1:
                endpoint = replace(endpoint, provider=f"{endpoint.provider}-{number}")
            by_definition.setdefault(_content(endpoint), endpoint)
    return identified(by_definition.values())


def _content(endpoint: Endpoint) -> str:
    provider = [endpoint.category, endpoint.provider, endpoint.provider_description]
    shared = endpoint.referred and endpoint.referred.schemas.digest
    return json.dumps([provider, endpoint.name, endpoint.description, endpoint.definition, shared], sort_keys=True)


def _may_hold_tools(relative: Path) -> bool:
    is_hidden = any(part.startswith(".") for part in relative.parts)
    return relative.suffix.lower() in _SUFFIXES and not is_hidden
