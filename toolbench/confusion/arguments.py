"""The arguments of the right call, for a generated query."""

from collections.abc import Iterable, Mapping
from datetime import date, timedelta

from numpy.random import Generator

from toolbench.confusion.domain import CandidateArgument, Domain, SlotValue
from toolbench.confusion.draws import pick
from toolbench.core.text import name_words, words
from toolbench.core.types import Json

# The ranges of made-up values.
_LARGEST_NUMBER = 30
_FIRST_DATE = date(2025, 1, 1)
_DAYS = 365


def right_arguments(domain: Domain, tool: str, query: str, slots: Mapping[str, SlotValue], rng: Generator) -> Json:
    """Those that the query gives, and a made-up value for each other one that is required."""
    arguments: Json = {}
    for name, argument in domain.tools[tool].args.items():
        named_options = _options_named_in(query, argument)
        slot = argument.slot or _slot_named_like(name, slots)

        if named_options:
            value = named_options[0]
        elif slot in slots and not argument.enum and _fits(slots[slot], argument):
            value = slots[slot]
        elif argument.required:
            value = _made_up(domain, name, argument, rng)
        else:
            continue
        arguments[name] = _as_declared(value, argument)
    return arguments


def _options_named_in(query: str, argument: CandidateArgument) -> list[object]:
    if not argument.enum:
        return []
    query_words = set(words(query))
    return [option for option in argument.enum if query_words.issuperset(words(str(option)))]


def _slot_named_like(name: str, slots: Iterable[str]) -> str:
    """The first slot whose words are all in the argument's name, as `metric` is in `metric_name`. Empty if none is."""
    argument_words = set(name_words(name))
    for slot in slots:
        if argument_words.issuperset(name_words(slot)):
            return slot
    return ""


def _fits(value: SlotValue, argument: CandidateArgument) -> bool:
    if argument.type == "integer":
        return str(value).isdecimal()
    return argument.type != "boolean"


def _made_up(domain: Domain, name: str, argument: CandidateArgument, rng: Generator) -> object:
    if argument.enum:
        return pick(argument.enum, rng)

    vocabulary = domain.values(argument.slot or name) or []
    fitting = [value for value in vocabulary if _fits(value, argument)]
    if fitting:
        return pick(fitting, rng)

    if argument.type == "boolean":
        return bool(rng.integers(2))
    if argument.type in ("integer", "number"):
        return int(rng.integers(1, _LARGEST_NUMBER + 1))
    if getattr(argument, "format", None) == "date":
        day = _FIRST_DATE + timedelta(days=int(rng.integers(_DAYS)))
        return day.isoformat()
    return f"example_{name}"


def _as_declared(value: object, argument: CandidateArgument) -> object:
    if argument.type == "integer" and str(value).isdecimal():
        return int(str(value))
    if argument.type == "array":
        return [value]
    return value
