"""The probability that a model, left free after a call's opening, writes each name whole."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

from toolbench.core.errors import RequestError
from toolbench.models.exact.choice import Fork
from toolbench.models.exact.tokenizer import Tokens


@dataclass(frozen=True)
class Spelling:
    """A call in a model's tokens, up to the first one that lies past the tool's name."""

    tokens: Tokens
    opening: int  # how many of them are the call's opening, with nothing of the name merged in


def find_steps(spellings: Mapping[str, Spelling]) -> list[Fork]:
    """Every point in the trie of names at which the model writes a token. `spellings` is by tool id."""
    _refuse_prefixes(spellings)
    start = min(spelling.opening for spelling in spellings.values())
    branches: dict[Tokens, dict[int, list[str]]] = {}
    for tool, spelling in spellings.items():
        for depth in range(start, len(spelling.tokens)):
            path = spelling.tokens[:depth]
            token = spelling.tokens[depth]
            branches.setdefault(path, {}).setdefault(token, []).append(tool)

    steps = []
    for path, by_token in branches.items():
        groups = tuple(tuple(tools) for tools in by_token.values())
        steps.append(Fork(path, tuple(by_token), groups))
    return steps


def shared_length(first: Tokens, second: Tokens) -> int:
    """By halving, since slices are compared far faster than one token at a time."""
    shared = 0
    most = min(len(first), len(second))
    while shared < most:
        middle = (shared + most + 1) // 2
        if first[shared:middle] == second[shared:middle]:
            shared = middle
        else:
            most = middle - 1
    return shared


def _refuse_prefixes(spellings: Mapping[str, Spelling]) -> None:
    in_order = sorted(spellings, key=lambda tool: spellings[tool].tokens)
    for shorter, longer in pairwise(in_order):
        tokens = spellings[shorter].tokens
        if spellings[longer].tokens[: len(tokens)] == tokens:
            raise RequestError(f"the tokenizer cannot tell the names of {shorter} and {longer} apart", "skip")
