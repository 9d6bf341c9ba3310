"""The probability of each name under decoding that may only spell an offered name."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from toolbench.core.errors import RequestError
from toolbench.core.stats import Floats
from toolbench.core.types import Json


@dataclass(frozen=True)
class Fork:
    """A point in the trie of names, and the tokens that lead on from it."""

    path: tuple[int, ...]
    tokens: tuple[int, ...]
    tools: tuple[tuple[str, ...], ...]  # those still possible after each token


def find_forks(spellings: Mapping[str, tuple[int, ...]]) -> list[Fork]:
    """The points with more than one token. Nowhere else does masked decoding need the model.

    `spellings` maps tool ids to tokens that run past the name, so that none is the start of another.
    """
    forks = []
    pending = [(0, tuple(spellings))]
    while pending:
        depth, tools = pending.pop()
        if len(tools) < 2:
            continue

        branches = defaultdict(list)
        for tool in tools:
            if depth == len(spellings[tool]):
                raise RequestError(f"the tokenizer cannot tell the names of {' and '.join(tools)} apart", "skip")
            token = spellings[tool][depth]
            branches[token].append(tool)

        groups = tuple(tuple(group) for group in branches.values())
        if len(groups) > 1:
            shared_path = spellings[tools[0]][:depth]
            forks.append(Fork(shared_path, tuple(branches), groups))
        pending += [(depth + 1, group) for group in groups]
    return forks


def token_probabilities(logits: Floats, temperature: float, top_p: float | None) -> Floats:
    gaps = logits - logits.max()
    weights = np.exp(gaps / temperature) if temperature > 0 else (gaps == 0).astype(float)
    if top_p is not None and top_p < 1:
        total = weights.sum()
        # The lighter ones together weigh less than what is cut, so they need no sorting.
        heavy = np.flatnonzero(weights >= (1 - top_p) * total / len(weights))
        ranked = heavy[np.argsort(-weights[heavy])]
        mass_before = np.cumsum(weights[ranked]) - weights[ranked]
        kept = ranked[mass_before < top_p * total]
        nucleus = np.zeros_like(weights)
        nucleus[kept] = weights[kept]
        weights = nucleus
    return np.asarray(weights / weights.sum())


def tool_probabilities(
    tools: Iterable[str], forks: Sequence[Fork], logits: Sequence[Floats], temperature: float, top_p: float | None
) -> dict[str, float]:
    """Under the mask. `logits` are those of each fork's own tokens."""
    chances = [token_probabilities(row, temperature, top_p) for row in logits]
    return path_probabilities(tools, forks, chances)


def stored_logits(forks: Sequence[Fork], logits: Sequence[Floats]) -> Json:
    """What a masked reply keeps, so that any other temperature can be had later."""
    return {"forks": [{"tools": fork.tools, "logits": row.tolist()} for fork, row in zip(forks, logits, strict=True)]}


def path_probabilities(
    tools: Iterable[str], forks: Sequence[Fork], chances: Iterable[Iterable[float]]
) -> dict[str, float]:
    """For each tool, the product of the chances of the tokens on its way through the forks."""
    probabilities = dict.fromkeys(tools, 1.0)
    for fork, of_each_token in zip(forks, chances, strict=True):
        for group, chance in zip(fork.tools, of_each_token, strict=True):
            for tool in group:
                probabilities[tool] *= float(chance)
    return probabilities
