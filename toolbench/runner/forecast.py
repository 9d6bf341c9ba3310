"""What a run would send and cost, worked out without sending anything."""

from collections.abc import Sequence
from dataclasses import dataclass

from toolbench.core.types import Case, Json, Usage
from toolbench.models.base import Model, is_exact
from toolbench.models.hosted.batch_api import batch_api_of
from toolbench.models.prices import Pricing
from toolbench.runner.budget import total_cost
from toolbench.runner.options import RunOptions
from toolbench.runner.prompt_cache import PromptCache

TYPICAL_CALL = 100  # tokens, without reasoning


@dataclass(frozen=True)
class Forecast:
    requests: int
    input_tokens: int
    output_tokens: int
    cost_usd: float | None
    most_usd: float | None  # if every reply ran to the output limit
    first_request: Json | None
    batch: bool = False  # whether any of it is at a batch's price
    cached: int = 0  # requests that are marked for the provider's prompt cache


def forecast(model: Model, cases: Sequence[Case], options: RunOptions, typical: int = TYPICAL_CALL) -> Forecast:
    if options.batch:
        batch_api_of(model)
    pricing = Pricing(model.name, options.price, batch=options.batch)
    cases = PromptCache(model, options).marked(cases)
    input_tokens = sum(model.count_tokens(case) for case in cases)
    mean_prompt = round(input_tokens / max(len(cases), 1))

    def cost_at(reply_tokens: int) -> float | None:
        # Priced as one mean request, because some prices rise with the size of a single prompt.
        each = pricing.cost(Usage(mean_prompt, reply_tokens))
        return None if each is None else each * len(cases)

    writes_nothing = is_exact(model)
    reply_tokens = 0 if writes_nothing else min(typical, model.max_tokens or typical)
    return Forecast(
        requests=len(cases),
        input_tokens=input_tokens,
        output_tokens=reply_tokens * len(cases),
        cost_usd=cost_at(reply_tokens),
        most_usd=cost_at(model.max_tokens) if model.max_tokens else None,
        first_request=model.request(cases[0]) if cases else None,
        batch=options.batch,
        cached=sum(case.cache_prefix for case in cases),
    )


def added_up(forecasts: Sequence[Forecast]) -> Forecast:
    first_requests = [each.first_request for each in forecasts if each.first_request]
    return Forecast(
        requests=sum(each.requests for each in forecasts),
        input_tokens=sum(each.input_tokens for each in forecasts),
        output_tokens=sum(each.output_tokens for each in forecasts),
        cost_usd=total_cost([each.cost_usd for each in forecasts]),
        most_usd=total_cost([each.most_usd for each in forecasts]),
        first_request=first_requests[0] if first_requests else None,
        batch=any(each.batch for each in forecasts),
        cached=sum(each.cached for each in forecasts),
    )
