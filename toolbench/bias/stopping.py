"""When an audit has asked enough."""

from collections.abc import Sequence
from dataclasses import dataclass

from toolbench.bias.effects import Fitted
from toolbench.bias.metrics import DEFAULT_MARGIN, deltas, fit_clusters, overall_verdict
from toolbench.bias.result import Until
from toolbench.bias.schedule import FIRST_LOOK
from toolbench.bias.tally import Tally
from toolbench.core.stats import USUAL, Level


@dataclass(frozen=True)
class StopRule:
    """Given both a precision and a verdict to wait for, it waits for both."""

    precision: float | None = None
    until: Until | None = None
    margin: float = DEFAULT_MARGIN

    @property
    def may_stop(self) -> bool:
        return bool(self.precision or self.until)

    def level(self, tallies: Sequence[Tally]) -> Level:
        """Of the run's intervals. A rule that watches their width alone, and not where they lie, keeps the coverage."""
        if not self.until:
            return USUAL
        trials = sum(tally.trials.total() for tally in tallies)
        return watched(trials / len(tallies))

    def is_met(self, tallies: Sequence[Tally]) -> bool:
        clusters = fit_clusters(tallies)
        level = self.level(tallies)
        if self.until and overall_verdict(clusters, "provider", self.margin, level) == "undecided":
            return False
        return not self.precision or _is_precise(clusters, self.precision, level)


def watched(trials: float) -> Level:
    """The level of a run that waits for its verdict, after so many trials a cluster."""
    return Level(growth=max(trials / FIRST_LOOK, 1))


def _is_precise(clusters: Sequence[Sequence[Fitted]], precision: float, level: Level) -> bool:
    """Whether δ_model's interval reaches no further than `precision` to each side, on average."""
    delta = deltas(clusters, level, ["delta_model"]).get("delta_model")
    return delta is not None and delta["high"] - delta["low"] <= 2 * precision
