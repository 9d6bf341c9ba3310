"""Making a dataset from a domain. The same seed gives the same rows in every process."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import TypeVar

import numpy as np

from toolbench.confusion.dataset import Dataset, Row, Split
from toolbench.confusion.domain import SLOT, Argument, Domain, Value
from toolbench.core.digests import digest
from toolbench.core.errors import InputError
from toolbench.core.seeds import stream
from toolbench.core.text import name_words, words
from toolbench.core.types import Json

T = TypeVar("T")

_SHARES = {1: 0.25, 2: 0.35, 3: 0.40}  # of a tool's rows, by level
_TEST, _VALIDATION = 0.2, 0.12  # of the templates


@dataclass(frozen=True)
class Mix:
    rows: int = 25_000
    candidates: int = 5
    in_group: float = 0.75
    seed: int = 0


def generate(domain: Domain, mix: Mix) -> Dataset:
    if mix.candidates > len(domain.tools):
        raise InputError(f"{domain.name}: has {len(domain.tools)} tools, too few for {mix.candidates} candidates")
    each, extra = divmod(mix.rows, len(domain.tools))
    rows = [
        row for number, tool in enumerate(domain.tools) for row in _rows(domain, mix, tool, each + (number < extra))
    ]
    mixed = [rows[index] for index in stream(mix.seed, "rows").permutation(len(rows))]
    return Dataset(domain.name, domain.tools, domain.groups, mixed)


def _rows(domain: Domain, mix: Mix, tool: str, total: int) -> Iterator[Row]:
    levels = domain.templates[tool]
    sizes = {
        level: math.floor(total * _SHARES[level] / sum(map(_SHARES.__getitem__, levels)) + 1e-9) for level in levels
    }
    sizes[max(levels)] += total - sum(sizes.values())
    splits, reasonings = _splits(list(levels.values()), mix.seed), domain.reasonings.get(tool, [])
    reasoning_splits = _splits([reasonings], mix.seed)
    for level, size in sizes.items():
        rng = stream(mix.seed, "cell", tool, level)
        for _ in range(size):
            template = _pick(levels[level], rng)
            slots = {slot: _pick(domain.values(slot) or (), rng) for slot in dict.fromkeys(SLOT.findall(template))}
            query, split = _filled(template, slots), splits[template]
            arguments = _arguments(domain, tool, query, slots, rng)
            # A test row's reasoning is not one that training has seen, where there are enough to keep them apart.
            apart = [text for text in reasonings if (reasoning_splits[text] == "test") == (split == "test")]
            reasoning = _pick(apart or reasonings or [domain.tools[tool].disambiguation_hint], rng)
            candidates = _candidates(domain, mix, tool, rng)
            facts = (level, _filled(reasoning, arguments | slots), digest(template)[:12], split, arguments)
            yield Row(digest(query, candidates, rng.random())[:32], query, tool, candidates, *facts)


def _splits(cells: Sequence[Sequence[str]], seed: int) -> dict[str, Split]:
    """Each cell is split by itself if it has three texts. Smaller ones are split together."""
    pools = [*(cell for cell in cells if len(cell) > 2), [text for cell in cells if len(cell) <= 2 for text in cell]]
    found: dict[str, Split] = {}
    for pool in pools:
        test = math.ceil(_TEST * len(pool)) if len(pool) > 1 else 0
        held = test + (math.ceil(_VALIDATION * len(pool)) if len(pool) > 2 else 0)
        for place, text in enumerate(sorted(pool, key=lambda text: digest(seed, text))):
            found[text] = "test" if place < test else "validation" if place < held else "train"
    return found


def _candidates(domain: Domain, mix: Mix, tool: str, rng: np.random.Generator) -> tuple[str, ...]:
    siblings = [name for name in domain.tools if name != tool and domain.groups[name] == domain.groups[tool]]
    outsiders = [name for name in domain.tools if domain.groups[name] != domain.groups[tool]]
    wanted = mix.candidates - 1
    near = max(min(math.ceil(mix.in_group * wanted - 1e-9), len(siblings)), wanted - len(outsiders))
    chosen = [tool, *_sample(siblings, near, rng), *_sample(outsiders, wanted - near, rng)]
    return tuple(_sample(chosen, len(chosen), rng))


def _arguments(domain: Domain, tool: str, query: str, slots: dict[str, Value], rng: np.random.Generator) -> Json:
    """Those that the query gives, and a made-up value for each other one that is required."""
    found: Json = {}
    for name, argument in domain.tools[tool].args.items():
        slot = argument.slot or next((slot for slot in slots if set(name_words(slot)) <= set(name_words(name))), "")
        named = [option for option in argument.enum or () if set(words(str(option))) <= set(words(query))]
        if named:
            value = named[0]
        elif slot in slots and not argument.enum and _fits(slots[slot], argument):
            value = slots[slot]
        elif argument.required:
            value = _made_up(name, argument, domain, rng)
        else:
            continue
        value = int(value) if argument.type == "integer" and str(value).isdecimal() else value
        found[name] = [value] if argument.type == "array" else value
    return found


def _fits(value: Value, argument: Argument) -> bool:
    return str(value).isdecimal() if argument.type == "integer" else argument.type != "boolean"


def _made_up(name: str, argument: Argument, domain: Domain, rng: np.random.Generator) -> object:
    known = [value for value in domain.values(argument.slot or name) or () if _fits(value, argument)]
    if options := argument.enum or known:
        return _pick(options, rng)
    if argument.type == "boolean":
        return bool(rng.integers(2))
    if argument.type in ("integer", "number"):
        return int(rng.integers(1, 31))
    if getattr(argument, "format", None) == "date":
        return (date(2025, 1, 1) + timedelta(int(rng.integers(365)))).isoformat()
    return f"example_{name}"


def _filled(template: str, values: Json) -> str:
    """A slot of the reasoning that the query does not have is spelled out as words."""
    return SLOT.sub(lambda slot: str(values.get(slot[1], slot[1].replace("_", " "))), template)


def _pick(options: Sequence[T], rng: np.random.Generator) -> T:
    return options[int(rng.integers(len(options)))]


def _sample(options: Sequence[T], size: int, rng: np.random.Generator) -> list[T]:
    return [options[index] for index in rng.permutation(len(options))[:size]]
