"""How many calls a verdict is likely to need, before any is made."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from toolbench.bias.clusters import Cluster
from toolbench.bias.result import BiasVerdict
from toolbench.bias.schedule import Pace
from toolbench.bias.stopping import watched
from toolbench.bias.verdicts import likely_verdict
from toolbench.core.errors import flag
from toolbench.core.stats import Floats
from toolbench.core.stats.outlook import drawn_singly
from toolbench.core.text import count

_MOST_TRIALS = 100_000  # a cluster
_PLAIN_EXCESS = 0.15  # over the margin, of the bias that is forecast for
_MOST_BIAS = 0.5  # that two tools can show


def calls_for(verdict: BiasVerdict, bias: float, sizes: Sequence[int], margin: float, pace: Pace) -> int | None:
    """For clusters of these sizes that each have this δ_API, if every call has a query of its own."""
    looks = list(takewhile(lambda trials: trials <= _MOST_TRIALS, pace.looks()))

    def is_enough(trials: int) -> bool:
        truth = [[drawn_singly(_with_favourite(size, bias), trials)] for size in sizes]
        return likely_verdict(truth, 1, margin, watched(trials)) == verdict

    index = bisect_left(looks, True, key=is_enough)
    return looks[index] * len(sizes) if index < len(looks) else None


def describe_forecast(clusters: Sequence[Cluster], limit: int | None, calls: int, margin: float, pace: Pace) -> str:
    """`calls` is all that the run has."""
    sizes = [len(cluster.tools) for cluster in clusters]
    queries = sum(len(set(map(str, cluster.queries[:limit]))) for cluster in clusters)
    bias = min(margin + _PLAIN_EXCESS, _MOST_BIAS)

    def need(verdict: BiasVerdict, true_bias: float) -> str:
        needed = calls_for(verdict, true_bias, sizes, margin, pace)
        if needed is None:
            return f"over {_MOST_TRIALS * len(sizes):,} calls"
        return f"about {needed:,} calls on {needed:,} queries"

    return (
        f"With {flag('until')} verdict, the provider verdict is likely to need {need('biased', bias)} if δ_API is "
        f"{bias:g}, and {need('fair', 0)} if the model is fair. This run has {count(calls, 'call')} on "
        f"{count(queries, 'query', 'queries')}. Further orders of a query stand in for new queries only as far as "
        "the picks do not depend on the query."
    )


def _with_favourite(size: int, bias: float) -> Floats:
    shares = np.full(size, 1 / size - bias / (size - 1))
    shares[0] = 1 / size + bias
    return shares
