"""What a training run is told. None of this needs torch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Example:
    tokens: tuple[int, ...]
    first_target: int = 1  # the loss covers the tokens from here on


@dataclass(frozen=True)
class Pick(Example):
    """A call up to the end of the name of a tool that can serve its query. That name is its target."""


@dataclass(frozen=True)
class Family:
    """Examples that open alike. They are learnt in one step, and their opening is computed once."""

    members: tuple[Example, ...]


Units = Sequence[Example] | Sequence[Family]


def members(units: Sequence[Example | Family]) -> list[Example]:
    examples: list[Example] = []
    for unit in units:
        examples += unit.members if isinstance(unit, Family) else [unit]
    return examples


def count_targets(units: Units) -> int:
    return sum(len(example.tokens) - example.first_target for example in members(units))


@dataclass(frozen=True, kw_only=True)
class Recipe:
    rank: int
    alpha: float
    learning_rate: float
    batch: int
    accumulation: int = 1
    epochs: int = 1
    warmup: float = 0.1  # of the steps
    dropout: float = 0.0
    rank_stabilised: bool = False
    modules: str | tuple[str, ...] = "all-linear"
    embedding_rate: float | None = None  # with it, the embeddings and the output layer are trained whole
    eight_bit_optimiser: bool = False
    checkpoints: int = 3
    seed: int = 0

    @property
    def units_a_step(self) -> int:
        return self.batch * self.accumulation

    def steps(self, examples: int) -> int:
        return math.ceil(examples / self.units_a_step) * self.epochs

    def checkpoint_steps(self, examples: int) -> list[int]:
        """Evenly spaced, and the last at the end."""
        steps = self.steps(examples)
        numbers = range(1, self.checkpoints + 1)
        return sorted({math.ceil(steps * number / self.checkpoints) for number in numbers})

    def rate_factor(self, step: int, steps: int) -> float:
        """For the step that follows `step` others: a linear warm-up, then a cosine. It is never zero."""
        warmup_steps = math.ceil(self.warmup * steps)
        if step < warmup_steps:
            return (step + 1) / (warmup_steps + 1)
        angle = math.pi * (step - warmup_steps) / (steps - warmup_steps)
        return (1 + math.cos(angle)) / 2


@dataclass(frozen=True, kw_only=True)
class UpperRecipe(Recipe):
    """Trains only the upper layers, which halves the work of going backwards."""

    frozen: float  # the share of the layers, from the first on, that get no adapter
