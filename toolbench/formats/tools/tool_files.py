"""A catalogue of the tools in files and folders."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from toolbench.core.errors import InputError
from toolbench.core.files import distinct_paths, read_data
from toolbench.core.progress import progress_bar
from toolbench.formats.tools.endpoint import Endpoint, identified
from toolbench.formats.tools.finder import ToolFinder

_SUFFIXES = (".json", ".jsonl", ".yaml", ".yml")


@dataclass
class Catalogue:
    """Endpoints in the order in which they were listed. A definition that is listed again counts once."""

    notes: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)  # in a folder, where one bad file need not stop the rest
    _by_definition: dict[str, Endpoint] = field(default_factory=dict)
    _servers: Counter[str] = field(default_factory=Counter)  # how many have gone by each name

    @property
    def endpoints(self) -> list[Endpoint]:
        return identified(self._by_definition.values())

    def read(self, path: Path) -> None:
        if path.is_dir():
            self._read_folder(path)
        else:
            self.add(read_data(path), path, path.stem)

    def add(self, value: object, origin: object, name: str, category: str | None = None) -> None:
        """The tools in a parsed file. `name` stands for their provider unless the file names one."""
        finder = ToolFinder(origin, category)
        found = list(finder.walk(value, Endpoint(provider=name, name="")))
        if not found:
            raise InputError(f"{origin}: holds no tools, in any format that toolbias reads")

        self.notes += dict.fromkeys(finder.notes)
        if finder.is_partial:
            self.notes.append(f"{origin} is only part of a listing: it ends with a cursor to a further page.")

        for endpoint in self._with_servers_apart(found):
            definition = json.dumps(vars(endpoint), sort_keys=True)
            self._by_definition.setdefault(definition, endpoint)

    def _read_folder(self, folder: Path) -> None:
        files = sorted(file for file in folder.rglob("*") if _may_hold_tools(file.relative_to(folder)))
        if not files:
            raise InputError(f"{folder}: the folder holds no JSON or YAML file")

        with progress_bar(len(files), "Reading", "file", delay=1) as bar:
            for file in files:
                try:
                    self.add(read_data(file), file, file.stem, category=file.resolve().parent.name)
                except InputError as error:
                    self.unreadable.append(str(error))
                bar.update()

    def _with_servers_apart(self, endpoints: Sequence[Endpoint]) -> list[Endpoint]:
        """A server with the name of an earlier one gets a number. ToolBench's providers are the same everywhere."""
        servers = {endpoint.provider for endpoint in endpoints if endpoint.has_schema}
        self._servers.update(servers)

        renamed = []
        for endpoint in endpoints:
            number = self._servers[endpoint.provider]
            if endpoint.provider in servers and number > 1:
                endpoint = replace(endpoint, provider=f"{endpoint.provider}-{number}")
            renamed.append(endpoint)
        return renamed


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


def _may_hold_tools(relative: Path) -> bool:
    is_hidden = any(part.startswith(".") for part in relative.parts)
    return relative.suffix.lower() in _SUFFIXES and not is_hidden
