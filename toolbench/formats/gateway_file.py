"""The gateway file: servers, and groups of their tools that are offered as one. docs/gateway.md explains each key."""

import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, StrictBool, field_validator

from toolbench.core.files import FileShape
from toolbench.core.types import Json
from toolbench.formats.tool_schema import list_at, map_at, object_schema

FORMAT = 1

_TOOL_NAME = re.compile(r"[A-Za-z0-9_.-]{1,128}")  # as MCP has it
_Path = Annotated[list[str], Field(min_length=1)]


class _Closed(FileShape):
    """A misspelt key is refused, since it would otherwise change the routing in silence."""

    model_config = ConfigDict(extra="forbid")


class MemberEntry(_Closed):
    tool: str  # SERVER/TOOL
    weight: float = Field(default=1, ge=0, allow_inf_nan=False)
    arguments: dict[str, str | _Path] | None = None
    values: dict[str, dict[str, Any]] = Field(default_factory=dict)
    joined: dict[str, _Path] = Field(default_factory=dict)
    fixed: Json = Field(default_factory=dict)
    left_out: list[str] = Field(default_factory=list)  # for the reader: its parameters that the group does not offer
    unsure: list[str] = Field(default_factory=list)  # for the reader: what the draft could only guess

    def server_and_name(self, servers: Collection[str]) -> tuple[str, str] | None:
        """Either may have a slash in it, so the server is looked up."""
        matching = [server for server in servers if self.tool.startswith(f"{server}/")]
        if not matching:
            return None
        server = max(matching, key=len)
        return server, self.tool.removeprefix(f"{server}/")


class GroupEntry(_Closed):
    description: str = ""
    parameters: Json
    annotations: Json = Field(default_factory=dict)
    retry: StrictBool = False
    timeout: float | None = Field(default=None, gt=0, allow_inf_nan=False)  # seconds
    unsure: list[str] = Field(default_factory=list)
    members: list[MemberEntry] = Field(min_length=1)

    @field_validator("parameters")
    @classmethod
    def _is_object_schema(cls, given: Json) -> Json:
        schema = {"type": "object", **object_schema(given)}
        if schema["type"] != "object":
            raise ValueError("should be a JSON Schema of type object")
        for name in list_at(schema, "required"):
            if not isinstance(name, str) or name not in map_at(schema, "properties"):
                raise ValueError(f"requires {name}, which is not among its properties")
        return schema

    @property
    def doubts(self) -> list[str]:
        of_members = [f"{member.tool}: {doubt}" for member in self.members for doubt in member.unsure]
        return [*self.unsure, *of_members]


class GatewayFile(_Closed):
    format: Literal[1] = 1
    drafted: str | None = None  # a digest of the file as it was written, by which an edit is known
    counts: str | None = None
    log: str | None = None
    servers: dict[str, Json] = Field(alias="mcpServers")
    groups: dict[str, GroupEntry] = Field(default_factory=dict)

    @field_validator("groups")
    @classmethod
    def _have_tool_names(cls, groups: dict[str, GroupEntry]) -> dict[str, GroupEntry]:
        for name in groups:
            if not _TOOL_NAME.fullmatch(name):
                raise ValueError(f"'{name}' cannot be a tool's name, which has up to 128 letters, digits, _, - and .")
        return groups


def serves(arguments: Sequence[object], path: Path) -> bool:
    """Whether a server with these arguments is the gateway of this file, which would start itself without end."""
    return "serve" in arguments and any(os.path.realpath(str(each)) == os.path.realpath(path) for each in arguments)
