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
    lists = {"required_parameters": [], "optional_parameters": [], "method": "GET", **endpoint.definition}
    if lists.pop("parameters", None):
        for kind in ("required", "optional"):
            inputs = endpoint.inputs(required=kind == "required")
            lists[f"{kind}_parameters"] = [_parameter(name, schema) for name, schema in inputs.items()]
    names = {"category_name": endpoint.category, "tool_name": endpoint.provider, "api_name": endpoint.name}
    return {**names, "api_description": endpoint.description, **lists}


def _parameter(name: str, schema: Json) -> Json:
    kind = schema["type"].upper() if isinstance(schema.get("type"), str) else "STRING"
    return {
        "name": name,
        "type": kind,
        "description": schema.get("description", ""),
        "default": schema.get("default", ""),
    }
