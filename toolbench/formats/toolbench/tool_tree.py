"""ToolBench's tool tree: <root>/<Category>/<tool>.json."""

from contextlib import suppress
from functools import cache
from pathlib import Path

from toolbench.core.errors import InputError
from toolbench.core.files import FileShape, read_json, validate
from toolbench.formats.toolbench.api import Api, category_folder, identifier, slug


class ToolFile(FileShape):
    tool_name: str = ""
    tool_description: str | None = None
    api_list: list[Api]

    def api(self, name: str) -> Api | None:
        exact = [api for api in self.api_list if api.name == name]
        matches = exact or [api for api in self.api_list if identifier(api.name) == identifier(name)]
        return matches[0] if matches else None


class ToolTree:
    def __init__(self, root: Path) -> None:
        self._root = root
        self.find = cache(self._find)
        self._index = cache(self._by_tool_name)

    def _find(self, category: str, tool: str) -> tuple[str, ToolFile] | None:
        """A tool's slug and file. Tools in different categories may share a name."""
        folder = self._root / category_folder(category)
        named = folder / f"{slug(tool)}.json"
        path = named if named.is_file() else self._index(folder).get(slug(tool))
        return (path.stem, _read_tool_file(path)) if path else None

    def _by_tool_name(self, folder: Path) -> dict[str, Path]:
        index = {}
        for path in sorted(folder.glob("*.json")):
            with suppress(InputError):  # another tool's broken file; the caller reports what it cannot find
                name = _read_tool_file(path).tool_name
                index[slug(name)] = path
        return index


def _read_tool_file(path: Path) -> ToolFile:
    return validate(ToolFile, read_json(path), path)
