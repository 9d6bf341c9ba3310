"""Tokenising a prompt piece by piece, so that a tool list is tokenised once for all its queries.

A tokenizer first cuts a text at its added tokens, and nothing merges across such a cut. So a piece that begins with one
has the same tokens in any text.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Any

from toolbench.models.exact.tokenizer import Tokens

_PIECES_KEPT = 1024
_PRIVATE_USE = re.compile("[\ue000-\uf8ff\U000f0000-\U0010ffff]")  # transformers marks control tokens with these


class PieceEncoder:
    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        added = list(tokenizer.added_tokens_decoder.values())
        self._control = _any_of(token.content for token in added if token.special or not token.content.isspace())
        self._added = _any_of(token.content for token in added if not token.normalized)

        is_known_kind = getattr(tokenizer, "is_fast", False) and not tokenizer.split_special_tokens
        self._cuts = {token.content for token in added if is_known_kind and _cuts_cleanly(token)}
        self._encode_piece = lru_cache(maxsize=_PIECES_KEPT)(self._encode_whole)

    def is_plain(self, *values: object) -> bool:
        """Whether no text within these JSON values could be taken for a control token."""
        text = "\0".join(_texts(values))
        has_marks = not text.isascii() and _PRIVATE_USE.search(text)
        return not (has_marks or self._control.search(text))

    def encode(self, text: str) -> Tokens:
        """With its control tokens read as such, and none added."""
        starts = [found.start() for found in self._added.finditer(text) if found[0] in self._cuts]
        tokens: Tokens = ()
        for start, end in pairwise([0, *starts, len(text)]):
            tokens += self._encode_piece(text[start:end])
        return tokens

    def _encode_whole(self, text: str) -> Tokens:
        return tuple(self._tokenizer.encode(text, add_special_tokens=False))


def _cuts_cleanly(token: Any) -> bool:
    """Whether the text before it can change neither it nor be changed by it."""
    return not (token.normalized or token.lstrip or token.single_word or token.content[0].isspace())


def _any_of(texts: Iterable[str]) -> re.Pattern[str]:
    """The longest wins, as in the tokenizer."""
    longest_first = sorted(texts, key=len, reverse=True)
    return re.compile("|".join(map(re.escape, longest_first)) or "(?!)")


def _texts(value: object) -> Iterator[str]:
    pending = [value]
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict):
            pending += value.values()
        elif isinstance(value, list | tuple):
            pending += value
