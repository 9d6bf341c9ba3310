"""One server of a client's settings file, as that client would start it and offer its tools."""

import io
import os
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from pydantic import AliasChoices, Field

from toolbench.core.errors import InputError, needs_extra
from toolbench.core.files import FileShape, read_text, validate
from toolbench.core.types import Json
from toolbench.formats.tool_schema import map_at
from toolbench.formats.tools.client_file import ClientFile
from toolbench.formats.tools.mcp_settings import ServerEntry, required_variable, with_variables_filled
from toolbench.formats.tools.unread import UnreadKeys

_ONLY = ("includeTools", "enabled_tools", "tools")  # Gemini CLI, Codex, Copilot CLI
_HIDDEN = ("disabledTools", "excludeTools", "disabled_tools")  # Roo Code, Kiro and Windsurf; Gemini CLI; Codex
_KNOWN_KEYS = {
    *ServerEntry.model_fields,
    *("serverUrl", "httpUrl", "transport", "environment", "enabled", "envFile", *_ONLY, *_HIDDEN),
    *("env_vars", "bearer_token_env_var", "http_headers", "env_http_headers"),
    # These do not change which tools are listed.
    *("name", "description", "version", "gallery", "source", "dev", "required"),
    *("timeout", "startup_timeout_sec", "startup_timeout_ms", "tool_timeout_sec"),
    *("trust", "autoApprove", "alwaysAllow"),
}


class _ClientOptions(FileShape):
    """What some clients add to an entry."""

    only: list[str] | None = Field(None, validation_alias=AliasChoices(*_ONLY))
    hidden: list[str] = Field(default_factory=list, validation_alias=AliasChoices(*_HIDDEN))
    env_file: str | None = Field(None, validation_alias="envFile")
    # Codex expands no variables. It names them in these.
    env_vars: list[str] = Field(default_factory=list)
    bearer_token_env_var: str | None = None
    http_headers: dict[str, str] = Field(default_factory=dict)
    env_http_headers: dict[str, str] = Field(default_factory=dict)


@dataclass(frozen=True)
class ConfiguredServer:
    name: str
    entry: ServerEntry
    only: list[str] | None
    hidden: list[str]
    switches: Json  # OpenCode's: whether to offer what matches each pattern of SERVER_TOOL. The last match wins.

    def offers(self, tool: str) -> bool:
        is_listed = self.only is None or tool in self.only or "*" in self.only
        matches = [is_on for pattern, is_on in self.switches.items() if fnmatchcase(f"{self.name}_{tool}", pattern)]
        return is_listed and tool not in self.hidden and all(matches[-1:])


def read_entry(file: ClientFile, name: str, notes: list[str]) -> ConfiguredServer | None:
    """None if the client would not start it. Adds to `notes`."""
    origin = file.origin(name)
    written = file.entries[name]
    if not isinstance(written, dict):
        raise InputError(f"{origin}: should be an object")
    if written.get("disabled") or written.get("enabled") is False or file.switches_off(name):
        notes.append(f"{origin} is disabled, so it is left out.")
        return None

    unread = UnreadKeys()
    unread.add_unknown(written, _KNOWN_KEYS, "its entry")
    notes += unread.notes(origin)

    fields = _in_common_words(written)
    if file.client != "codex":
        fields = with_variables_filled(_with_common_variables(fields, file), origin, file.variables())
    entry = validate(ServerEntry, fields, origin)
    options = validate(_ClientOptions, fields, origin)

    folder = file.workspace or Path()
    entry.env = _environment(options, folder, origin) | entry.env
    entry.headers |= _headers(options, origin)
    if entry.cwd or file.workspace:
        entry.cwd = str(folder / (entry.cwd or ""))

    switches = map_at(file.settings, "tools") if file.client == "opencode" else {}
    return ConfiguredServer(name, entry, options.only, options.hidden, switches)


def _in_common_words(written: Json) -> Json:
    fields = {key: value for key, value in written.items() if key in _KNOWN_KEYS and value is not None}
    if isinstance(fields.get("tools"), dict):  # Codex keeps each tool's approval there
        del fields["tools"]
    if "environment" in fields:  # OpenCode
        fields["env"] = fields["environment"]

    match fields.get("command"):
        case [command, *arguments]:  # OpenCode
            fields |= {"command": command, "args": arguments}
        case {"path": command, **more}:  # older Zed
            fields |= {"command": command, **{str(key): value for key, value in more.items() if value}}
    return fields


def _with_common_variables(fields: Json, file: ClientFile) -> object:
    """With OpenCode's {env:NAME} and Gemini CLI's $NAME written as ${NAME}."""
    if file.client == "opencode":
        variable = re.compile(r"\{env:(\w+)\}")
    elif file.path.absolute().parent.name == ".gemini":
        variable = re.compile(r"\$([A-Za-z_]\w*)")
    else:
        return fields

    def respelt(value: object) -> object:
        if isinstance(value, dict):
            return {key: respelt(item) for key, item in value.items()}
        if isinstance(value, list):
            return [respelt(item) for item in value]
        return variable.sub(r"${\1}", value) if isinstance(value, str) else value

    return respelt(fields)


def _environment(options: _ClientOptions, folder: Path, origin: str) -> dict[str, str]:
    passed_on = {name: os.environ[name] for name in options.env_vars if name in os.environ}
    if not options.env_file:
        return passed_on

    with needs_extra("mcp", f"{origin}: its envFile"):
        from dotenv import dotenv_values
    try:
        text = read_text(folder / options.env_file)
    except InputError as error:
        raise InputError(f"{origin}: envFile {error}") from error

    values = dotenv_values(stream=io.StringIO(text), interpolate=False)
    return passed_on | {name: value for name, value in values.items() if value is not None}


def _headers(options: _ClientOptions, origin: str) -> dict[str, str]:
    named = options.env_http_headers
    headers = options.http_headers | {header: os.environ[name] for header, name in named.items() if name in os.environ}
    if options.bearer_token_env_var:
        headers["Authorization"] = f"Bearer {required_variable(options.bearer_token_env_var, origin)}"
    return headers
