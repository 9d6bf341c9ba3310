"""Writing endpoints as an entry of a ToolBench query file."""

from collections.abc import Sequence

from toolbench.core.types import Json
from toolbench.formats.tools.endpoint import Endpoint


def toolbench_entry(endpoints: Sequence[Endpoint], query: str, query_id: int) -> Json:
    relevant = [[endpoint.provider, endpoint.name] for endpoint in endpoints]
    return {
        "api_list": list(map(_definition, endpoints)),
        "query": query,
        "relevant APIs": relevant,
        "query_id": query_id,
    }


def _definition(endpoint: Endpoint) -> Json:
    entry = {
        "category_name": endpoint.category,
        "tool_name": endpoint.provider,
        "api_name": endpoint.name,
        "api_description": endpoint.description,
        "required_parameters": [],
        "optional_parameters": [],
        "method": "GET",
        **endpoint.definition,
    }

    schema = entry.pop("parameters", None)
    if schema:  # ToolBench has two flat lists in its place
        entry["required_parameters"] = _parameters(endpoint, required=True)
        entry["optional_parameters"] = _parameters(endpoint, required=False)
    return entry


def _parameters(endpoint: Endpoint, required: bool) -> list[Json]:
    inputs = endpoint.inputs(required=required)
    return [_parameter(name, schema) for name, schema in inputs.items()]


def _parameter(name: str, schema: Json) -> Json:
    kind = schema["type"].upper() if isinstance(schema.get("type"), str) else "STRING"
    return {
        "name": name,
        "type": kind,
        "description": schema.get("description", ""),
        "default": schema.get("default", ""),
    }
