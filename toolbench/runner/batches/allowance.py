"""How many requests may go into batches. None can be called back, so each is counted at the most that it could use."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from toolbench.core.errors import flag
from toolbench.core.text import count
from toolbench.core.types import Case, Reply, Usage
from toolbench.models.base import Model
from toolbench.models.prices import Pricing

# Until a reply has shown how the provider counts, and how much the model writes.
_UNSEEN_RATIO = 2.0  # of its count of a prompt to our estimate
_UNSEEN_PREAMBLE = 700  # tokens that it may add to explain tools
_UNSEEN_REPLY = 4096
_LEAST_REPLY = 256


@dataclass(frozen=True)
class Claim:
    """What one request takes."""

    case: Case
    most: Usage
    usd: float | None
    tokens: int  # of the provider's queue


class Estimator:
    def __init__(self, model: Model, pricing: Pricing, earlier: Iterable[Reply]) -> None:
        self._model = model
        self._pricing = pricing
        self._costs: dict[Usage, float | None] = {}  # pricing is slow, and most requests are alike

        counted = [(reply.usage, reply.sent_tokens) for reply in earlier if reply.usage and reply.sent_tokens]
        self._ratio = max((usage.input_tokens / sent for usage, sent in counted), default=_UNSEEN_RATIO)
        self._preamble = 0 if counted else _UNSEEN_PREAMBLE
        longest = max((usage.output_tokens for usage, _ in counted), default=None)
        guess = _UNSEEN_REPLY if longest is None else max(2 * longest, _LEAST_REPLY)
        self._reply = model.max_tokens or guess

    def claim(self, case: Case) -> Claim:
        estimate = self._model.count_tokens(case)
        prompt = math.ceil(estimate * self._ratio) + self._preamble
        most = Usage(prompt, self._reply, cache_write_tokens=prompt)  # a write is the dearest kind of input
        if most not in self._costs:
            self._costs[most] = self._pricing.cost(most)
        return Claim(case, most, self._costs[most], tokens=estimate + (self._model.max_tokens or 0))


@dataclass(frozen=True)
class Allowance:
    usd: float | None  # what is left of the cap
    tokens: float | None  # what is left of the provider's queue, if its size is known

    def cut(self, claims: Sequence[Claim]) -> tuple[Sequence[Claim], str | None]:
        """Those at the start that fit, and why the rest do not."""
        usd = 0.0
        tokens = 0
        for number, claim in enumerate(claims):
            usd += claim.usd or 0.0
            tokens += claim.tokens
            if self.usd is not None and usd > self.usd:
                limit = f"{flag('max_cost')}, which sets aside up to ${claim.usd:.4f} for each until it is collected"
            elif self.tokens is not None and tokens > self.tokens:
                limit = "the provider's queue"
            else:
                continue
            return claims[:number], f"there is no room for {count(len(claims) - number, 'request')} under {limit}"
        return claims, None
