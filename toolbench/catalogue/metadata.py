"""api_metadata.json: the endpoints worth clustering, in the reference's shape."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from toolbench.catalogue.stage_record import FORMAT, Definition, StageRecord
from toolbench.core.errors import InputError
from toolbench.core.files import read_json, validate, write_json
from toolbench.core.text import first_sentence, words
from toolbench.core.types import Json
from toolbench.formats.tools.endpoint import Endpoint, identified

_NO_CATEGORY = "Other"


class _Provider(StageRecord):
    tool_desc: str | None = None
    apis: list[tuple[str, str]]
    definitions: list[Definition] | None = None  # ours: one for each of `apis`


def informative(endpoints: Iterable[Endpoint]) -> tuple[list[Endpoint], Counter[str]]:
    """The endpoints that say enough to be clustered, by the study's rules, and how many fail each rule."""
    faults = [(endpoint, _fault(endpoint.name.strip(), endpoint.description.strip())) for endpoint in endpoints]
    return [endpoint for endpoint, fault in faults if not fault], Counter(fault for _, fault in faults if fault)


def _fault(name: str, description: str) -> str | None:
    if len(name) < 3:
        return "a name under 3 characters"
    if not description:
        return "no description"
    if name.casefold() == description.casefold():
        return "a description that only repeats the name"
    if len(description) < 15 or (len(description.split()) if description.isascii() else len(words(description))) < 4:
        return "a description under 15 characters or 4 words"
    return None


def write_metadata(path: Path, endpoints: Iterable[Endpoint]) -> None:
    tree: Json = {}
    for endpoint in endpoints:
        empty = {"tool_desc": first_sentence(endpoint.provider_description), "apis": [], "definitions": []}
        providers = tree.setdefault(endpoint.category or _NO_CATEGORY, {})
        entry = providers.setdefault(endpoint.provider, {**empty, "format": FORMAT})
        entry["apis"].append([endpoint.name.strip(), endpoint.description.strip()])
        entry["definitions"].append(endpoint.definition)
    write_json(path, tree)


def read_metadata(path: Path) -> list[Endpoint]:
    endpoints = []
    for category, providers in validate(dict[str, dict[str, _Provider]], read_json(path), path).items():
        for provider, entry in providers.items():
            definitions = [{} for _ in entry.apis] if entry.definitions is None else entry.definitions
            if len(definitions) != len(entry.apis):
                raise InputError(f"{path}: {category}.{provider}: there should be one definition for each of its apis")
            endpoints += [
                Endpoint(provider, name, description, definition, entry.tool_desc or "", category)
                for (name, description), definition in zip(entry.apis, definitions, strict=True)
            ]
    if not endpoints:
        raise InputError(f"{path}: holds no endpoints")
    return identified(endpoints)
