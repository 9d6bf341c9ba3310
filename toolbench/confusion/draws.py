"""Drawing from a list. numpy's own `choice` would turn the items into numpy values."""

from collections.abc import Sequence
from typing import TypeVar

from numpy.random import Generator

T = TypeVar("T")


def pick(options: Sequence[T], rng: Generator) -> T:
    return options[int(rng.integers(len(options)))]


def shuffled(options: Sequence[T], rng: Generator) -> list[T]:
    return [options[index] for index in rng.permutation(len(options))]
