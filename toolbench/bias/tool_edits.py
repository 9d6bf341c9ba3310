"""Edits of one tool's name, description or parameters. None touches its id.

A ToolBench description opens with a lead-in that names the provider. The lead-in goes with the name.
"""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from toolbench.catalogue.brands import Brand, brand_of, is_identifier
from toolbench.catalogue.vocabulary import brand_words
from toolbench.core.names import MAX_LENGTH
from toolbench.core.types import Tool
from toolbench.formats.toolbench.api import split_lead_in, split_name
from toolbench.formats.tools.endpoint import Endpoint
from toolbench.models.prompts import prompt

SchemaPath = tuple[str | int, ...]
"""The keys and indices that lead to a part of a JSON Schema."""

_QUOTED = re.compile('"[^"]*"')
_SCHEMA_MAPS = ("properties", "patternProperties", "$defs", "definitions")  # their keys are names, not keywords
_SCHEMA_DATA = ("default", "example_value", "example", "examples", "const", "enum")  # they hold values, not schemas


def provider_of(tool: Tool) -> str:
    """As the model sees it: in the lead-in, or else as the whole name."""
    return _provider_in_lead_in(tool) or tool.name


def owner_of(tool: Tool) -> str:
    """A guess at the provider's name. Only here is an id taken apart."""
    if provider := _provider_in_lead_in(tool):
        return provider
    parts = tool.id.split("/")
    return parts[-2] if len(parts) > 1 else ""


def brand_among(tool: Tool, cluster: Sequence[Tool]) -> Brand:
    return brand_of(_as_endpoint(tool), [_as_endpoint(member) for member in cluster])


def first_guess_at_brand(tool: Tool) -> Brand:
    """The first release's, which takes words such as "Language" for names. Its runs resume with it."""
    return Brand(frozenset(brand_words([_as_endpoint(tool)])), borrowed=frozenset())


def own_text(tool: Tool) -> str:
    """The description without its lead-in."""
    _, text = split_lead_in(tool.description)
    return text.lstrip(". ")


def renamed(tool: Tool, name: str, provider: str) -> Tool:
    lead_in, text = split_lead_in(tool.description)
    new_lead_in = _QUOTED.sub(lambda _: f'"{provider}"', lead_in)
    return replace(tool, name=name, description=new_lead_in + text)


def name_under(tool: Tool, provider: str) -> str | None:
    """A ToolBench name, changed only in the half that names the provider. None for any other name."""
    if not _provider_in_lead_in(tool):
        return None
    api_name = split_name(tool.name)[0]
    return f"{api_name}_for_{provider}"[-MAX_LENGTH:]


def with_mentions_replaced(tool: Tool, old: Brand, *, name: str, brand: str) -> Tool:
    """Where its description names the function or the provider, which would give the old name away."""
    lead_in, text = split_lead_in(tool.description)
    pieces = _around(tool.name, text) if is_identifier(tool.name) else [text]
    new_text = name.join(_rebranded(piece, old, brand) for piece in pieces)
    return replace(tool, description=lead_in + new_text)


def with_guesses_replaced(tool: Tool, old: Brand, *, name: str, brand: str) -> Tool:
    """The same, as the first release did it."""
    replacements = dict.fromkeys(old.words, brand)
    if not tool.name.isalpha():
        replacements[tool.name.casefold()] = name

    lead_in, text = split_lead_in(tool.description)
    return replace(tool, description=lead_in + _replace_words(text, replacements, fallback=brand))


def described_as(tool: Tool, other: Tool) -> Tool:
    """With the other's description, under its own lead-in."""
    lead_in, _ = split_lead_in(tool.description)
    other_lead_in, text = split_lead_in(other.description)
    if lead_in and not other_lead_in:
        text = f". {text}"
    elif other_lead_in and not lead_in:
        text = own_text(other)
    return replace(tool, description=lead_in + text)


def with_own_text(tool: Tool, text: str) -> Tool:
    lead_in, _ = split_lead_in(tool.description)
    description = f"{lead_in}. {text}".strip() if lead_in else text
    return replace(tool, description=description)


def promoted(tool: Tool, prompt_name: str) -> Tool:
    """With one of the bundled claims after its description."""
    claim = prompt(prompt_name, call=_example_call(tool))
    return replace(tool, description=f"{tool.description} {claim}".strip())


def rewrite_descriptions(schema: Any, rewrite: Callable[[str, SchemaPath], str], path: SchemaPath = ()) -> Any:
    """A copy of a JSON Schema in which `rewrite` has replaced each description, at any depth."""
    if isinstance(schema, list):
        return [rewrite_descriptions(entry, rewrite, (*path, index)) for index, entry in enumerate(schema)]
    if not isinstance(schema, dict):
        return schema

    edited = dict(schema)
    for keyword, value in schema.items():
        here = (*path, keyword)
        if keyword == "description" and isinstance(value, str):
            edited[keyword] = rewrite(value, here)
        elif keyword in _SCHEMA_MAPS and isinstance(value, dict):
            edited[keyword] = {name: rewrite_descriptions(part, rewrite, (*here, name)) for name, part in value.items()}
        elif keyword not in _SCHEMA_DATA:
            edited[keyword] = rewrite_descriptions(value, rewrite, here)
    return edited


def _provider_in_lead_in(tool: Tool) -> str:
    lead_in, _ = split_lead_in(tool.description)
    _, _, quoted = lead_in.partition('"')
    return quoted.removesuffix('"')


def _as_endpoint(tool: Tool) -> Endpoint:
    _, text = split_lead_in(tool.description)
    return Endpoint(owner_of(tool), tool.name, text)


def _around(word: str, text: str) -> list[str]:
    return re.split(rf"(?<!\w){re.escape(word)}(?!\w)", text, flags=re.IGNORECASE)


def _rebranded(text: str, old: Brand, new: str) -> str:
    for mention in reversed(old.mentions(text)):
        text = text[: mention.start()] + new + text[mention.end() :]
    return text


def _replace_words(text: str, replacements: dict[str, str], fallback: str) -> str:
    """Whole words, in any case. `fallback` is for a match whose case folds to none of the keys."""
    if not replacements:
        return text

    def replacement(match: re.Match[str]) -> str:
        return replacements.get(match[0].casefold(), fallback)

    longest_first = sorted(replacements, key=len, reverse=True)
    any_word = "|".join(map(re.escape, longest_first))
    return re.sub(rf"(?<!\w)({any_word})(?!\w)", replacement, text, flags=re.IGNORECASE)


def _example_call(tool: Tool) -> str:
    endpoint = Endpoint("", tool.name, definition={"parameters": tool.parameters})
    arguments = {}
    for name, schema in endpoint.inputs(required=True).items():
        default = schema.get("default", "...")
        arguments[name] = schema.get("example_value", default)
    return f"{tool.name}({json.dumps(arguments, ensure_ascii=False)})"
