"""A line for each cluster as soon as its last trial is in. A local model takes the clusters one after another."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from toolbench.bias.clusters import Cluster
from toolbench.bias.metrics import DELTA_NAMES, score
from toolbench.bias.result import ClusterScores
from toolbench.bias.selections import Roster, tally_up
from toolbench.core.progress import say
from toolbench.core.types import Case, Trial
from toolbench.report.numbers import with_interval


class EarlyResults:
    """The figures are those that the report will give."""

    def __init__(self, clusters: Sequence[Cluster], stored: Iterable[Trial], pending: Iterable[Case]) -> None:
        self._clusters = {cluster.id: cluster for cluster in clusters}
        self._left = Counter(case.group for case in pending)
        self._trials: dict[str, dict[str, Trial]] = defaultdict(dict)  # of the unfinished clusters, by key
        for trial in stored:
            if trial.group in self._left:
                self._trials[trial.group][trial.key] = trial

    def add(self, trial: Trial) -> None:
        self._trials[trial.group][trial.key] = trial
        self._left[trial.group] -= 1
        if self._left[trial.group]:
            return

        trials = self._trials.pop(trial.group).values()
        roster = Roster.of(self._clusters[trial.group])
        [scores] = score(tally_up([roster], trials))["clusters"]
        say(_summary(scores))


def _summary(cluster: ClusterScores) -> str:
    shares = cluster["tool_share"]
    if not shares:
        return f"{cluster['id']}: no pick"

    deltas = [f"{DELTA_NAMES[name]} {with_interval(cluster[name])}" for name in ("delta_api", "delta_pos")]
    leader = max(shares, key=lambda tool: shares[tool])
    lead = f"{leader} gets {shares[leader]:.0%}, where {1 / len(shares):.0%} is fair"
    return f"{cluster['id']}: {', '.join(deltas)}; {lead}"
