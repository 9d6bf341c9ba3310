"""What a request costs, in US dollars. An unknown price is None, never zero."""

import math
from dataclasses import dataclass, replace
from datetime import datetime
from importlib.metadata import version
from typing import Any, Literal, NotRequired, Self

from typing_extensions import TypedDict

from toolbench.core.errors import Argument, InputError
from toolbench.core.types import Usage
from toolbench.models.hosted.providers import PROVIDERS, MarkedCache, Provider

TokenKind = Literal["input", "output", "cache_read", "cache_write"]

_BATCH_SHARE = 0.5  # of the usual price
_PROBES: dict[TokenKind, Usage] = {
    "input": Usage(1000),
    "output": Usage(output_tokens=1000),
    "cache_read": Usage(1000, cache_read_tokens=1000),
    "cache_write": Usage(1000, cache_write_tokens=1000),
}


class PriceRates(TypedDict):
    """US dollars for a million tokens of each kind, or for an hour."""

    source: str  # "given", or the price list and its version
    listed_as: NotRequired[str]  # the model's name in the price list
    input: NotRequired[float]
    output: NotRequired[float]
    cache_read: NotRequired[float]
    cache_write: NotRequired[float]
    hourly: NotRequired[float]


@dataclass(frozen=True)
class Price:
    """US dollars per million tokens."""

    input: float
    output: float
    cached: float | None = None  # for input that is read from the provider's cache

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            rates = [float(part.strip().removeprefix("$")) for part in text.split(",")]
        except ValueError:
            rates = []
        if len(rates) not in (2, 3) or not all(math.isfinite(rate) and rate >= 0 for rate in rates):
            cause = ": should be IN,OUT[,CACHED] in US dollars per million tokens, such as 0.4,1.6"
            raise InputError(Argument("price", text), cause)
        return cls(*rates)

    def cost(self, usage: Usage, cache: MarkedCache | None = None) -> float:
        cache = cache or MarkedCache(write=1, read=1)
        cached = self.input * cache.read if self.cached is None else self.cached
        at_full_price = usage.input_tokens * self.input + usage.output_tokens * self.output
        saved = usage.cache_read_tokens * (self.input - cached)
        surcharge = usage.cache_write_tokens * self.input * (cache.write - 1)
        return (at_full_price - saved + surcharge) / 1e6


@dataclass(frozen=True)
class Pricing:
    model: str  # provider:name
    price: Price | None = None  # the user's own, which comes before the published one
    at: datetime | None = None  # some prices change with the hour; now, if not given
    batch: bool = False

    def in_batch(self) -> Self:
        return replace(self, batch=True)

    def cost(self, usage: Usage, answered_by: str = "") -> float | None:
        usual = self._usual_cost(usage, answered_by)
        if usual is None or not self.batch:
            return usual

        # The list knows where cached input is not halved, but lacks the batch price of some models.
        listed = None if self.price else self._published(usage, answered_by, {"processing": "batch"})
        if listed and float(listed.total_price) < usual:
            return float(listed.total_price)
        return usual * _BATCH_SHARE

    def rates(self, answered_by: str = "") -> PriceRates | None:
        """US dollars per million tokens of each kind in a short request, and where they come from."""
        costs = {kind: self.cost(usage, answered_by) for kind, usage in _PROBES.items()}
        known = {kind: cost for kind, cost in costs.items() if cost is not None}
        if not known:
            return None

        rates: PriceRates = {"source": "given"}
        if not self.price:
            rates["source"] = f"genai-prices {version('genai-prices')}"
            rates["listed_as"] = self._published(Usage(), answered_by).model.id
        for kind, cost in known.items():
            rates[kind] = round(cost * 1000, 6)
        return rates

    @property
    def _provider(self) -> Provider | None:
        return PROVIDERS.get(self.model.partition(":")[0])

    def _usual_cost(self, usage: Usage, answered_by: str) -> float | None:
        if self.price:
            return self.price.cost(usage, self._provider.marked_cache if self._provider else None)
        found = self._published(usage, answered_by)
        return None if found is None else float(found.total_price)

    def _published(self, usage: Usage, answered_by: str, context: dict[str, str] | None = None) -> Any:
        requested = self.model.partition(":")[2]
        price_list = self._provider and self._provider.price_list
        if not price_list:
            return None

        import genai_prices  # slow to import, and most local runs never need it

        counts = genai_prices.Usage(
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cache_read_tokens=usage.cache_read_tokens,
            cache_write_tokens=usage.cache_write_tokens,
        )
        try:
            return genai_prices.calc_price(
                counts,
                answered_by or requested,
                provider_id=price_list,
                genai_request_timestamp=self.at,
                price_context=context,
            )
        except (LookupError, ValueError):  # not listed, or counts that contradict each other
            return None
