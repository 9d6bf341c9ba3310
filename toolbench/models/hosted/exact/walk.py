"""Asking a server about a trie of names, one fork a request."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from toolbench.core.errors import RequestError
from toolbench.core.stats import Floats
from toolbench.models.base import Sampling
from toolbench.models.exact.choice import Fork
from toolbench.models.exact.tokenizer import Tokens
from toolbench.models.hosted.exact.listing import Chances
from toolbench.models.hosted.exact.server import TokenServer

NEGLIGIBLE = 1e-3  # of a trial's picks: what may go unread to save requests


class Walked(NamedTuple):
    chances: list[Floats]  # the least that each fork's tokens can have; zero where it was not asked
    unseen: float  # the most that all the names together can have beyond that


class _Branch(NamedTuple):
    """Tokens after the prompt, and bounds on the probability of writing them."""

    path: Tokens
    low: float
    high: float


def walk_names(server: TokenServer, prompt: Tokens, forks: Sequence[Fork], sampling: Sampling) -> Walked:
    """Depth first, so that each request adds one token to what the server has cached.

    The likeliest names come first, and then show which of the others are too unlikely to be worth following.
    """
    by_path = {fork.path: fork for fork in forks}
    chances = {fork.path: np.zeros(len(fork.tokens)) for fork in forks}
    found = 0.0
    skipped = 0.0
    doubtful = 0.0

    pending = [_Branch(min(by_path, key=len), 1.0, 1.0)]
    while pending:
        branch = pending.pop()
        fork = by_path.get(branch.path)
        if fork is None or branch.low == 0:  # a whole name, or a token that no list showed
            found += branch.low
            doubtful += branch.high - branch.low
        elif skipped + branch.high <= NEGLIGIBLE * found:
            skipped += branch.high
        else:
            low, high = _read_fork(server, prompt + fork.path, fork.tokens, sampling, found / branch.high)
            chances[fork.path] = low
            for place in np.argsort(low):
                path = (*fork.path, fork.tokens[place])
                pending.append(_Branch(path, branch.low * low[place], branch.high * high[place]))

    unseen = min(skipped + doubtful, max(1 - found, 0))
    return Walked(list(chances.values()), float(unseen))


def chosen_logits(server: TokenServer, sequence: Tokens, tokens: Tokens) -> Floats:
    """For masked scoring, which needs those of a fork's own tokens and no normaliser."""
    logits = server.logits(sequence, tokens)
    if len(logits) < len(tokens):
        raise RequestError("the server does not give the probabilities of the tokens that it is asked for", "stop")
    return np.array([logits[token] for token in tokens])


def _read_fork(server: TokenServer, sequence: Tokens, tokens: Tokens, sampling: Sampling, found: float) -> Chances:
    """A second request asks for the tokens that the list hides, if they could matter.

    `found` is what the names so far have, in units of the probability of reaching this fork.
    """
    listing = server.likeliest(sequence, sampling.temperature)
    chances = listing.chances(tokens, sampling)

    is_hidden = np.isin(tokens, list(listing.likeliest), invert=True)
    is_cut = (sampling.top_p or 1) < 1  # then their ranks are needed too, which no server gives
    if is_cut or chances.high[is_hidden].sum() <= NEGLIGIBLE * (found + chances.low.sum()):
        return chances

    hidden = [token for token in tokens if token not in listing.likeliest]
    logits = server.logits(sequence, (listing.leader, *hidden))
    return listing.with_logits(logits).chances(tokens, sampling)
