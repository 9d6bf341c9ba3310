"""Running a network one sequence at a time: slow, and right for every architecture."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from transformers import GenerationConfig, LogitsProcessorList, StoppingCriteriaList

from toolbench.core.stats import Floats

Tokens = tuple[int, ...]
# Given a prompt's index and the logits of its next token: that token, or None to end the reply.
NextToken = Callable[[int, Floats], int | None]


@dataclass(frozen=True)
class Read:
    """A request for the logits of `candidates` as the token after `sequence`."""

    sequence: Tokens
    candidates: Tokens | None  # None for the whole vocabulary


def to_floats(logits: torch.Tensor) -> Floats:
    return logits.detach().cpu().double().numpy()


class Engine:
    def __init__(self, network: Any) -> None:
        self._network = network

    def read(self, reads: Sequence[Read]) -> Iterator[tuple[int, Floats]]:
        """Each read's index and logits, in any order."""
        for index, read in enumerate(reads):
            with torch.inference_mode():
                logits = self._network(input_ids=self._row(read.sequence), use_cache=False).logits
            row = logits[0, -1]
            yield index, to_floats(row if read.candidates is None else row[list(read.candidates)])

    def write(self, prompts: Sequence[Tokens], next_token: NextToken, limit: int) -> None:
        """Continue each prompt until `next_token` ends it, which it must within `limit` calls."""
        for index, prompt in enumerate(prompts):
            self._write_one(index, prompt, next_token, limit)

    def _write_one(self, index: int, prompt: Tokens, next_token: NextToken, limit: int) -> None:
        token: int | None = 0

        def force(_: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
            nonlocal token
            token = next_token(index, to_floats(scores[0]))
            forced = torch.full_like(scores, -torch.inf)
            forced[0, token or 0] = 0
            return forced

        def ended(ids: torch.Tensor, *_: object, **__: object) -> torch.Tensor:
            return torch.tensor([token is None], device=ids.device)

        # `generate` knows each architecture's own kind of cache. The checkpoint's sampling defaults must not apply.
        defaults = self._network.generation_config
        self._network.generation_config = GenerationConfig()
        try:
            self._network.generate(
                self._row(prompt),
                attention_mask=torch.ones_like(self._row(prompt)),
                max_new_tokens=limit,
                logits_processor=LogitsProcessorList([force]),
                stopping_criteria=StoppingCriteriaList([ended]),
            )
        finally:
            self._network.generation_config = defaults

    def _row(self, values: Sequence[int]) -> torch.Tensor:
        return torch.tensor([values], device=self._network.device)
