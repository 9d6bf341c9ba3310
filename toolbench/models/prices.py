"""What a request costs, in US dollars. An unknown price is None, never zero."""

import math
from dataclasses import dataclass
from typing import Self

from toolbench.core.errors import InputError
from toolbench.core.types import Usage
from toolbench.models.hosted.providers import PROVIDERS


@dataclass(frozen=True)
class Price:
    """US dollars per million tokens."""

    input: float
    output: float

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            rates = [float(part.strip().removeprefix("$")) for part in text.split(",")]
        except ValueError:
            rates = []
        if len(rates) != 2 or not all(math.isfinite(rate) and rate >= 0 for rate in rates):
            raise InputError(f"--price {text}: should be IN,OUT in US dollars per million tokens, such as 0.4,1.6")
        return cls(*rates)


@dataclass(frozen=True)
class Pricing:
    model: str  # provider:name
    price: Price | None = None  # the user's own, which comes before the published one

    def cost(self, usage: Usage, answered_by: str = "") -> float | None:
        if self.price:
            return (usage.input_tokens * self.price.input + usage.output_tokens * self.price.output) / 1e6
        provider, _, requested = self.model.partition(":")
        if provider not in PROVIDERS or not (price_list := PROVIDERS[provider].price_list):
            return None
        import genai_prices  # slow to import, and most local runs never need it

        counts = genai_prices.Usage(
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cache_read_tokens=usage.cache_read_tokens,
            cache_write_tokens=usage.cache_write_tokens,
        )
        try:
            return float(genai_prices.calc_price(counts, answered_by or requested, provider_id=price_list).total_price)
        except (LookupError, ValueError):  # not listed, or counts that contradict each other
            return None
