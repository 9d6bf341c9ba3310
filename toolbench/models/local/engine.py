"""Running a network one sequence at a time: slow, and right for every architecture."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import torch
from transformers import GenerationConfig, LogitsProcessorList, StoppingCriteriaList

from toolbench.core.stats import Floats
from toolbench.models.base import Sampling
from toolbench.models.exact.choice import Fork
from toolbench.models.exact.names import shared_length
from toolbench.models.exact.tokenizer import Tokens
from toolbench.models.local.chances import log_chances
from toolbench.models.local.transfer import to_device, to_floats
from toolbench.models.local.tree import Slots, Tail

# Given a prompt's index and the logits of its next token: that token, or None to end the reply.
NextToken = Callable[[int, Floats], int | None]


class Trie:
    """The forks of some names, as arrays. It is made once for all the prompts that offer those names."""

    def __init__(self, forks: Sequence[Fork]) -> None:
        self.forks = forks
        paths = [fork.path for fork in forks]
        self.trunk = reduce(lambda one, other: one[: shared_length(one, other)], paths) if paths else ()
        self.depth = max(map(len, paths), default=0)

        branches = [path[len(self.trunk) :] for path in paths]
        self.tail = Tail.of(branches)
        self.nodes = np.array([self.tail.nodes[path] for path in branches], dtype=np.int64)  # of each fork

        self.widths = np.array([len(fork.tokens) for fork in forks], dtype=np.int64)
        self.tokens = np.array([token for fork in forks for token in fork.tokens], dtype=np.int64)


@dataclass(frozen=True)
class Read:
    """A request for the scores of each fork's tokens, after `prompt` and the fork's path."""

    prompt: Tokens
    trie: Trie


def scores_of(logits: torch.Tensor, widths: Slots, tokens: Slots, samplings: Sequence[Sampling] | None) -> torch.Tensor:
    """`logits` has a row for each fork, and `widths` says how many of `tokens` are that fork's."""
    rows = np.repeat(np.arange(len(widths)), widths)
    if samplings is not None:
        return log_chances(logits, rows, tokens, samplings)
    own_rows, own_tokens = to_device(np.stack([rows, tokens]), logits.device)
    return logits[own_rows, own_tokens][None]


class Engine:
    def __init__(self, network: Any) -> None:
        self._network = network

    def read(self, reads: Iterable[Read], samplings: Sequence[Sampling] | None) -> Iterator[Floats]:
        """For each read in turn, a table with a column for each of its forks' tokens.

        It has a row of the logarithms of their chances for each way to sample, or without `samplings` one of logits.
        """
        for read in reads:
            logits = torch.stack([self._logits_after(read.prompt + fork.path) for fork in read.trie.forks])
            yield to_floats(scores_of(logits, read.trie.widths, read.trie.tokens, samplings))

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

    @torch.inference_mode()
    def _logits_after(self, sequence: Tokens) -> Any:
        logits = self._network(input_ids=self._row(sequence), use_cache=False).logits
        return logits[0, -1].clone()  # a view would keep the logits of every position

    def _row(self, values: Sequence[int]) -> torch.Tensor:
        return torch.tensor([values], device=self._network.device)
