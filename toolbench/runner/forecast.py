"""What a run would send and cost, worked out without sending anything."""

from collections.abc import Sequence
from dataclasses import dataclass

from toolbench.core.types import Case, Json, Usage
from toolbench.models.base import BatchModel, Model
from toolbench.models.prices import Price, Pricing

TYPICAL_CALL = 100  # tokens, without reasoning


@dataclass(frozen=True)
class Forecast:
    requests: int
    input_tokens: int
    output_tokens: int
    cost_usd: float | None
    most_usd: float | None  # if every reply ran to the output limit
    first_request: Json | None


def forecast(model: Model, cases: Sequence[Case], price: Price | None, typical: int = TYPICAL_CALL) -> Forecast:
    pricing, sizes = Pricing(model.name, price), [model.count_tokens(case) for case in cases]
    exact = isinstance(model, BatchModel) and model.exact
    output = 0 if exact else min(typical, model.max_tokens or typical)

    def total(output_tokens: int) -> float | None:
        # Priced as one mean request, because some prices rise with the size of a single prompt.
        each = pricing.cost(Usage(round(sum(sizes) / max(len(sizes), 1)), output_tokens))
        return None if each is None else each * len(sizes)

    most = total(model.max_tokens) if model.max_tokens else None
    first = model.request(cases[0]) if cases else None
    return Forecast(len(cases), sum(sizes), output * len(cases), total(output), most, first)


def added_up(forecasts: Sequence[Forecast]) -> Forecast:
    def dollars(parts: list[float | None]) -> float | None:
        return None if None in parts else sum(filter(None, parts))

    return Forecast(
        sum(each.requests for each in forecasts),
        sum(each.input_tokens for each in forecasts),
        sum(each.output_tokens for each in forecasts),
        dollars([each.cost_usd for each in forecasts]),
        dollars([each.most_usd for each in forecasts]),
        next((each.first_request for each in forecasts if each.first_request), None),
    )
