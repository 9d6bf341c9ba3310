"""An endpoint: one operation of one provider. ToolBench calls them an API and a tool."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Self

from toolbench.core.names import distinct
from toolbench.core.types import Json, Tool
from toolbench.formats.toolbench.api import Api, ListedApi, slug
from toolbench.formats.tools.definition import FirstReading
from toolbench.formats.tools.shared_schemas import Referred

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
    referred: Referred | None = field(default=None, compare=False, repr=False)  # the `$defs` of an OpenAPI operation
    first_reading: FirstReading | None = field(default=None, compare=False, repr=False)

    def as_first_read(self) -> Self:
        if not self.first_reading:
            return self
        definition = {**self.definition, "parameters": self.first_reading.parameters}
        return replace(self, description=self.first_reading.description, definition=definition)

    @cached_property
    def tool(self) -> Tool:
        """What a model is offered."""
        if not self.referred:
            return self.outline
        return replace(self.outline, parameters=self.whole_definition["parameters"])

    @cached_property
    def outline(self) -> Tool:
        """The tool without the schemas that it shares with others, which can be most of a large document."""
        if self.has_schema:
            return Tool(self.id, self.name, self.description, self.definition["parameters"])

        api = Api.model_validate({**self.definition, "name": self.name, "description": self.description})
        return api.function(self.id, slug(self.provider), self.provider_description)

    @property
    def whole_definition(self) -> Json:
        """The definition with all that it refers to, for storing."""
        if not self.referred:
            return self.definition
        parameters = {**self.definition["parameters"], "$defs": self.referred.definitions()}
        return {**self.definition, "parameters": parameters}

    @property
    def has_schema(self) -> bool:
        return "parameters" in self.definition

    @property
    def is_defined(self) -> bool:
        """Whether all its parameters are known. The study's artifacts hold the required ones at most."""
        return self.has_schema or "optional_parameters" in self.definition

    def main_inputs(self) -> dict[str, Json]:
        """The required ones, or else the first."""
        required = self.inputs(required=True)
        if required:
            return required

        optional = self.inputs(required=False)
        return dict(islice(optional.items(), 1))

    def inputs(self, *, required: bool) -> dict[str, Json]:
        """The schemas of its required parameters, or of the others."""
        properties = self.outline.parameters.get("properties")
        if not isinstance(properties, dict):
            return {}

        required_names = self.outline.parameters.get("required")
        inputs = {}
        for name, schema in properties.items():
            is_required = isinstance(required_names, list) and name in required_names
            if is_required == required:
                inputs[name] = schema if isinstance(schema, dict) else {}
        return inputs


def identified(endpoints: Iterable[Endpoint]) -> list[Endpoint]:
    """The endpoints, each with an id of its own. Ids are looked up, never split."""
    listed = list(endpoints)
    ids = distinct(map(_full_name, listed))
    return [replace(endpoint, id=key) for endpoint, key in zip(listed, ids, strict=True)]


def _full_name(endpoint: Endpoint) -> str:
    parts = (endpoint.category, endpoint.provider, endpoint.name)
    return "/".join(part for part in parts if part)


def listed_endpoint(api: ListedApi, record: Json) -> Endpoint:
    """An entry of a ToolBench query's `api_list`, given both checked and as it was written."""
    return Endpoint(api.tool_name, api.name, api.description or "", definition_in(record), category=api.category_name)


def creation_in(*records: Json) -> Json:
    """The date of creation from the first record that gives one, as part of a definition."""
    for record in records:
        for key in ("created_at", "createdAt", "created"):
            date = record.get(key)
            if date and isinstance(date, str | int | float):
                return {"created_at": date}
    return {}


def definition_in(record: Json) -> Json:
    return {key: record[key] for key in DEFINITION_KEYS if record.get(key) is not None}
