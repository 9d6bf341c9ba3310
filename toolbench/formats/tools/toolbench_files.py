"""The endpoints in ToolBench's tool files and query files. `place` says where their `api_list` is, for messages."""

from collections.abc import Iterator

from toolbench.core.files import validate
from toolbench.core.types import Json
from toolbench.formats.toolbench.api import Api, ApiParameter, ListedApi
from toolbench.formats.tools.endpoint import Endpoint, creation_in, definition_in, listed_endpoint
from toolbench.formats.tools.unread import UnreadKeys

_API_FIELDS = {
    *ListedApi.model_fields,
    *("api_name", "api_description", "created_at", "createdAt", "created"),
}
_FOR_CALLING = {"code", "convert_code", "test_endpoint", "statuscode", "schema", "body", "headers"}
_TOOL_FIELDS = {
    *("api_list", "tool_name", "name", "title", "standardized_name", "tool_description", "category_name"),
    *("product_id", "home_url", "host", "pricing", "score", "created_at", "createdAt", "created"),
}
_PARAMETER_FIELDS = {*ApiParameter.model_fields, "example_value"}


def in_query(query: Json, place: str, unread: UnreadKeys) -> Iterator[Endpoint]:
    records = query["api_list"]
    apis = validate(list[ListedApi], records, place)
    for api, record in zip(apis, records, strict=True):
        _note_unread(api, record, unread, "parameters")
        yield listed_endpoint(api, record)


def in_tool(tool: Json, source: Endpoint, place: str, unread: UnreadKeys) -> Iterator[Endpoint]:
    provider = str(tool.get("tool_name") or tool.get("name") or source.provider).strip()
    blurb = str(tool.get("tool_description") or "").strip()
    category = str(tool.get("category_name") or source.category)
    unread.add_unknown(tool, _TOOL_FIELDS, provider)

    records = tool["api_list"]
    apis = validate(list[Api], records, place)
    for api, record in zip(apis, records, strict=True):
        _note_unread(api, record, unread)
        definition = {"required_parameters": [], "optional_parameters": [], **definition_in(record)}
        definition |= creation_in(record, tool)
        definition.pop("parameters", None)

        description = (api.description or "").strip()
        yield Endpoint(provider, api.name.strip(), description, definition, blurb, category)


def _note_unread(api: Api, record: Json, unread: UnreadKeys, *also_read: str) -> None:
    is_whole = {"description", "required_parameters"} <= api.model_fields_set
    harmless = _FOR_CALLING if is_whole else set()
    unread.add_unknown(record, {*_API_FIELDS, *harmless, *also_read}, api.name)
    for key in ("required_parameters", "optional_parameters"):
        for parameter in record.get(key) or ():
            unread.add_unknown(parameter, _PARAMETER_FIELDS, f"{api.name}'s parameter {parameter['name']}")
