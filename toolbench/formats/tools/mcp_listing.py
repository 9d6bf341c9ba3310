"""The tools of a live listing, as the server sent them. The SDK would refuse a whole page for one faulty tool."""

import json

from toolbench.core.types import Json


def for_the_sdk(tool: Json) -> Json:
    if not isinstance(tool.get("name"), str):
        raise ValueError(f"a tool has no name: {json.dumps(tool)}")
    schema = tool["inputSchema"] if has_legal_schema(tool) else {"type": "object"}
    return {"name": tool["name"], "inputSchema": schema}


def has_legal_schema(tool: Json) -> bool:
    schema = tool.get("inputSchema")
    if not isinstance(schema, dict) or schema.get("type") != "object":
        return False

    properties = schema.get("properties", {})
    required = schema.get("required", [])
    if not (isinstance(properties, dict) and isinstance(required, list)):
        return False
    are_schemas = all(isinstance(entry, dict | bool) for entry in properties.values())
    return are_schemas and all(isinstance(name, str) for name in required)
