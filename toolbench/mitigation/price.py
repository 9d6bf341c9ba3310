"""What one request costs under a method: in picks, arguments, tokens, money and time."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from toolbench.bias.sources.runs import ScoredAudit
from toolbench.core.types import Reply, Tool, Trial
from toolbench.formats.tool_schema import fits
from toolbench.mitigation.calls import CallChances, change, share
from toolbench.mitigation.methods import OfferPlan
from toolbench.mitigation.result import CallChanges, RequestPrice


class Measured(NamedTuple):
    """What was seen under one method, or before any."""

    audit: ScoredAudit
    trials: Sequence[Trial]  # the audit's answered ones
    calls: Mapping[str, CallChances]  # of those, by key
    probes: Mapping[str, CallChances]


def request_price(
    measured: Measured, tools: Sequence[Tool], plan: OfferPlan | None = None, own_seconds: float = 0
) -> RequestPrice:
    """The audit before has no `plan`."""
    trials = measured.trials
    requests = max(len(trials), 1)

    replies = [trial.replies[0] for trial in trials]
    if plan:
        replies += plan.replies

    return {
        "no_pick": sum(map(_chance_of_no_pick, trials)) / requests,
        "valid_calls": share(measured.calls, "valid"),
        "probe_valid_calls": share(measured.probes, "valid"),
        "wrong_picks": share(measured.probes, "wrong"),
        "valid_arguments": _valid_share(trials, tools),
        "extra_calls": len(plan.replies) / requests if plan else 0,
        "fallbacks": plan.fallbacks / requests if plan else 0,
        "tokens": _per_request([_tokens(reply) for reply in replies], requests),
        "cost_usd": _per_request([_deployed_cost(reply) for reply in replies], requests),
        "model_seconds": _per_request([reply.seconds for reply in replies], requests),
        "own_seconds": own_seconds,
    }


def call_changes(before: Measured, after: Measured) -> CallChanges:
    return {
        "calls_change": change(before.calls, after.calls, "called"),
        "valid_calls_change": change(before.calls, after.calls, "valid"),
        "probe_valid_calls_change": change(before.probes, after.probes, "valid"),
        "wrong_picks_change": change(before.probes, after.probes, "wrong"),
    }


def _chance_of_no_pick(trial: Trial) -> float:
    chances = trial.replies[0].probabilities
    if chances:
        return max(0.0, round(1 - sum(chances.values()), 9))
    return float(not trial.picked)


def _valid_share(trials: Sequence[Trial], tools: Sequence[Tool]) -> float | None:
    schemas = {tool.id: tool.parameters for tool in tools}
    validity = []
    for trial in trials:
        calls = trial.replies[0].calls
        if trial.picked and calls:
            validity.append(fits(calls[0].arguments, schemas[trial.picked]))
    return fmean(validity) if validity else None


def _deployed_cost(reply: Reply) -> float | None:
    """A batch's price is not one that a deployed request gets, and beside a direct run it would pass for a saving."""
    return None if reply.batch else reply.cost_usd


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
