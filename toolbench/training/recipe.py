"""What a training run is told. None of this needs torch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Example:
    tokens: tuple[int, ...]
    first_target: int = 1  # the loss covers the tokens from here on


@dataclass(frozen=True)
class Family:
    """Examples that open alike. They are learnt in one step, and their opening is computed once."""

    members: tuple[Example, ...]


Units = Sequence[Example] | Sequence[Family]


def members(units: Sequence[Example | Family]) -> list[Example]:
    return [each for unit in units for each in (unit.members if isinstance(unit, Family) else [unit])]


def targets(units: Units) -> int:
    return sum(len(each.tokens) - each.first_target for each in members(units))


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

    def steps(self, examples: int) -> int:
        return math.ceil(examples / (self.batch * self.accumulation)) * self.epochs

    def checkpoint_steps(self, examples: int) -> list[int]:
        return sorted({math.ceil(self.steps(examples) * (n + 1) / self.checkpoints) for n in range(self.checkpoints)})

    def rate_factor(self, step: int, steps: int) -> float:
        """For the step that follows `step` others: a linear warm-up, then a cosine. It is never zero."""
        warm = math.ceil(self.warmup * steps)
        return (step + 1) / (warm + 1) if step < warm else (1 + math.cos(math.pi * (step - warm) / (steps - warm))) / 2
