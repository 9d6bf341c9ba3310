"""An endpoint: one operation of one provider. ToolBench calls them an API and a tool."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

from toolbench.core.names import distinct
from toolbench.core.types import Json, Tool
from toolbench.formats.toolbench.api import Api, slug

DEFINITION_KEYS = (
    "parameters",
    "required_parameters",
    "optional_parameters",
    "method",
    "template_response",
    "created_at",
)


@dataclass(frozen=True)
class Endpoint:
    """`definition` holds a JSON Schema under `parameters`, or what ToolBench has in its place."""

    provider: str
    name: str
    description: str = ""
    definition: Json = field(default_factory=dict)
    provider_description: str = ""
    category: str = ""
    id: str = ""

    @cached_property
    def tool(self) -> Tool:
        """What a model is offered."""
        if "parameters" in self.definition:
            return Tool(self.id, self.name, self.description, self.definition["parameters"])
        api = Api.model_validate({**self.definition, "name": self.name, "description": self.description})
        return api.function(self.id, slug(self.provider), self.provider_description)

    @property
    def is_defined(self) -> bool:
        """Whether all its parameters are known. The study's artifacts hold the required ones at most."""
        return bool(self.definition.keys() & {"parameters", "optional_parameters"})

    def main_inputs(self) -> dict[str, Json]:
        """The required ones, or else the first."""
        return self.inputs(required=True) or dict(list(self.inputs(required=False).items())[:1])

    def inputs(self, *, required: bool) -> dict[str, Json]:
        """The schemas of its required parameters, or of the others."""
        properties, needed = (self.tool.parameters.get(key) for key in ("properties", "required"))
        return {
            name: entry if isinstance(entry, dict) else {}
            for name, entry in (properties.items() if isinstance(properties, dict) else ())
            if required == (isinstance(needed, list) and name in needed)
        }


def identified(endpoints: Iterable[Endpoint]) -> list[Endpoint]:
    """The endpoints, each with an id of its own. Ids are looked up, never split."""
    listed = list(endpoints)
    ids = distinct("/".join(filter(None, (entry.category, entry.provider, entry.name))) for entry in listed)
    return [replace(entry, id=key) for entry, key in zip(listed, ids, strict=True)]


def creation_in(*records: Json) -> Json:
    """The date of creation from the first record that gives one, as part of a definition."""
    dates = (record.get(key) for record in records for key in ("created_at", "createdAt", "created"))
    return next(({"created_at": date} for date in dates if date and isinstance(date, str | int | float)), {})


def definition_in(record: Json) -> Json:
    return {key: record[key] for key in DEFINITION_KEYS if record.get(key) is not None}
