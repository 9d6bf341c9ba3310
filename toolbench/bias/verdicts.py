"""The verdict on an effect, and how much a run would have to grow to reach one."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace

from toolbench.bias.result import BiasVerdict
from toolbench.core.stats import EstimateJson, Groups, Level, mean_effect
from toolbench.core.stats.outlook import as_measured

MOST_GROWTH = 100
_GROWTHS = [MOST_GROWTH ** (step / 48) for step in range(1, 49)]  # a tenth apart


def verdict_of(effect: EstimateJson | None, margin: float, sway: float = 0.0) -> BiasVerdict:
    if effect and effect["low"] - sway > margin:
        return "biased"
    if effect and effect["high"] + sway < margin:
        return "fair"
    return "undecided"


def likely_verdict(truth: Groups, growth: float, margin: float, level: Level, sway: float = 0.0) -> BiasVerdict:
    """Of a typical run that is `growth` times as large as the one that gave `truth` its errors."""
    if level.growth:
        level = replace(level, growth=level.growth * growth)
    effect = mean_effect(as_measured(truth, growth), level)
    return verdict_of(effect.to_json(), margin, sway)


def growth_to_reach(
    verdicts: Sequence[BiasVerdict], truth: Groups, margin: float, level: Level, sway: float
) -> float | None:
    """The least growth that is likely to give one of these verdicts. None if that is past `MOST_GROWTH`."""

    def is_enough(growth: float) -> bool:
        return likely_verdict(truth, growth, margin, level, sway) in verdicts

    index = bisect_left(_GROWTHS, True, key=is_enough)
    return _GROWTHS[index] if index < len(_GROWTHS) else None
