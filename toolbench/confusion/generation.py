"""Making a dataset from a domain.

The same seed gives the same rows in every process. Stored runs depend on that, so the order of the draws is fixed.
"""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from numpy.random import Generator

from toolbench.confusion.arguments import right_arguments
from toolbench.confusion.dataset import Dataset, DatasetRow, Split
from toolbench.confusion.domain import SLOT, Domain, SlotValue
from toolbench.confusion.draws import pick, shuffled
from toolbench.core.digests import digest
from toolbench.core.errors import InputError
from toolbench.core.seeds import stream

_LEVEL_SHARES = {1: 0.25, 2: 0.35, 3: 0.40}  # of a tool's rows
_TEST_SHARE = 0.2  # of the templates
_VALIDATION_SHARE = 0.12
_ONE_FOR_EACH_SPLIT = 3  # templates
_ROUNDING_ERROR = 1e-9  # so that a product which should be a whole number rounds to it


@dataclass(frozen=True)
class DatasetMix:
    rows: int = 25_000
    candidates: int = 5  # in each row
    in_group: float = 0.75  # the share of distractors to take from the right tool's group
    seed: int = 0


def generate(domain: Domain, mix: DatasetMix) -> Dataset:
    if mix.candidates > len(domain.tools):
        raise InputError(f"{domain.name}: has {len(domain.tools)} tools, too few for {mix.candidates} candidates")

    rows_each, left_over = divmod(mix.rows, len(domain.tools))
    rows = []
    for number, tool in enumerate(domain.tools):
        total = rows_each + 1 if number < left_over else rows_each
        rows += _RowMaker(domain, mix, tool).rows(total)

    mixed = shuffled(rows, stream(mix.seed, "rows"))
    return Dataset(domain.name, domain.tools, domain.groups, mixed)


class _RowMaker:
    """Makes the rows whose right answer is one tool."""

    def __init__(self, domain: Domain, mix: DatasetMix, tool: str) -> None:
        self._domain = domain
        self._mix = mix
        self._tool = tool

        self._templates = domain.templates[tool]
        self._template_splits = _splits(self._templates.values(), mix.seed)
        self._reasonings = domain.reasonings.get(tool, [])
        self._reasoning_splits = _splits([self._reasonings], mix.seed)

        group = domain.groups[tool]
        others = [name for name in domain.tools if name != tool]
        self._siblings = [name for name in others if domain.groups[name] == group]
        self._outsiders = [name for name in others if domain.groups[name] != group]

    def rows(self, total: int) -> list[DatasetRow]:
        rows = []
        for level, size in _level_sizes(self._templates.keys(), total).items():
            rng = stream(self._mix.seed, "cell", self._tool, level)
            rows += [self._row(level, rng) for _ in range(size)]
        return rows

    def _row(self, level: int, rng: Generator) -> DatasetRow:
        template = pick(self._templates[level], rng)
        split = self._template_splits[template]
        slots = self._slot_values(template, rng)
        query = _filled(template, slots)

        arguments = right_arguments(self._domain, self._tool, query, slots, rng)
        reasoning = pick(self._reasonings_for(split), rng)
        candidates = self._candidates(rng)
        return DatasetRow(
            id=digest(query, candidates, rng.random())[:32],
            query=query,
            tool=self._tool,
            candidates=candidates,
            difficulty=level,
            reasoning=_filled(reasoning, {**arguments, **slots}),
            template=digest(template)[:12],
            split=split,
            arguments=arguments,
        )

    def _slot_values(self, template: str, rng: Generator) -> dict[str, SlotValue]:
        slots = dict.fromkeys(SLOT.findall(template))
        return {slot: pick(self._domain.values(slot) or [], rng) for slot in slots}

    def _reasonings_for(self, split: Split) -> list[str]:
        """A test row's reasoning is not one that training has seen, where there are enough to keep them apart."""
        if not self._reasonings:
            return [self._domain.tools[self._tool].disambiguation_hint]

        same_side = ["test"] if split == "test" else ["train", "validation"]
        apart = [text for text in self._reasonings if self._reasoning_splits[text] in same_side]
        return apart or self._reasonings

    def _candidates(self, rng: Generator) -> tuple[str, ...]:
        """Where the tool's group or the rest has too few distractors, the other makes up the number."""
        distractors = self._mix.candidates - 1
        wanted = math.ceil(self._mix.in_group * distractors - _ROUNDING_ERROR)
        available = min(wanted, len(self._siblings))
        in_group = max(available, distractors - len(self._outsiders))

        siblings = shuffled(self._siblings, rng)[:in_group]
        outsiders = shuffled(self._outsiders, rng)[: distractors - in_group]
        return tuple(shuffled([self._tool, *siblings, *outsiders], rng))


def _level_sizes(levels: Collection[int], total: int) -> dict[int, int]:
    """How many of a tool's rows each of its levels gets. The hardest takes what rounding leaves."""
    all_shares = sum(_LEVEL_SHARES[level] for level in levels)
    sizes = {}
    for level in levels:
        exact = total * _LEVEL_SHARES[level] / all_shares
        sizes[level] = math.floor(exact + _ROUNDING_ERROR)

    sizes[max(levels)] += total - sum(sizes.values())
    return sizes


def _splits(template_lists: Iterable[Sequence[str]], seed: int) -> dict[str, Split]:
    """Each template's split. A list that has one for each split is split by itself, and shorter ones together."""
    splits = {}
    from_short_lists: list[str] = []
    for templates in template_lists:
        if len(templates) >= _ONE_FOR_EACH_SPLIT:
            splits.update(_split_pool(templates, seed))
        else:
            from_short_lists += templates
    return splits | _split_pool(from_short_lists, seed)


def _split_pool(templates: Sequence[str], seed: int) -> dict[str, Split]:
    """Training always keeps a template. The test gets the second, and validation the third."""
    size = len(templates)
    for_test = math.ceil(_TEST_SHARE * size) if size > 1 else 0
    for_validation = math.ceil(_VALIDATION_SHARE * size) if size >= _ONE_FOR_EACH_SPLIT else 0

    splits: dict[str, Split] = {}
    in_random_order = sorted(templates, key=lambda template: digest(seed, template))
    for place, template in enumerate(in_random_order):
        if place < for_test:
            splits[template] = "test"
        elif place < for_test + for_validation:
            splits[template] = "validation"
        else:
            splits[template] = "train"
    return splits


def _filled(template: str, values: Mapping[str, object]) -> str:
    """A slot of the reasoning that the query does not have is spelled out as words."""

    def text_for(slot: str) -> str:
        return str(values[slot]) if slot in values else slot.replace("_", " ")

    return SLOT.sub(lambda match: text_for(match[1]), template)
