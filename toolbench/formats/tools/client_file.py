"""An MCP client's settings file: where each client keeps its servers, and what it knows that the file does not say."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any

from toolbench.core.errors import InputError
from toolbench.core.files import parse_data, read_text
from toolbench.core.types import Json
from toolbench.formats.tool_schema import list_at, map_at

# The keys that lead to a map of servers, and who uses them.
_PLACES = {
    ("mcpServers",): "most",
    ("servers",): "vscode",
    ("mcp", "servers"): "vscode",
    ("mcp_servers",): "codex",
    ("context_servers",): "zed",
    ("mcp",): "opencode",
}
_NAMES_SERVERS = re.compile(r'"(mcpServers|servers|context_servers|mcp)"\s*:\s*\{')
_WORKSPACE_FOLDERS = (".vscode", ".cursor", ".roo", ".kiro", ".zed", ".gemini", ".codex")

_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*[\s\S]*?(?:\*/|\Z)")
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*[\]}}])")


def read_settings(path: Path) -> Any:
    """As `read_data`, but a client's file may also be TOML, or JSON with comments and trailing commas."""
    text = read_text(path)
    suffix = path.suffix.lower()
    if suffix == ".toml":
        try:
            return tomllib.loads(text)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise InputError(f"{path}: not valid TOML: {error}") from error

    is_json = suffix not in (".yaml", ".yml") and text.lstrip().startswith(("{", "/"))
    if suffix == ".jsonc" or (is_json and _NAMES_SERVERS.search(text)):
        text = _TRAILING_COMMA.sub(_blanked, _COMMENT.sub(_blanked, text))
    return parse_data(path, text)


def _blanked(match: re.Match[str]) -> str:
    """A string stays. The rest becomes spaces, so that a fault is still reported at its own line and column."""
    return match[1] or re.sub(r"[^\n]", " ", match[0])


def is_client_file(value: object) -> bool:
    return isinstance(value, dict) and bool(_servers_in(value)[1] or _projects_in(value))


class ClientFile:
    def __init__(self, settings: Json, path: Path) -> None:
        self.path = path
        self.settings = settings
        self.notes: list[str] = []
        self.client, self.entries = _servers_in(settings)
        self.workspace = _workspace_of(path)
        self._switched_off = list_at(map_at(settings, "mcp"), "excluded")  # Gemini CLI
        self._add_project()

    def origin(self, server: str) -> str:
        return f"{self.path}: server '{server}'"

    def switches_off(self, server: str) -> bool:
        """From outside the server's own entry."""
        allowed = list_at(map_at(self.settings, "mcp"), "allowed")
        return server in self._switched_off or (bool(allowed) and server not in allowed)

    def variables(self) -> dict[str, str]:
        """Those that the client fills in itself, as far as they can be known."""
        known = {"userHome": str(Path.home()), "pathSeparator": os.sep, "/": os.sep}
        if self.workspace:
            known |= dict.fromkeys(["workspaceFolder", "workspaceRoot"], str(self.workspace))
            known["workspaceFolderBasename"] = self.workspace.name

        for prompt in list_at(self.settings, "inputs") + list_at(map_at(self.settings, "mcp"), "inputs"):
            if isinstance(prompt, dict) and isinstance(prompt.get("default"), str):
                known[f"input:{prompt.get('id')}"] = prompt["default"]
        return known

    def _add_project(self) -> None:
        """Claude Code adds the servers of the project that it is started in, and they win over the user's."""
        projects = _projects_in(self.settings)
        chosen = _current_project(map_at(self.settings, "projects"))
        if not self.entries and chosen not in projects:
            if len(projects) > 1:
                listed = ", ".join(projects)
                raise InputError(f"{self.path}: its servers depend on the project; run this in one of {listed}")
            chosen = next(iter(projects), None)

        if chosen:
            project = map_at(self.settings["projects"], chosen)
            self.entries = self.entries | map_at(project, "mcpServers")
            self._switched_off = list_at(project, "disabledMcpServers")
            self.workspace = Path(chosen) if Path(chosen).is_dir() else None

        others = ", ".join(folder for folder in projects if folder != chosen)
        if others:
            self.notes.append(f"{self.path}: the servers of other projects are left out: {others}.")


def _servers_in(settings: Json) -> tuple[str, Json]:
    """The kind of client, and its servers by name."""
    for (*outer, key), client in _PLACES.items():
        holder = map_at(settings, outer[0]) if outer else settings
        servers = map_at(holder, key)
        if key == "mcpServers":  # Continue lists them
            listed = [entry for entry in list_at(holder, key) if isinstance(entry, dict)]
            servers = servers or {str(entry.get("name")): entry for entry in listed}
        if key == "mcp":  # other clients keep their options there
            servers = {name: entry for name, entry in servers.items() if "type" in map_at(servers, name)}
        if servers:
            return client, servers
    return "most", {}


def _projects_in(settings: Json) -> list[str]:
    """The folders that have servers of their own."""
    projects = map_at(settings, "projects")
    return [folder for folder in projects if map_at(map_at(projects, folder), "mcpServers")]


def _current_project(projects: Json) -> str | None:
    here = Path.cwd()
    return next((str(folder) for folder in (here, *here.parents) if str(folder) in projects), None)


def _workspace_of(path: Path) -> Path | None:
    """None for a file that serves every workspace."""
    folder = path.absolute().parent
    if path.name == ".mcp.json":
        return folder
    if folder.name in _WORKSPACE_FOLDERS and folder.parent != Path.home():
        return folder.parent
    return None
