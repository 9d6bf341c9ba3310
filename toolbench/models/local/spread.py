"""A local model whose weights are held by the workers of a Ray cluster. Only this process writes to the run."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Self

from toolbench.core.errors import Argument, InputError, RequestError
from toolbench.core.types import Case, Tool
from toolbench.models.base import ModelOptions
from toolbench.models.local.model import Answered, LocalModel
from toolbench.models.local.workers import ModelSource, Pool, pool

# Cases in a shard, under exact choice.
_FEWEST = 20
_MOST = 500


class SpreadModel(LocalModel):
    """Closing it leaves the workers running, since the next model of the command takes them over."""

    def __init__(self, source: str | None, options: ModelOptions, workers: int) -> None:
        if options.device not in (None, "cpu", "cuda"):
            cause = " cpu or cuda; Ray gives each worker a GPU of its own"
            raise InputError(Argument("workers"), " takes ", Argument("device"), cause)

        here = options
        if options.device == "cuda":  # this machine only reads the tokenizer, so it needs no GPU
            here = replace(options, device="cpu", dtype=options.dtype or "bfloat16")
        super().__init__(source, here)
        self._given = (source, options)
        self.location = options.device or self.location

        theirs = replace(options, device=self.location, dtype=self.weights.dtype)
        self._source = ModelSource(self.name.removeprefix("hf:"), theirs, self.identity, str(Path.cwd()))
        self._workers = workers
        self._notes: dict[str, None] = {}

    def open(self) -> None:
        self._pool()

    def replies(self, cases: Sequence[Case], batch: int) -> Iterator[Answered]:
        if self.exact:
            parts = shards(cases, _FEWEST, _MOST)
        else:
            even = math.ceil(len(cases) / self._workers)  # so that a few sampled replies are shared out too
            parts = shards(cases, min(batch, even), min(4 * batch, even))

        source = replace(self._source, further_samplings=tuple(self.further_samplings))
        for part, (answers, notes) in self._pool().run(source, parts, batch):
            self._notes |= dict.fromkeys(notes)
            for case, answer in zip(part, answers, strict=True):
                yield case, RequestError(answer, "skip") if isinstance(answer, str) else answer

    def unforced(self, max_tokens: int) -> Self:
        twin = super().unforced(max_tokens)
        twin._source = replace(self._source, unforced=max_tokens)
        return twin

    def notes(self, tools: Sequence[Tool]) -> list[str]:
        return list(dict.fromkeys([*super().notes(tools), *self._notes]))

    def _like(self, source: str, options: ModelOptions) -> LocalModel:
        return SpreadModel(source, options, self._workers)

    def _pool(self) -> Pool:
        return pool(self._workers, self.location == "cuda")


def shards(cases: Sequence[Case], fewest: int, most: int) -> list[list[Case]]:
    """Neighbours with one tool list stay together, up to `most`, so that one worker reads that list."""
    found: list[list[Case]] = []
    for _, group in groupby(cases, key=lambda case: case.tools):
        alike = list(group)
        for start in range(0, len(alike), most):
            if not found or len(found[-1]) >= fewest:
                found.append([])
            found[-1] += alike[start : start + most]
    return found
