"""What a list of the likeliest tokens tells about the chance of any token, at a temperature and a top-p."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from toolbench.core.stats import Floats
from toolbench.models.base import Sampling
from toolbench.models.exact.tokenizer import Tokens


class Chances(NamedTuple):
    """Bounds for each of some tokens."""

    low: Floats
    high: Floats


@dataclass(frozen=True)
class TokenListing:
    """Probabilities that the server has normalised over the whole vocabulary, at `temperature`."""

    likeliest: Mapping[int, float]  # no other token is likelier than the last of these
    temperature: float
    further: Mapping[int, float] = field(default_factory=dict)  # unlisted tokens that were asked for by name

    @property
    def leader(self) -> int:
        return max(self.likeliest, key=lambda token: self.likeliest[token])

    def with_logits(self, logits: Mapping[int, float]) -> Self:
        """`logits` are those of further tokens and of the leader, up to a constant."""
        leader = self.leader
        if leader not in logits:
            return self
        ratios = {token: np.exp((logit - logits[leader]) / self.temperature) for token, logit in logits.items()}
        return replace(self, further={token: self.likeliest[leader] * ratio for token, ratio in ratios.items()})

    def chances(self, tokens: Tokens, sampling: Sampling) -> Chances:
        """The true chances lie between the bounds, however the unlisted tokens share what is left.

        The sampling must be no hotter than the listing, since heat gives the unlisted tokens any weight at all.
        """
        if sampling.temperature == 0:
            is_leader = np.equal(tokens, self.leader).astype(float)
            return Chances(is_leader, is_leader)

        # Weights are relative to the leader's, so that a low temperature cannot round them all to zero.
        power = self.temperature / sampling.temperature
        assert power >= 1
        ranked = sorted(self.likeliest, key=lambda token: -self.likeliest[token])
        listed = np.array([self.likeliest[token] for token in ranked])
        weights = (listed / listed[0]) ** power
        least_rest, most_rest = _weight_of_the_rest(listed, power)

        top_p = sampling.top_p or 1.0
        smallest = _nucleus(weights, least_rest, top_p)
        largest = _nucleus(weights, most_rest, top_p)

        low = np.zeros(len(tokens))
        high = np.zeros(len(tokens))
        for place, token in enumerate(tokens):
            if token in self.likeliest:
                rank = ranked.index(token)
                low[place] = weights[rank] if rank < smallest.listed else 0.0
                high[place] = weights[rank] if rank < largest.listed else 0.0
            elif token in self.further and top_p == 1:
                low[place] = high[place] = (self.further[token] / listed[0]) ** power
            elif largest.passes_the_list:
                high[place] = min(weights[-1], most_rest)
        return Chances(low / largest.heaviest, np.minimum(high / smallest.lightest, 1))


def _weight_of_the_rest(listed: Floats, power: float) -> tuple[float, float]:
    """The least and the most that the unlisted tokens weigh together. Each is at most as likely as the last listed."""
    rest = max(1 - float(listed.sum()), 0) / listed[0]
    if power == 1:
        return rest, rest
    return 0.0, rest * (listed[-1] / listed[0]) ** (power - 1)


class _Nucleus(NamedTuple):
    """The tokens that top-p keeps."""

    listed: int  # how many of them are in the list
    passes_the_list: bool
    lightest: float  # bounds on their weight
    heaviest: float


def _nucleus(weights: Floats, rest: float, top_p: float) -> _Nucleus:
    total = float(weights.sum()) + rest
    if top_p == 1:
        return _Nucleus(len(weights), True, total, total)

    wanted = top_p * total
    if weights.sum() < wanted:
        return _Nucleus(len(weights), True, wanted, min(wanted + weights[-1], total))

    kept = weights[np.cumsum(weights) - weights < wanted]
    return _Nucleus(len(kept), False, float(kept.sum()), float(kept.sum()))
