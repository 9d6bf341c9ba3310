"""A user's own rewording of a tool, from a file."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, AliasChoices, BaseModel, ConfigDict, Field

from toolbench.bias.clusters import Text
from toolbench.core.errors import InputError
from toolbench.core.files import read_data, read_text, validate
from toolbench.core.types import Tool
from toolbench.formats.tool_schema import object_schema


class _Parts(BaseModel):
    # A misspelt "description" would otherwise be measured as no change.
    model_config = ConfigDict(extra="forbid")

    id: str | None = None
    type: str | None = None
    name: Text | None = None
    description: str | None = None
    parameters: Annotated[Any, AfterValidator(object_schema)] = Field(
        None, validation_alias=AliasChoices("parameters", "inputSchema", "input_schema")
    )


def read_rewording(path: Path, tool: Tool) -> Tool:
    """`tool` with the parts that the file gives. Plain text is a description."""
    text = read_text(path).strip()
    value = read_data(path) if path.suffix.lower() in (".json", ".yaml", ".yml") or text[0] == "{" else text
    value = value[0] if isinstance(value, list) and len(value) == 1 else value
    value = value.get("function", value) if isinstance(value, dict) else value
    parts = validate(_Parts, {"description": value} if isinstance(value, str) else value, path)
    if parts.id not in (None, tool.id):
        raise InputError(f"{path}: rewords {parts.id}, and not {tool.id}")
    edited = replace(tool, **{key: v for key, v in vars(parts).items() if v is not None and key not in ("id", "type")})
    if edited == tool:
        raise InputError(f"{path}: changes nothing in {tool.id}")
    return edited
