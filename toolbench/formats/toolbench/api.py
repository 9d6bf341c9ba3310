"""A ToolBench API definition, and the function that a model is offered for it."""

import re
from dataclasses import dataclass
from typing import Any

from pydantic import AliasChoices, Field

from toolbench.core.files import FileShape
from toolbench.core.names import MAX_LENGTH
from toolbench.core.types import Json, Tool

_RESERVED = ("from", "class", "return", "false", "true", "id", "and")
_TYPES = {"NUMBER": "number", "INTEGER": "integer", "BOOLEAN": "boolean"}
_LEAD_IN = "A function of the tool"
_DESCRIPTION = 256  # characters, as in ToolBench


def slug(name: str) -> str:
    """ToolBench's spelling of a tool's name."""
    plain = re.sub(r"[^A-Za-z0-9^\u4e00-\u9fa5]+", "_", name).lower().strip("_")
    return f"get_{plain}" if plain[:1].isdigit() else plain


def identifier(name: str) -> str:
    """ToolBench's spelling of an API's or a parameter's name."""
    plain = slug(name)
    return f"is_{plain}" if plain in _RESERVED else plain


def category_folder(category: str) -> str:
    """ToolBench's spelling of a category."""
    return re.sub(r"[ ,/\\]", "_", category).replace("__", "_").strip(".")


def split_name(function: str) -> tuple[str, str]:
    """A function's API and tool, where it is named as in ToolBench. Otherwise the second is empty."""
    api, _, tool = function.rpartition("_for_")
    return (api, tool) if api and tool else (function, "")


def split_lead_in(description: str) -> tuple[str, str]:
    """The words with which a function's description names its tool, if it has them, and the rest."""
    match = re.match(f'{_LEAD_IN} "[^"]*"', description)
    lead_in = match[0] if match else ""
    return lead_in, description.removeprefix(lead_in)


class ApiParameter(FileShape):
    name: str
    type: str | None = None
    description: str | None = None
    default: Any = None

    def schema_entry(self) -> Json:
        json_type = _TYPES.get((self.type or "").upper(), "string")
        entry = {"type": json_type, "description": _cut(self.description)}
        if self.default not in (None, ""):
            entry["example_value"] = self.default
        return entry


class Api(FileShape):
    """Query files and tool files differ only in what they call the first two fields."""

    name: str = Field(validation_alias=AliasChoices("api_name", "name"))
    description: str | None = Field(None, validation_alias=AliasChoices("api_description", "description"))
    required_parameters: list[ApiParameter] | None = None
    optional_parameters: list[ApiParameter] | None = None
    template_response: Any = None
    url: Any = None
    method: Any = None

    def parameters(self) -> dict[str, ApiParameter]:
        """By the names that a model sees; the required ones first."""
        required = self.required_parameters or []
        optional = self.optional_parameters or []

        named: dict[str, ApiParameter] = {}
        for parameter in required + optional:
            key = identifier(parameter.name) or "parameter"
            while key in named:
                key += "_"
            named[key] = parameter
        return named

    def function(self, tool_id: str, tool_slug: str, blurb: str = "") -> Tool:
        name = f"{identifier(self.name)}_for_{tool_slug}"[-MAX_LENGTH:]
        lead_in = f'{_LEAD_IN} "{tool_slug}"'
        if blurb:
            lead_in += f" ({_cut(blurb)})"
        description = f"{lead_in}. {_cut(self.description)}".strip()
        return Tool(tool_id, name, description, self._schema())

    def _schema(self) -> Json:
        properties = {key: parameter.schema_entry() for key, parameter in self.parameters().items()}
        keys = list(properties)
        required = len(self.required_parameters or ())
        return {"type": "object", "properties": properties, "required": keys[:required], "optional": keys[required:]}


class ListedApi(Api):
    """An entry of a query's `api_list`."""

    category_name: str = ""
    tool_name: str


@dataclass(frozen=True)
class Target:
    """The API behind a function, with its category and tool as ToolBench spells them."""

    category: str
    tool: str
    api: Api


def _cut(description: str | None) -> str:
    return (description or "").strip()[:_DESCRIPTION]
