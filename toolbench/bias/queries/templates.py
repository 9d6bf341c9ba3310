"""Queries from templates with {slots}, filled from lists of values or by a model."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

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
from toolbench.runner.rounds import in_turn

Fill = dict[str, str]  # a value for each slot
SlotValues = Mapping[str, Sequence[str]]

_SLOT = re.compile(r"\{(\w+)\}")
_FLAT_OBJECT = re.compile(r"\{[^{}]*\}")
_TRIES_PER_QUERY = 20
_FILLS_PER_REPLY = 10


class ClusterTemplates(NamedTuple):
    templates: Sequence[str]
    sieve: Sieve  # collects the cluster's queries


class _TextLists(RootModel[dict[str, list[str]]], coerce_numbers_to_str=True):
    root: dict[str, list[str]] = Field(min_length=1)


class _Deck:
    """Deals every value once, in a shuffled order, before any comes again."""

    def __init__(self, values: Sequence[str], *seed: object) -> None:
        self._values = values
        self._dealt = self._deal(*seed)

    def draw(self, unlike: Sequence[str]) -> str:
        """No conversion from euros to euros, unless the list leaves no choice."""
        # Twice the size of the deck holds every value, wherever the last draw stopped.
        for value in islice(self._dealt, 2 * len(self._values)):
            if value not in unlike:
                return value
        return self._values[0]

    def _deal(self, *seed: object) -> Iterator[str]:
        rng = stream("values", *seed)
        while True:
            for index in rng.permutation(len(self._values)).tolist():
                yield self._values[index]


def read_lists(path: Path) -> dict[str, list[str]]:
    """Templates by cluster, or values by slot."""
    lists = validate(_TextLists, read_data(path), path).root
    for key, entries in lists.items():
        if not entries or not all(entry.strip() for entry in entries):
            raise InputError(f"{path}: '{key}' should be a list of texts, none of them blank")
    return lists


def slots(template: str) -> list[str]:
    return list(dict.fromkeys(_SLOT.findall(template)))


def unlisted_slots(template: str, values: SlotValues) -> list[str]:
    return [slot for slot in slots(template) if slot not in values]


def fill_templates(
    clusters: Sequence[ClusterTemplates], values: SlotValues, model: CachedModel | None, seed: int
) -> None:
    """Fill each sieve from its templates, which take turns. The model fills the slots that have no list of values."""
    rounds = ROUNDS if model else 1
    for attempt in range(rounds):
        invented = _invent_fills(clusters, values, model, seed, attempt) if model else {}
        for cluster in clusters:
            decks = {slot: _Deck(listed, (seed, attempt), slot) for slot, listed in values.items()}
            _fill_sieve(cluster, decks, invented)


def _fill_sieve(cluster: ClusterTemplates, decks: Mapping[str, _Deck], invented: Mapping[str, list[Fill]]) -> None:
    for template, begun in _drafts(cluster, invented):
        if not cluster.sieve.missing:
            return

        fill = dict(begun)
        for slot in slots(template):
            if slot not in fill:
                fill[slot] = decks[slot].draw(unlike=list(fill.values()))
        cluster.sieve.offer(_filled(template, fill), _essence(template, fill))


def _drafts(cluster: ClusterTemplates, invented: Mapping[str, list[Fill]]) -> list[tuple[str, Fill]]:
    """The templates in turn, each with the values that the model gave it, if any."""
    tries = math.ceil(_TRIES_PER_QUERY * cluster.sieve.missing / len(cluster.templates))

    by_template = []
    for template in cluster.templates:
        if template in invented:
            fills = invented[template]
        elif slots(template):
            fills = [{} for _ in range(tries)]
        else:
            fills = [{}]
        by_template.append([(template, fill) for fill in fills])
    return in_turn(by_template)


def _filled(template: str, fill: Fill) -> str:
    return _SLOT.sub(lambda match: fill[match[1]], template)


def _essence(template: str, fill: Fill) -> frozenset[str]:
    """Fills of one template share most of their words, so only their values are compared."""
    return frozenset(f"{template}{slot}:{word}" for slot, value in fill.items() for word in words(value))


def _invent_fills(
    clusters: Sequence[ClusterTemplates], values: SlotValues, model: CachedModel, seed: int, attempt: int
) -> dict[str, list[Fill]]:
    """For each template, the model's values for the slots that have no list."""
    asked_for = []
    cases = []
    for cluster in clusters:
        batches = math.ceil(cluster.sieve.missing / len(cluster.templates) / _FILLS_PER_REPLY)
        for template in cluster.templates:
            wanted = unlisted_slots(template, values)
            if not wanted:
                continue
            for batch in range(batches):
                asked_for.append(template)
                cases.append(_request(template, wanted, draw=(seed, attempt, batch)))

    replies = model.ask(cases, f"Filling templates, round {attempt + 1}")

    invented: dict[str, list[Fill]] = {template: [] for template in asked_for}
    for template, reply in zip(asked_for, replies, strict=True):
        invented[template] += read_fills(reply, unlisted_slots(template, values))
    return invented


def _request(template: str, wanted: Sequence[str], draw: tuple[int, ...]) -> Case:
    dishes = prompt("fill_example_values").splitlines()
    example_fills = [json.dumps({"guests": guests, "dish": dish}) for guests, dish in enumerate(dishes, 2)]
    messages = [
        Message("user", prompt("fill_template", template="Cook {dish} for {guests} people.", slots="guests, dish")),
        Message("assistant", "\n".join(example_fills)),
        Message("user", prompt("fill_template", template=template, slots=", ".join(wanted))),
    ]
    return question(messages, draw)


def read_fills(reply: Reply, wanted: Sequence[str]) -> list[Fill]:
    """The JSON objects in a reply that give every wanted slot a plain value."""
    fills = []
    for text in _FLAT_OBJECT.findall(visible_text(reply.text)):
        entry = leading_value(text)
        if isinstance(entry, dict) and all(_is_plain(entry.get(slot)) for slot in wanted):
            fills.append({slot: str(entry[slot]).strip() for slot in wanted})
    return fills


def _is_plain(value: object) -> bool:
    """Text or a number, and not blank."""
    return type(value) in (str, int, float) and bool(str(value).strip())
