"""One parameter of the group, from the members' own: a schema that all of them accept."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from toolbench.catalogue.merging.slots import Slot
from toolbench.core.text import name_words
from toolbench.core.types import Json
from toolbench.formats.tool_schema import map_at

_WORDS_BY_VALUE = {
    "metric": "metric celsius c si",
    "imperial": "imperial fahrenheit f us",
    "day": "day d pd past_day",
    "week": "week w pw past_week",
    "month": "month m pm past_month",
    "year": "year y py past_year",
}
_VALUES = {word: value for value, words in _WORDS_BY_VALUE.items() for word in words.split()}
_NUMBERS = ("integer", "number")
_WHOLE = ("count", "days")
_TIGHTEST = {"minimum": max, "minLength": max, "minItems": max, "maximum": min, "maxLength": min, "maxItems": min}
_DEEP_KEYWORDS = ("items", "properties", "required")


@dataclass(frozen=True)
class MergedParameter:
    schema: Json  # without a description
    values: list[dict[str, object]] = field(default_factory=list)  # for each slot: its words, where they differ
    doubt: str | None = None  # why the members may not mean the same by it


def merge_parameter(meaning: str, slots: Sequence[Slot]) -> MergedParameter:
    if any(slot.choices for slot in slots):
        return _with_choices(slots)

    kind = _common_kind(meaning, slots)
    of_kind = [slot for slot in slots if slot.kind == kind or {slot.kind, kind} <= set(_NUMBERS)]
    schema: Json = {"type": kind}
    for keyword, tightest in _TIGHTEST.items():
        bounds = [slot.schema[keyword] for slot in of_kind if isinstance(slot.schema.get(keyword), int | float)]
        if bounds:
            schema[keyword] = tightest(bounds)
    schema |= {keyword: of_kind[0].schema[keyword] for keyword in _DEEP_KEYWORDS if keyword in of_kind[0].schema}
    return MergedParameter(schema, doubt=_clash(schema, slots))


def _common_kind(meaning: str, slots: Sequence[Slot]) -> str:
    """A number can be sent as text, and one value as a list, so the narrowest kind serves all."""
    kinds = Counter(slot.kind for slot in slots)
    if kinds["integer"] or (kinds["number"] and meaning in _WHOLE):
        return "integer"
    return next((kind for kind in ("number", "string") if kinds[kind]), slots[0].kind)


def _clash(schema: Json, slots: Sequence[Slot]) -> str | None:
    kinds = {slot.kind for slot in slots}
    if len(kinds) > 1 and not kinds <= {"string", "array", *_NUMBERS}:
        return f"its types differ: {', '.join(sorted(kinds))}"
    if schema.get("minimum", 0) > schema.get("maximum", float("inf")):
        return "no value is within every member's bounds"

    insides = [map_at(slot.schema, "items") or slot.schema for slot in slots]
    if len({tuple(sorted(map_at(inside, "properties"))) for inside in insides}) > 1:
        return "it is an object whose keys differ between members"
    return None


def _with_choices(slots: Sequence[Slot]) -> MergedParameter:
    """The choices that all have, under any of their usual words."""
    listing = [slot for slot in slots if slot.choices]
    words_by_slot = [_by_sense(slot.choices) for slot in slots]
    senses = [sense for sense in _by_sense(listing[0].choices) if all(sense in own for own in words_by_slot if own)]
    if not senses:
        return MergedParameter({"type": listing[0].kind}, doubt="the members have none of its choices in common")

    offered = {sense: _by_sense(listing[0].choices)[sense] for sense in senses}
    values = []
    for own in words_by_slot:
        differs = own and any(own[sense] != word for sense, word in offered.items())
        values.append({str(word): own[sense] for sense, word in offered.items()} if differs else {})

    doubt = "only some members list its choices" if len(listing) < len(slots) else None
    return MergedParameter({"type": listing[0].kind, "enum": list(offered.values())}, values, doubt)


def _by_sense(choices: Sequence[object]) -> dict[object, object]:
    """A short word such as 'm' has a sense only in a list that is mostly of such words."""
    spellings = {"_".join(name_words(choice)): choice for choice in choices if isinstance(choice, str)}
    if len(spellings) < len(choices):
        return {repr(choice): choice for choice in choices}

    known = sum(spelling in _VALUES for spelling in spellings)
    by_sense: dict[object, object] = {}
    for spelling, choice in spellings.items():
        sense = _VALUES.get(spelling, spelling) if 2 * known > len(spellings) else spelling
        by_sense.setdefault(sense, choice)
    return by_sense
