"""The operations of an OpenAPI 3 document, as tools."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from toolbench.core.names import distinct
from toolbench.core.types import Json
from toolbench.formats.tools.references import as_object, follow
from toolbench.formats.tools.shared_schemas import Referred, SharedSchemas, without_read_only
from toolbench.formats.tools.unread import UnreadKeys

_METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace", "query")
_FLAT = {"type", "properties", "required", "description", "title", "example", "examples", "xml", "additionalProperties"}
_IGNORED_HEADERS = ("accept", "content-type", "authorization")  # the specification says so

# The fields that the specification gives each object.
_DOCUMENT_FIELDS = {
    *("openapi", "info", "paths", "components", "webhooks", "servers", "security", "tags", "externalDocs"),
    *("jsonSchemaDialect", "$self", "$schema"),
}
_PATH_FIELDS = {"$ref", "summary", "description", "servers", "parameters", "additionalOperations", *_METHODS}
_OPERATION_FIELDS = {
    *("operationId", "summary", "description", "parameters", "requestBody"),
    *("tags", "externalDocs", "responses", "callbacks", "deprecated", "security", "servers"),
}
_PARAMETER_FIELDS = {
    *("name", "in", "description", "required", "schema", "content"),
    *("deprecated", "allowEmptyValue", "style", "explode", "allowReserved", "example", "examples"),
}
_BODY_FIELDS = {"description", "content", "required", "schema"}
_MEDIA_FIELDS = {"schema", "example", "examples", "encoding"}


class Operation(NamedTuple):
    name: str
    description: str
    parameters: Json
    referred: Referred | None


class OpenApiReader:
    def __init__(self, document: Json, unread: UnreadKeys) -> None:
        self._document = document
        self._unread = unread
        self._shared = SharedSchemas(document)

    def operations(self) -> Iterator[Operation]:
        """Raises ValueError."""
        if not str(self._document.get("openapi")).startswith("3"):
            raise ValueError("only OpenAPI 3 is read; convert this Swagger 2 document first")

        self._unread.add_unknown(self._document, _DOCUMENT_FIELDS, "the document")
        paths = as_object(self._document.get("paths") or {}, "paths")
        for path, item in paths.items():
            if not path.startswith("x-"):
                yield from self._operations_at(path, follow(self._document, item or {}, path))

    def _operations_at(self, path: str, path_item: Json) -> Iterator[Operation]:
        by_method = {method: operation for method, operation in path_item.items() if method in _METHODS}
        by_method |= as_object(path_item.get("additionalOperations") or {}, f"{path}: additionalOperations")
        self._unread.add_unknown(path_item, _fields_in_use(list(by_method.values())), path)

        for method, operation in by_method.items():
            route = f"{method} {path}"
            try:
                yield self._operation(route, as_object(operation, "it"), path_item)
            except (TypeError, AttributeError, KeyError) as error:
                raise ValueError(f"{route}: its parameters or body are not valid OpenAPI") from error
            except ValueError as error:
                raise ValueError(f"{route}: {error}") from error

    def _operation(self, route: str, operation: Json, path_item: Json) -> Operation:
        name = operation.get("operationId") or re.sub(r"\W+", "_", route).strip("_")
        if not isinstance(name, str):
            raise ValueError("its operationId should be text")
        self._unread.add_unknown(operation, _OPERATION_FIELDS, name)

        inputs = self._parameter_schema(name, operation, path_item)
        if operation.get("requestBody"):
            self._add_body(name, inputs, operation["requestBody"])

        inputs["properties"], referred = self._shared.adopt(inputs["properties"])
        return Operation(name, _description(operation, path_item), inputs, referred)

    def _parameter_schema(self, tool: str, operation: Json, path_item: Json) -> Json:
        """An operation's own parameter replaces its path's parameter of the same name and place."""
        parameters = {}
        for owner in (path_item, operation):
            for listed in owner.get("parameters") or ():
                parameter = follow(self._document, listed, "a parameter")
                parameters[str(parameter["name"]), parameter.get("in")] = parameter

        properties = {}
        required = []
        for (name, place), parameter in parameters.items():
            if place == "header" and name.lower() in _IGNORED_HEADERS:
                continue
            self._unread.add_unknown(parameter, _PARAMETER_FIELDS, f"{tool}'s parameter {name}")
            key = f"{name}_{place}" if name in properties else name
            properties[key] = self._described_schema(tool, parameter)
            if parameter.get("required") or place == "path":
                required.append(key)
        return {"type": "object", "properties": properties, "required": required}

    def _add_body(self, tool: str, inputs: Json, request_body: object) -> None:
        """The fields of a flat body stand beside the parameters. Any other body is one input."""
        body = follow(self._document, request_body, "the body")
        self._unread.add_unknown(body, _BODY_FIELDS, f"{tool}'s body")
        described = self._described_schema(tool, body)
        schema = without_read_only(self._document, follow(self._document, described, "the body"))
        fields = schema.get("properties")

        if fields and _is_flat(schema) and fields.keys().isdisjoint(inputs["properties"]):
            if schema.get("description"):  # its fields have no place for it
                self._unread.add("description", f"{tool}'s body")
            inputs["properties"] |= fields
            inputs["required"] += schema.get("required") or ()
            return

        *_, key = distinct([*inputs["properties"], "body"], "_")
        inputs["properties"][key] = described
        if body.get("required"):
            inputs["required"].append(key)

    def _described_schema(self, tool: str, holder: Json) -> Json:
        """The schema of a parameter or a body, with the holder's description."""
        content = holder.get("content") or {}
        media = follow(self._document, _preferred_media(content), "its content")
        self._unread.add_unknown(content, [kind for kind in content if "/" in kind[1:]], f"{tool}'s content")
        self._unread.add_unknown(media, _MEDIA_FIELDS, f"{tool}'s content")
        schema = holder.get("schema") or media.get("schema")

        described = dict(schema) if isinstance(schema, dict) else {}
        if holder.get("schema") and content:
            self._unread.add("content", f"{tool}'s input that has a schema")
        if holder.get("description"):
            if described.get("description") not in (None, holder["description"]):
                self._unread.add("schema.description", f"{tool}'s input that has a description")
            described["description"] = holder["description"]
        return described


def _fields_in_use(operations: list[object]) -> set[str]:
    """What a path says is read only for its operations, and their own words come first."""
    if not operations:
        return {"servers"}
    overridden = {"summary", "description"}
    for operation in operations:
        overridden &= {key for key, value in operation.items() if value} if isinstance(operation, dict) else set()
    return _PATH_FIELDS - overridden


def _description(operation: Json, path_item: Json) -> str:
    paragraphs = []
    for key in ("summary", "description"):
        text = str(operation.get(key) or path_item.get(key) or "").strip()
        if text and text not in paragraphs:
            paragraphs.append(text)
    return "\n\n".join(paragraphs)


def _is_flat(schema: Json) -> bool:
    """Whether its fields say all that it says."""
    has_plain_keys = all(key in _FLAT or key.startswith("x-") for key in schema)
    return has_plain_keys and not schema.get("additionalProperties")


def _preferred_media(content: Json) -> Json:
    """The entry for JSON, or else the first."""
    as_json = [media for kind, media in content.items() if "json" in kind]
    preferred = next(iter(as_json or content.values()), None)
    return preferred or {}
