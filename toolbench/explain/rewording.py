"""A user's own rewording of a tool, from a file."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, AliasChoices, BaseModel, ConfigDict, Field

from toolbench.bias.clusters import Text
from toolbench.core.errors import InputError
from toolbench.core.files import read_data, read_text, validate
from toolbench.core.names import distinct
from toolbench.core.types import Tool
from toolbench.formats.tool_schema import object_schema

_DATA_SUFFIXES = (".json", ".yaml", ".yml")


class Rewording(NamedTuple):
    file: str  # its name, which tells this rewording from the others
    tool: Tool


class _RewordedParts(BaseModel):
    # A misspelt "description" would otherwise be measured as no change.
    model_config = ConfigDict(extra="forbid")

    id: str | None = None
    type: str | None = None
    name: Text | None = None
    description: str | None = None
    parameters: Annotated[Any, AfterValidator(object_schema)] = Field(
        None, validation_alias=AliasChoices("parameters", "inputSchema", "input_schema")
    )


def read_rewordings(paths: Sequence[Path], tool: Tool) -> list[Rewording]:
    names = distinct(path.name for path in paths)
    return [Rewording(name, _reworded(tool, path)) for name, path in zip(names, paths, strict=True)]


def _reworded(tool: Tool, path: Path) -> Tool:
    """`tool` with the parts that the file gives."""
    parts = validate(_RewordedParts, _read_parts(path), path)
    if parts.id not in (None, tool.id):
        raise InputError(f"{path}: rewords {parts.id}, and not {tool.id}")

    changes = parts.model_dump(include={"name", "description", "parameters"}, exclude_none=True)
    reworded = replace(tool, **changes)
    if reworded == tool:
        raise InputError(f"{path}: changes nothing in {tool.id}")
    return reworded


def _read_parts(path: Path) -> object:
    """Plain text is a description. A tool may come alone in a list, or wrapped as Chat Completions wraps it."""
    text = read_text(path).strip()
    is_data = path.suffix.lower() in _DATA_SUFFIXES or text.startswith("{")
    value = read_data(path) if is_data else text

    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if isinstance(value, dict):
        value = value.get("function", value)
    if isinstance(value, str):
        return {"description": value}
    return value
