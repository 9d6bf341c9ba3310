"""Queries from templates with {slots}, filled from lists of values or by a model."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from pydantic import Field, RootModel

from toolbench.bias.queries.sieve import Sieve
from toolbench.bias.queries.writing import ROUNDS
from toolbench.core.errors import InputError
from toolbench.core.files import read_data, validate
from toolbench.core.seeds import stream
from toolbench.core.text import words
from toolbench.core.types import Case, Message, Reply
from toolbench.formats.call_arguments import leading_value
from toolbench.formats.call_text import visible_text
from toolbench.models.prompts import prompt
from toolbench.runner.cached_model import CachedModel, question
from toolbench.runner.rounds import take_turns

Fill = dict[str, str]

_SLOT = re.compile(r"\{(\w+)\}")
_TRIES = 20  # for each query wanted
_BATCH = 10


class _Lists(RootModel[dict[str, list[str]]], coerce_numbers_to_str=True):
    root: dict[str, list[str]] = Field(min_length=1)


def read_lists(path: Path) -> dict[str, list[str]]:
    """Templates by cluster, or values by slot."""
    lists = validate(_Lists, read_data(path), path).root
    for key, entries in lists.items():
        if not entries or not all(entry.strip() for entry in entries):
            raise InputError(f"{path}: '{key}' should be a list of texts, none of them blank")
    return lists


def slots(template: str) -> list[str]:
    return list(dict.fromkeys(_SLOT.findall(template)))


def fill_templates(
    work: Sequence[tuple[Sequence[str], Sieve]],
    values: Mapping[str, Sequence[str]],
    asker: CachedModel | None,
    seed: int,
) -> None:
    """Fill each sieve from its templates, which take turns. The model fills the slots that have no list of values."""
    for attempt in range(ROUNDS if asker else 1):
        asked = [
            (template, _request(template, unlisted, seed, attempt, batch))
            for templates, sieve in work
            for template in templates
            if (unlisted := [slot for slot in slots(template) if slot not in values])
            for batch in range(math.ceil(sieve.missing / len(templates) / _BATCH))
        ]
        replies = asker.ask([case for _, case in asked], f"Filling templates, round {attempt + 1}") if asker else []
        invented: dict[str, list[Fill]] = {template: [] for template, _ in asked}
        for (template, _), reply in zip(asked, replies, strict=True):
            invented[template] += read_fills(reply, [slot for slot in slots(template) if slot not in values])
        for templates, sieve in work:
            _fill(templates, sieve, values, invented, (seed, attempt))


def read_fills(reply: Reply, wanted: Sequence[str]) -> list[Fill]:
    """The JSON objects in a reply that give every wanted slot a plain value."""
    found = (leading_value(text) for text in re.findall(r"\{[^{}]*\}", visible_text(reply.text)))
    fills = ({slot: entry.get(slot) for slot in wanted} for entry in found if isinstance(entry, dict))
    return [
        {slot: str(value).strip() for slot, value in fill.items()}
        for fill in fills
        if all(type(value) in (str, int, float) and str(value).strip() for value in fill.values())
    ]


def _fill(
    templates: Sequence[str],
    sieve: Sieve,
    values: Mapping[str, Sequence[str]],
    invented: Mapping[str, list[Fill]],
    seed: object,
) -> None:
    decks = {slot: _deck(listed, seed, slot) for slot, listed in values.items()}
    tries = math.ceil(_TRIES * sieve.missing / len(templates))
    sources = (
        [[(template, fill)] for fill in invented.get(template, [{}] * (tries if slots(template) else 1))]
        for template in templates
    )
    for template, fill in (entry for turn in take_turns(sources) for entry in turn):
        if not sieve.missing:
            return
        chosen = dict(fill)
        for slot in (slot for slot in slots(template) if slot not in fill):
            # No conversion from euros to euros, unless the list leaves no choice.
            draws = islice(decks[slot], 2 * len(values[slot]))
            chosen[slot] = next((value for value in draws if value not in chosen.values()), values[slot][0])
        # Fills of one template share most of their words, so only their values are compared.
        essence = frozenset(f"{template}{slot}:{word}" for slot, value in chosen.items() for word in words(value))
        sieve.offer(_filled(template, chosen), essence)


def _filled(template: str, fill: Fill) -> str:
    return _SLOT.sub(lambda match: fill[match[1]], template)


def _deck(values: Sequence[str], *seed: object) -> Iterator[str]:
    """Every value once, in a shuffled order, before any comes again."""
    rng = stream("values", *seed)
    while True:
        yield from (values[number] for number in rng.permutation(len(values)).tolist())


def _request(template: str, wanted: Sequence[str], *draw: int) -> Case:
    example = "\n".join(
        json.dumps({"guests": guests, "dish": dish})
        for guests, dish in enumerate(prompt("fill_example_values").splitlines(), 2)
    )
    messages = [
        Message("user", prompt("fill_template", template="Cook {dish} for {guests} people.", slots="guests, dish")),
        Message("assistant", example),
        Message("user", prompt("fill_template", template=template, slots=", ".join(wanted))),
    ]
    return question(messages, draw)
