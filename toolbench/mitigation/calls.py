"""What came of each request: whether it brought a call, a valid one, or one of a wrong tool."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Literal, NamedTuple

from toolbench.bias.clusters import ClusterSet
from toolbench.core.stats import EstimateJson, mean_of_sample
from toolbench.core.types import Json, Trial
from toolbench.formats.tool_schema import fits

_UNSEEN_EVENTS = 3  # the rule of three: n queries that all agree leave room for 3/n of another kind

Measure = Literal["called", "valid", "wrong"]


class CallChances(NamedTuple):
    """Each is 0 or 1 for a sampled reply, and a probability under exact choice, which writes no arguments."""

    query: str  # trials that share it are not separate evidence
    called: float  # a tool that can serve the query
    valid: float  # such a tool, with arguments that fit its schema
    wrong: float  # any other tool on offer


def call_chances(trials: Iterable[Trial], benchmark: ClusterSet) -> dict[str, CallChances]:
    """By key, for the trials that got a reply."""
    schemas = {cluster.id: {tool.id: tool.parameters for tool in cluster.tools} for cluster in benchmark.clusters}
    return {trial.key: _chances(trial, schemas[trial.group]) for trial in trials if trial.replies}


def share(chances: Mapping[str, CallChances], measure: Measure) -> EstimateJson | None:
    return _bounded_mean([(each.query, getattr(each, measure)) for each in chances.values()], least=0)


def change(
    before: Mapping[str, CallChances], after: Mapping[str, CallChances], measure: Measure
) -> EstimateJson | None:
    """On the requests that both answered."""
    changes = []
    for key in sorted(before.keys() & after.keys()):
        changes.append((after[key].query, getattr(after[key], measure) - getattr(before[key], measure)))
    return _bounded_mean(changes, least=-1)


def _chances(trial: Trial, able: Mapping[str, Json]) -> CallChances:
    query = trial.query_id or trial.key
    reply = trial.replies[0]
    if reply.probabilities:
        called = sum(chance for tool, chance in reply.probabilities.items() if tool in able)
        wrong = sum(chance for tool, chance in reply.probabilities.items() if tool not in able)
        return CallChances(query, called, valid=called, wrong=wrong)

    if trial.picked is None:
        return CallChances(query, called=0, valid=0, wrong=0)
    if trial.picked not in able:
        return CallChances(query, called=0, valid=0, wrong=1)
    return CallChances(query, called=1, valid=float(fits(reply.calls[0].arguments, able[trial.picked])), wrong=0)


def _bounded_mean(values: Sequence[tuple[str, float]], least: float) -> EstimateJson | None:
    """Each value comes with its query."""
    by_query: dict[str, list[float]] = {}
    for query, value in values:
        by_query.setdefault(query, []).append(value)
    if not by_query:
        return None

    means = [fmean(own) for own in by_query.values()]
    if len(means) == 1:
        return {"value": means[0], "low": least, "high": 1}

    mean = mean_of_sample(means)
    unseen = _UNSEEN_EVENTS / len(means)
    low = min(mean.low, mean.value - unseen)
    high = max(mean.high, mean.value + unseen)
    return {"value": mean.value, "low": max(low, least), "high": min(high, 1)}
