"""An entry of an MCP client's settings file, which says how to start or reach one server."""

import os
import re
from collections.abc import Mapping
from typing import Any

from pydantic import AliasChoices, Field

from toolbench.core.errors import InputError
from toolbench.core.files import FileShape

_VARIABLE = re.compile(
    r"\$\{(?:(?:env:)?(?P<name>\w+)(?::-(?P<default>[^}]*))?"
    r"|(?P<clients_own>/|(?:input|command|config|workspaceFolder):[^}]*))\}"
)
_SEPARATOR = re.compile(r"[\s=&?/:@]")
_SHORTEST_SECRET = 8
_LONGEST_WORD = 15


class ServerEntry(FileShape):
    """An entry of a client's `mcpServers`. Any value in it may be a key, so none is shown or stored."""

    command: str | None = None
    args: list[str] = Field(default_factory=list)
    env: dict[str, str] = Field(default_factory=dict)
    cwd: str | None = None
    url: str | None = Field(None, validation_alias=AliasChoices("url", "serverUrl", "httpUrl"))
    headers: dict[str, str] = Field(default_factory=dict)
    type: str | None = Field(None, validation_alias=AliasChoices("type", "transport"))
    disabled: bool = False

    def redacted(self, text: str) -> str:
        """The text without anything of this entry that could be a key."""
        values = [*self.env.values(), *self.headers.values(), *self.args, self.url or ""]
        secrets = set(values)
        for value in values:
            # An ordinary word in a path or an argument is left, so that the message stays readable.
            secrets.update(part for part in _SEPARATOR.split(value) if not _is_ordinary_word(part))

        for secret in sorted(secrets, key=len, reverse=True):
            if len(secret) >= _SHORTEST_SECRET:
                text = text.replace(secret, "[hidden]")
        return text


def with_variables_filled(value: Any, origin: str, known: Mapping[str, str] | None = None) -> Any:
    """With ${NAME} and ${NAME:-default} filled in from the environment, and the client's own from `known`."""

    def look_up(variable: re.Match[str]) -> str:
        name = variable["name"] or variable["clients_own"]
        if known and name in known:
            return known[name]
        if variable["clients_own"]:
            raise InputError(f"{origin}: only its client can know {variable[0]}; put ${{env:NAME}} in its place")
        if variable["default"] is not None:
            return os.environ.get(name) or variable["default"]
        return required_variable(name, origin)

    if isinstance(value, dict):
        return {key: with_variables_filled(item, origin, known) for key, item in value.items()}
    if isinstance(value, list):
        return [with_variables_filled(item, origin, known) for item in value]
    if isinstance(value, str):
        return _VARIABLE.sub(look_up, value)
    return value


def required_variable(name: str, origin: str) -> str:
    if not os.environ.get(name):
        raise InputError(f"{origin}: needs the environment variable {name}")
    return os.environ[name]


def _is_ordinary_word(text: str) -> bool:
    return text.isalpha() and len(text) <= _LONGEST_WORD
