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

# The study's rules.
_SHORTEST_NAME = 3
_SHORTEST_DESCRIPTION = 15
_FEWEST_WORDS = 4


class _ProviderRecord(StageRecord):
    tool_desc: str | None = None
    apis: list[tuple[str, str]]
    definitions: list[Definition] | None = None  # ours: one for each of `apis`


def informative(endpoints: Iterable[Endpoint]) -> tuple[list[Endpoint], Counter[str]]:
    """The endpoints that say enough to be clustered, by the study's rules, and how many fail each rule."""
    kept = []
    faults = Counter[str]()
    for endpoint in endpoints:
        fault = _fault(endpoint.name.strip(), endpoint.description.strip())
        if fault:
            faults[fault] += 1
        else:
            kept.append(endpoint)
    return kept, faults


def _fault(name: str, description: str) -> str | None:
    if len(name) < _SHORTEST_NAME:
        return f"a name under {_SHORTEST_NAME} characters"
    if not description:
        return "no description"
    if name.casefold() == description.casefold():
        return "a description that only repeats the name"

    # Not every script puts spaces between its words.
    its_words = description.split() if description.isascii() else words(description)
    if len(description) < _SHORTEST_DESCRIPTION or len(its_words) < _FEWEST_WORDS:
        return f"a description under {_SHORTEST_DESCRIPTION} characters or {_FEWEST_WORDS} words"
    return None


def write_metadata(path: Path, endpoints: Iterable[Endpoint]) -> None:
    tree: Json = {}
    for endpoint in endpoints:
        providers = tree.setdefault(endpoint.category or _NO_CATEGORY, {})
        if endpoint.provider not in providers:
            blurb = first_sentence(endpoint.provider_description)
            providers[endpoint.provider] = {"tool_desc": blurb, "apis": [], "definitions": [], "format": FORMAT}

        record = providers[endpoint.provider]
        record["apis"].append([endpoint.name.strip(), endpoint.description.strip()])
        record["definitions"].append(endpoint.whole_definition)
    write_json(path, tree)


def is_metadata(value: object) -> bool:
    """Whether a parsed file has this shape, going by its first provider."""
    for _ in ("category", "provider"):
        value = next(iter(value.values()), None) if isinstance(value, dict) else None
    return isinstance(value, dict) and "apis" in value


def read_metadata(path: Path) -> list[Endpoint]:
    tree = validate(dict[str, dict[str, _ProviderRecord]], read_json(path), path)

    endpoints = []
    for category, providers in tree.items():
        for provider, record in providers.items():
            endpoints += _endpoints(record, provider, category, path)

    if not endpoints:
        raise InputError(f"{path}: holds no endpoints")
    return identified(endpoints)


def _endpoints(record: _ProviderRecord, provider: str, category: str, path: Path) -> list[Endpoint]:
    definitions = record.definitions
    if definitions is None:
        definitions = [{} for _ in record.apis]
    if len(definitions) != len(record.apis):
        raise InputError(f"{path}: {category}.{provider}: there should be one definition for each of its apis")

    return [
        Endpoint(provider, name, description, definition, record.tool_desc or "", category)
        for (name, description), definition in zip(record.apis, definitions, strict=True)
    ]
