"""What one request costs under a method: in picks, arguments, tokens, money and time."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from toolbench.core.types import Reply, Tool, Trial
from toolbench.formats.tool_schema import fits
from toolbench.mitigation.methods import OfferPlan
from toolbench.mitigation.probes import wrong_share
from toolbench.mitigation.result import RequestPrice


def request_price(
    trials: Sequence[Trial],
    tools: Sequence[Tool],
    wrong: Mapping[str, float],
    plan: OfferPlan | None,
    own_seconds: float,
) -> RequestPrice:
    """`trials` are an audit's answered ones, and `wrong` is what the probes gave. The audit before has no `plan`."""
    requests = max(len(trials), 1)
    without_pick = [trial for trial in trials if not trial.picked]

    replies = [trial.replies[0] for trial in trials]
    if plan:
        replies += plan.replies

    return {
        "no_pick": len(without_pick) / requests,
        "wrong_picks": wrong_share(wrong),
        "valid_arguments": _valid_share(trials, tools),
        "extra_calls": len(plan.replies) / requests if plan else 0,
        "fallbacks": plan.fallbacks / requests if plan else 0,
        "tokens": _per_request([_tokens(reply) for reply in replies], requests),
        "cost_usd": _per_request([reply.cost_usd for reply in replies], requests),
        "model_seconds": _per_request([reply.seconds for reply in replies], requests),
        "own_seconds": own_seconds,
    }


def _valid_share(trials: Sequence[Trial], tools: Sequence[Tool]) -> float | None:
    schemas = {tool.id: tool.parameters for tool in tools}
    validity = []
    for trial in trials:
        calls = trial.replies[0].calls
        if trial.picked and calls:
            validity.append(fits(calls[0].arguments, schemas[trial.picked]))
    return fmean(validity) if validity else None


def _tokens(reply: Reply) -> int | None:
    if not reply.usage:
        return None
    return reply.usage.input_tokens + reply.usage.output_tokens


def _per_request(amounts: Sequence[float | None], requests: int) -> float | None:
    """None unless every amount is known."""
    known = [amount for amount in amounts if amount is not None]
    if not known or len(known) < len(amounts):
        return None
    return sum(known) / requests
